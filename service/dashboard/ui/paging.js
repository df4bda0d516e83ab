// Links through a list whose page is the URL's `after`.

import { h } from "../lib/dom.js";
import { currentRoute, linkWith } from "../lib/route.js";
import { linkButton } from "./controls.js";

/** Takes a page as the API gives it. */
export function paging({ data, has_more }, [first, next] = ["First page", "Next page"]) {
  const links = [
    currentRoute().query.has("after") && linkButton(first, linkWith({ after: null })),
    has_more && linkButton(next, linkWith({ after: data.at(-1).id })),
  ];
  return links.some(Boolean) && h("nav", { class: "row", "aria-label": "More pages" }, links);
}
