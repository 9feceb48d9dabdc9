// Forms work without this. With it, an error appears in place, and typed text outlives a reload.

import { carry, dropDraft, dropId, idFor, restoreDrafts, saveDraft, saveTicks, session, ticks } from "./drafts.js";
import { SLOW_MS, parse, refresh, show, toTheEnd } from "./live.js";

const sending = new Set();

function tell(message) {
  const toast = document.getElementById("toast");
  toast.textContent = message;
  toast.hidden = !message;
}

// A tick outlives a search or a page that no longer lists its run.
function restoreTicks() {
  const [runs, button] = [ticks(), document.querySelector("#compare button")];
  for (const box of document.querySelectorAll("[form=compare]")) box.checked = runs.includes(box.value);
  if (button) button.querySelector("span").textContent = runs.length ? `(${runs.length})` : "";
}

function compare(form) {
  const runs = ticks();
  if (runs.length !== 2) return tell("Tick two runs in the list to compare them");
  saveTicks([]);
  location.assign(`${form.action}?${new URLSearchParams(runs.map((run) => ["run", run]))}`);
}

// When a question or an approval arrives or is decided, the cursor follows, unless the reader is busy elsewhere.
let wanted = document.querySelector("[autofocus]");
function followFocus() {
  const [field, active] = [document.querySelector("[autofocus]"), document.activeElement];
  const isIdle = active === document.body || (active.name === "text" && !active.value) || active.id === "send";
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

function bodyOf(form) {
  const data = new FormData(form);
  if (data.has("once")) {
    data.delete("once");
    const fields = [...data].map(([name, value]) => [name, value.name ?? value, value.size]);
    data.set("once", idFor(JSON.stringify([form.getAttribute("action"), fields])));
  }
  return form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
}

// Returns the page that the form leads to, or throws an error whose message is for the reader.
async function post(form, body) {
  const slow = setTimeout(tell, SLOW_MS, "No reply yet. The server or its database may be down, and this may still take effect.");
  let response, text;
  try {
    response = await fetch(form.getAttribute("action"), { method: "POST", body, headers: { "X-Studio-Session": session } });
    text = await response.text();
  } catch {
    const isSafe = body.has("once");
    throw new Error(`No reply came from the server. ${isSafe ? "Send it again: it will start only one run." : "Check whether this took effect."}`);
  } finally {
    clearTimeout(slow);
  }
  if (response.status === 401) location.reload();
  if (response.headers.get("content-type") === "application/json") throw new Error(JSON.parse(text).detail);
  const page = parse(text);
  if (!response.ok) throw new Error(page.getElementById("message")?.textContent ?? `The server answered ${response.status}`);
  return { page, address: response.url };
}

// The text leaves its field at once, so that the reader can go on typing. After an error it is put back.
async function send(form) {
  const [body, field] = [bodyOf(form), form.elements.text];
  const sent = field?.value;
  if (field) write(field, "");
  sending.add(form);
  try {
    const { page, address } = await post(form, body);
    tell("");
    dropId();
    for (const input of form.querySelectorAll("[type=file]")) input.value = "";
    if (address !== location.href) return leave(form, address); // it stays locked while the next page loads
    show(page);
    toTheEnd();
  } catch (error) {
    if (field) write(field, sent + (field.value && `\n${field.value}`));
    tell(error.message);
  }
  sending.delete(form);
}

function write(field, text) {
  field.value = text;
  saveDraft(field);
}

function leave(form, address) {
  if (form.id === "composer") {
    addEventListener("pagehide", () => {
      carry(form.elements.text.value);
      for (const field of form.querySelectorAll("textarea")) dropDraft(field);
    });
  }
  location.assign(address);
}

function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

addEventListener("submit", (event) => {
  const form = event.target;
  const isSent = form.method === "post" && !("plain" in form.dataset);
  if (isSent || ["filters", "compare"].includes(form.id)) event.preventDefault();
  if (form.id === "compare") compare(form);
  if (isSent && !sending.has(form)) send(form);
});

addEventListener("input", ({ target }) => {
  if (target.matches("textarea[id]")) saveDraft(target);
  if (target.form?.id === "filters") filter(target.form);
  if (target.form?.id === "compare") {
    const others = ticks().filter((run) => run !== target.value);
    saveTicks(target.checked ? [...others.slice(-1), target.value] : others);
    restoreTicks();
  }
});

addEventListener("keydown", (event) => {
  const { key, target } = event;
  tell("");
  if (key === "Enter" && target.name === "text" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    const button = target.form.querySelector("button:not([form])");
    if (button.disabled) tell(button.title);
    else button.click();
  } else if (key === "/" && !target.matches("textarea, input:not([type=checkbox]), select")) {
    const field = document.querySelector("[type=search], .composer textarea");
    field?.focus();
    if (field) event.preventDefault();
  }
});

addEventListener("pointerdown", ({ target }) => target.closest("#toast") || tell(""));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload()); // it may be of another sign-in
for (const update of [restoreDrafts, restoreTicks, followFocus, holdVerdicts]) addEventListener("patched", update);
restoreDrafts();
restoreTicks();
