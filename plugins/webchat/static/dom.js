// Building elements. Strings always become text, never markup.

/** Attributes that start with "on" are listeners; false and null leave one out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const built = new WeakMap();

/**
 * Make a parent's children match `[key, data, build]` rows. Only rows whose data changed are
 * built again, so that focus, selection and scrolling stay where they are.
 */
export function sync(parent, rows) {
  const before = built.get(parent) ?? new Map();
  const after = new Map();
  const focused = document.activeElement;
  for (const [key, data, build] of rows) {
    const old = before.get(key);
    const version = JSON.stringify(data);
    after.set(
      key,
      old && old.version === version ? old : { version, node: build(data, old?.node) },
    );
  }
  for (const [key, { node }] of before) if (after.get(key)?.node !== node) node.remove();
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  built.set(parent, after);
  if (focused?.id && document.activeElement !== focused) {
    document.getElementById(focused.id)?.focus({ preventScroll: true });
  }
}

/** crypto.randomUUID is missing from a page that is served over plain HTTP. */
export function randomName(bytes = 16) {
  const values = crypto.getRandomValues(new Uint8Array(bytes));
  return Array.from(values, (value) => value.toString(16).padStart(2, "0")).join("");
}

/** Scroll and move the focus. A link to an anchor cannot: the fragment is the page's address. */
export function jumpTo(element, block = "start") {
  element?.scrollIntoView({ block });
  element?.focus({ preventScroll: true });
}

/** Add a style sheet to the page. It resolves once the sheet has loaded, or has failed to. */
export function loadStyles(url) {
  return new Promise((resolve) => {
    document.head.append(
      h("link", { rel: "stylesheet", href: url, onload: resolve, onerror: resolve }),
    );
  });
}

/** Change an element's text only if it differs, so that a screen reader does not repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
