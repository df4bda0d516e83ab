// Chooses the page for the URL. A page is `show(root, {signal, query, id})`; its signal ends it.

import { identify } from "./lib/caller.js";
import { h } from "./lib/dom.js";
import { persist } from "./lib/live.js";
import { currentRoute, setTitle } from "./lib/route.js";
import { onSignedOut, token } from "./lib/token.js";
import { showSignIn } from "./pages/sign-in.js";
import { showAccount } from "./ui/account.js";
import { emptyState, errorState, toAllJobs } from "./ui/states.js";

const PAGES = [
  [/^\/(?:jobs)?$/, "jobs", () => import("./pages/jobs.js")],
  [/^\/jobs\/(\w+)$/, "jobs", () => import("./pages/job/page.js")],
  [/^\/new$/, "jobs", () => import("./pages/new-job/page.js")],
  [/^\/compare$/, "jobs", () => import("./pages/compare.js")],
  [/^\/sweeps$/, "sweeps", () => import("./pages/sweeps.js")],
  [/^\/sweeps\/new$/, "sweeps", () => import("./pages/new-sweep/page.js")],
  [/^\/sweeps\/(\w+)$/, "sweeps", () => import("./pages/sweep/page.js")],
  [/^\/workers$/, "workers", () => import("./pages/workers.js")],
  [/^\/usage$/, "usage", () => import("./pages/usage.js")],
  [/^\/webhooks$/, "webhooks", () => import("./pages/webhooks.js")],
  [/^\/docs$/, "docs", () => import("./pages/docs/page.js")],
];

const main = document.querySelector("main");
let open = null;

function begin(path) {
  open?.life.abort();
  const isFirst = !open;
  open = { path, life: new AbortController(), root: h("div", { class: "page" }), secret: token() };
  main.replaceChildren(open.root);
  document.querySelector("dialog")?.close();
  showAccount();
  if (!isFirst) {
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  return open;
}

async function navigate() {
  const { path, query } = currentRoute();
  // A page may return a function, to take a new query without being built again.
  if (open?.path === path && open.update) return open.update(query);
  const page = begin(path);
  const [pattern, section, load] = PAGES.find(([each]) => each.test(path)) ?? [];
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
  }
  if (!load) {
    setTitle("Not found");
    return page.root.append(emptyState("There is no such page", "", toAllJobs()));
  }
  const { signal } = page.life;
  try {
    const [{ show }] = await Promise.all([load(), persist(() => identify(signal), signal)]);
    signal.throwIfAborted();
    showAccount();
    page.update = await show(page.root, { signal, query, id: path.match(pattern)[1] });
  } catch (error) {
    if (signal.aborted) return;
    page.life.abort();
    page.root.replaceChildren(errorState(error));
  }
}

onSignedOut((reason) => {
  if (open.path !== null) showSignIn(begin(null).root, reason, navigate);
});
// The user may have signed out in another tab, or while the browser kept this page for Back.
for (const event of ["storage", "pageshow"]) {
  addEventListener(event, () => {
    if (open.secret === token()) return;
    open.update = null;
    navigate();
  });
}
addEventListener("hashchange", navigate);
navigate();
