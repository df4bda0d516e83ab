// Pictures of a job's rows, which the API gives as data URLs.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

const nameOf = ({ path, row }) => path ?? `Row ${count(row)}`;

export const thumbnail = (source, name) => h("img", { class: "thumbnail", src: source, alt: name });

/** `heading(row)` gives what stands above a picture's path. */
export function pictureGrid(rows, heading = () => null) {
  const figure = (row) =>
    h(
      "figure",
      { title: `${nameOf(row)} of ${row.file}` },
      thumbnail(row.picture, ""),
      h("figcaption", {}, heading(row), h("span", { class: "hint" }, nameOf(row))),
    );
  return h("div", { class: "pictures" }, rows.map(figure));
}
