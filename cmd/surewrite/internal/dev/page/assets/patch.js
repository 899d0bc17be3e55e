// patch makes a node on screen look like its new rendering and touches only what
// differs, so that the selection, focus, scrolling and typed text stay as they are.
export function patch(node, fresh) {
  if (node.isEqualNode(fresh) || isHeld(node)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.data = fresh.data;
    return;
  }
  patchAttributes(node, fresh);
  patchChildren(node, fresh);
}

// A list stands still while it has selected text or the keyboard's focus,
// because on a busy server the line in use would be pushed out within a second.
export function isHeld(node) {
  if (!node.matches?.(".list")) return false;
  const selection = getSelection();
  return (!selection.isCollapsed && selection.containsNode(node, true)) || node.matches(":has(:focus-visible)");
}

function patchAttributes(element, fresh) {
  for (const name of new Set([...element.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue; // the reader decides what is unfolded
    const value = fresh.getAttribute(name);
    if (value === null) element.removeAttribute(name);
    else if (value !== element.getAttribute(name)) element.setAttribute(name, value);
  }
}

// A child with a key is matched by it, and any other by its place.
function patchChildren(parent, fresh) {
  const wanted = new Set([...fresh.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...parent.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }

  let next = parent.firstChild; // the first child that has not been matched
  const dropNext = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    const match = key ? keyed.get(key) : next && !keyOf(next) && next;
    keyed.delete(key);
    if (!match || match.nodeName !== child.nodeName) {
      parent.insertBefore(child, next);
      continue;
    }
    // Moving a node would take its focus away, so what stands before it goes instead.
    while (next !== match && !keyOf(next)) dropNext();
    if (next === match) next = next.nextSibling;
    else parent.insertBefore(match, next);
    patch(match, child);
  }
  while (next) dropNext();
}

function keyOf(node) {
  return node.dataset?.key || node.id;
}
