import { svg } from "../lib/dom.js";

const PATHS = {
  adjust: "M2 4.5h6m3 0h3M2 11.5h3m3 0h6M9.5 2.5v4M6.5 9.5v4",
  cancel: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  delete: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.7 9h6.6l.7-9",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  edit: "M2.5 13.5l.7-3L11 2.7 13.3 5l-7.8 7.8z",
  fork: "M4 2.5v11M4 10c0-3.5 8-1.5 8-5.5v-2",
  pause: "M5.5 3v10M10.5 3v10",
  plus: "M8 3v10M3 8h10",
  resume: "M4.5 2.8v10.4L13 8z",
  sweep: "M2.5 4h11M2.5 8h7M2.5 12h3",
  theme: "M8 2a6 6 0 100 12A6 6 0 008 2zv12M8 5h5M8 8h6M8 11h5",
  upload: "M8 10.5v-8M4.5 5.5L8 2l3.5 3.5M2.5 13.5h11",
};

export function icon(name) {
  const frame = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", frame, svg("path", { d: PATHS[name] }));
}
