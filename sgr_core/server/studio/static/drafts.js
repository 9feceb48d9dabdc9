// What a tab remembers across reloads: typed text, ticked runs, and a form whose reply never came.
// All of it belongs to one sign-in, and is dropped when the tab shows a page of another.

export const session = document.body.dataset.session;
if (sessionStorage.getItem("sgr-session") !== session) {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith("sgr-")) sessionStorage.removeItem(key);
  sessionStorage.setItem("sgr-session", session);
}

const slot = (field) => `sgr-draft:${field.id}`;
export const saveDraft = (field) => sessionStorage.setItem(slot(field), field.value);
export const dropDraft = (field) => sessionStorage.removeItem(slot(field));

// The first message of a thread leads to the thread's own page. What was typed meanwhile goes along.
export const carry = (text) => sessionStorage.setItem("sgr-carried", text);
const [carried, message] = [sessionStorage.getItem("sgr-carried"), document.querySelector(".composer > textarea")];
if (carried && message) sessionStorage.setItem(slot(message), carried);
sessionStorage.removeItem("sgr-carried");

export function restoreDrafts() {
  for (const field of document.querySelectorAll("textarea[id]")) {
    const draft = sessionStorage.getItem(slot(field));
    if (draft !== null && draft !== field.value) field.value = draft;
  }
}

export const ticks = () => JSON.parse(sessionStorage.getItem("sgr-ticks") ?? "[]");
export const saveTicks = (runs) => sessionStorage.setItem("sgr-ticks", JSON.stringify(runs));

// The id of the run that a form starts. Until a reply comes, the same content gets the same id, and so the same run.
export function idFor(content) {
  const last = JSON.parse(sessionStorage.getItem("sgr-sent") ?? "{}");
  const random = [...crypto.getRandomValues(new Uint8Array(10))].map((byte) => byte.toString(16).padStart(2, "0"));
  const id = last.content === content ? last.id : random.join("");
  sessionStorage.setItem("sgr-sent", JSON.stringify({ content, id }));
  return id;
}

export const dropId = () => sessionStorage.removeItem("sgr-sent");
