// Elements. Children that are strings become text nodes, so a series' name is never markup.

const find = (selector) => document.querySelector(selector);
const every = (selector) => document.querySelectorAll(selector);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (element, ...children) => element.replaceChildren(...present(children));
const note = (...words) => html("p", { class: "note" }, words);

// A long name may break after a separator, and so need not break within a word.
const breakable = (text) => text.split(/(?<=[/|:._])/).flatMap((part) => [part, html("wbr")]);

const address = (keys) => `#${new URLSearchParams(Object.entries(keys).filter(([, value]) => value != null))}`;
const link = (keys, ...words) => html("a", { href: address(keys), class: "name" }, words);

// The first `most` items in `holder`, and a button that brings more.
function expandable(holder, items, most, made) {
  let shown = 0;
  const more = (count) => {
    const added = items.slice(shown, (shown += count)).map(made);
    holder.append(...added);
    button.textContent = `And ${items.length - shown} more`;
    button.hidden = shown >= items.length;
    return added;
  };
  const onclick = () => {
    const [first] = more(500);
    (first.querySelector("a") ?? first).focus({ preventScroll: true });
  };
  const button = html("button", { type: "button", onclick });
  more(most);
  return button;
}
