// Forms work without this. With it, an error appears in place, and typed text outlives a reload.

import { parse, refresh, show, toTheEnd } from "./live.js";

const sending = new WeakSet();
const slot = (field) => `sgr-draft:${field.id}`;

function tell(message) {
  const toast = document.getElementById("toast");
  toast.textContent = message;
  toast.hidden = !message;
}

function restoreDrafts() {
  for (const field of document.querySelectorAll("textarea[id]")) {
    const draft = sessionStorage.getItem(slot(field));
    if (draft !== null && draft !== field.value) field.value = draft;
  }
}

// When a question arrives or is answered, the cursor follows, unless the reader is busy elsewhere.
let wanted = document.querySelector("[autofocus]");
function followFocus() {
  const [field, active] = [document.querySelector("[autofocus]"), document.activeElement];
  const isIdle = active === document.body || (active.name === "text" && !active.value);
  if (field !== wanted && isIdle) field?.focus({ preventScroll: true });
  wanted = field;
}

// When the list of what waits changes, a click that was aimed at one call must not land on another.
const waiting = () => [...document.querySelectorAll(".pending")].map((item) => item.id).join();
let waited = waiting();
function holdVerdicts() {
  if (waited === (waited = waiting())) return;
  for (const verdicts of document.querySelectorAll(".verdicts")) {
    verdicts.animate({ pointerEvents: ["none", "none"], opacity: [0.3, 1] }, 700);
  }
}

async function send(form) {
  const body = new URLSearchParams(new FormData(form));
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  if (response.status === 401) return location.reload();
  if (response.headers.get("content-type") === "application/json") return tell((await response.json()).detail);
  const page = parse(await response.text());
  if (!response.ok) return tell(page.getElementById("message").textContent);
  for (const field of form.querySelectorAll("textarea")) sessionStorage.removeItem(slot(field));
  form.reset();
  if (response.url !== location.href) return location.assign(response.url);
  show(page);
  toTheEnd();
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id === "filters") return event.preventDefault();
  if (form.id === "compare" && new FormData(form).getAll("run").length !== 2) {
    event.preventDefault();
    return tell("Tick two runs in the list to compare them");
  }
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (sending.has(form)) return;
  sending.add(form);
  await send(form).catch(() => tell("No reply came from the server. Check whether this took effect."));
  sending.delete(form);
});

addEventListener("input", ({ target }) => {
  if (target.matches("textarea[id]")) sessionStorage.setItem(slot(target), target.value);
  if (target.form?.id === "filters") filter(target.form);
});

addEventListener("keydown", (event) => {
  const { key, target } = event;
  tell("");
  if (key === "Enter" && target.name === "text" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    target.form.querySelector("button:not([form])").click();
  } else if (key === "/" && !target.matches("textarea, input:not([type=checkbox]), select")) {
    const field = document.querySelector("[type=search], .composer textarea");
    field?.focus();
    if (field) event.preventDefault();
  }
});

addEventListener("pointerdown", ({ target }) => target.closest("#toast") || tell(""));
for (const update of [restoreDrafts, followFocus, holdVerdicts]) addEventListener("patched", update);
restoreDrafts();
