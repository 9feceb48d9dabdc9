// Keeps a page current by loading it again: every few seconds, and whenever the run that it shows says so.

import { session } from "./drafts.js";
import { patch } from "./patch.js";

const POLL_MS = 2000;
export const SLOW_MS = 4000; // after this long without a reply, the reader is told
let stream, timer, loading, again;
let shown = 0; // counts the pages, so that a slow load cannot replace what a form has brought since
let took = 0; // by the last load, in milliseconds

export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

export function show(page) {
  shown += 1;
  keepingToTheEnd(() => patch(document.body, page.body));
  document.title = page.title;
  dispatchEvent(new Event("patched"));
  watch();
}

// One load at a time, and a rest after each, so that a fast run cannot keep the server busy.
export async function refresh() {
  again = true;
  if (loading) return;
  loading = true;
  while (again) {
    again = false;
    const began = performance.now();
    await load();
    took = Math.min(performance.now() - began, 1000);
    await new Promise((resolve) => setTimeout(resolve, took));
  }
  loading = false;
}

async function load() {
  const [address, before, { frame }] = [location.href, shown, document.body.dataset];
  const slow = setTimeout(warn, SLOW_MS, "The server or its database does not answer");
  let problem = "";
  try {
    const response = await fetch(frame ?? address, { headers: { "X-Studio-Session": session } });
    if ([401, 403, 404].includes(response.status)) return location.reload();
    const page = parse(await response.text());
    if (!response.ok) problem = page.getElementById("message").textContent;
    else if (frame) for (const id of ["waiting", "notices"]) patch(document.getElementById(id), page.getElementById(id));
    else if (address === location.href && before === shown) show(page);
  } catch {
    problem = "The server cannot be reached";
  }
  clearTimeout(slow);
  warn(problem);
  watch();
}

function warn(problem) {
  const notice = document.getElementById("offline");
  notice.textContent = problem && `${problem}. This page keeps trying.`;
  notice.hidden = !problem;
}

// A hidden tab holds no connection: a browser has only six for each server.
function watch() {
  const { live, frame, changes } = document.hidden ? {} : document.body.dataset;
  clearTimeout(timer);
  if (live !== undefined || frame) timer = setTimeout(refresh, POLL_MS + 5 * took);
  if (stream?.address === changes) return;
  stream?.close();
  stream = changes && follow(changes);
}

function follow(address) {
  const source = Object.assign(new EventSource(address), { address });
  const close = () => {
    source.close();
    setTimeout(() => (source.address = null), POLL_MS); // a later load may then open another
  };
  source.addEventListener("changed", refresh);
  source.addEventListener("error", close);
  source.addEventListener("end", () => {
    close();
    refresh();
  });
  source.addEventListener("draft", (event) => {
    const draft = document.getElementById("draft");
    if (draft) keepingToTheEnd(() => patch(draft, parse(JSON.parse(event.data)).getElementById("draft")));
  });
  return source;
}

// A chat follows its last line, unless the reader has scrolled up.
function keepingToTheEnd(change) {
  const isAtEnd = scrollY + innerHeight > document.documentElement.scrollHeight - 60;
  change();
  if (isAtEnd) toTheEnd();
}

export function toTheEnd() {
  if (document.querySelector(".turn")) scrollTo(0, document.documentElement.scrollHeight);
}

document.addEventListener("visibilitychange", () => {
  const { live, frame } = document.body.dataset;
  if (!document.hidden && (live !== undefined || frame)) refresh();
  else watch();
});
toTheEnd();
watch();
