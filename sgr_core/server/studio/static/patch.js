// Makes a part of the page equal to a newer rendering of it, in place.
// So focus, selection, scrolling, typed text and opened rows all stay as the reader left them.

export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  const stamp = Number(fresh.dataset.stamp); // a page can arrive after a later draft
  if ("keep" in old.dataset || (stamp && stamp < Number(old.dataset.stamp))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// A child is matched by its id, or else with the next one of its kind. No child that stays is moved.
function patchChildren(old, fresh) {
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  let next = old.firstChild;
  const removeUpTo = (end) => {
    while (next !== end) {
      const gone = next;
      next = next.nextSibling;
      gone.remove();
    }
  };
  for (const child of [...fresh.childNodes]) {
    let match = next;
    while (match && key(match) !== key(child)) {
      // Text never looks ahead, and only a child with an id looks past another that has one.
      const mayPass = child.id || (child.nodeType === Node.ELEMENT_NODE && !match.id);
      match = mayPass ? match.nextSibling : null;
    }
    if (match) {
      removeUpTo(match);
      next = match.nextSibling;
      patch(match, child);
    } else {
      old.insertBefore(child, next);
    }
  }
  removeUpTo(null);
}
