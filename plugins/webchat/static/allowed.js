// Building elements from a library's markup. A model wrote the library's input, so only what a list
// allows is built, and the markup is never handed to the browser's parser.

const PIECE = /<(\/?)([a-z]+)((?: [a-z-]+="[^"<>]*")*) ?(\/?)>|([^<]+)|</g;
const ATTRIBUTE = /([a-z-]+)="([^"]*)"/g;
const ENTITY = /&(amp|lt|gt|quot|#x27);/g;
const CHARACTERS = { amp: "&", lt: "<", gt: ">", quot: '"', "#x27": "'" };
const DEEPEST = 100;

/**
 * Return the markup as a fragment, or null if it has a tag that is not allowed.
 *
 * `tags` maps each tag to its namespace. `classes` is the pattern of one class name, and
 * `attributes` and `styles` are patterns of "name:value". Whatever does not match is left out.
 */
export function allowedFragment(markup, rules) {
  const open = [document.createDocumentFragment()];
  for (const [, isClosing, tag, attributes, isEmpty, text] of markup.matchAll(PIECE)) {
    if (text) {
      open.at(-1).append(text.replace(ENTITY, (_, name) => CHARACTERS[name]));
    } else if (!rules.tags.has(tag) || open.length > DEEPEST) {
      return null;
    } else if (isClosing) {
      if (open.pop().localName !== tag) return null;
    } else {
      const element = open.at(-1).appendChild(allowedElement(tag, attributes, rules));
      if (!isEmpty) open.push(element);
    }
  }
  return open.length === 1 ? open[0] : null;
}

function allowedElement(tag, attributes, rules) {
  const element = document.createElementNS(rules.tags.get(tag), tag);
  for (const [, name, value] of attributes.matchAll(ATTRIBUTE)) {
    if (name === "class") {
      element.classList.add(...value.split(" ").filter((each) => rules.classes.test(each)));
    } else if (name === "style") {
      for (const style of value.replaceAll(": ", ":").split(";")) {
        if (rules.styles?.test(style)) element.style.setProperty(...style.split(":"));
      }
    } else if (rules.attributes?.test(`${name}:${value}`)) {
      element.setAttribute(name, value);
    }
  }
  return element;
}
