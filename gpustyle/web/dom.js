// Making elements and listening to them, for any page. Text enters only as text nodes, never as markup.

export const $ = (selector) => document.querySelector(selector);

// An attribute that is a function is a listener. Children may be nested lists, and those that are null or false are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function refill(element, ...children) {
  element.replaceChildren();
  return fill(element, {}, children);
}

// A command, and a button that copies it. Where the browser refuses, the command is left selected.
export function copyable(command) {
  const words = command.split(/( )/).map((word) => (word === " " ? word : html("span", {}, word))); // so that no flag is broken
  const code = html("code", {}, words);
  const click = () =>
    Promise.resolve()
      .then(() => navigator.clipboard.writeText(command))
      .then(() => (button.textContent = "Copied"), () => getSelection().selectAllChildren(code));
  const button = html("button", { click }, "Copy");
  return html("div", { class: "command" }, code, button);
}

// `move` gets each event of a drag and the one before it. A press that goes nowhere is a `tap`.
export function onDrag(element, move, tap = () => {}) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    let last = down;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      move(event, last);
      last = event;
    };
    element.onpointerup = element.onpointercancel = (up) => {
      element.onpointermove = element.onpointerup = null;
      if (up.type === "pointerup" && Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 4) tap(up);
    };
  });
}

// `actions` is by key: a letter in lower case, which also answers to its capital, or a name such as "Shift+ArrowUp".
// They work wherever the focus is, except that a slider or a menu keeps its own plain arrows.
export function onKeys(actions, isActive = () => true) {
  addEventListener("keydown", (event) => {
    if (!isActive() || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : (event.shiftKey ? "Shift+" : "") + event.key;
    if (!Object.hasOwn(actions, key) || (key.startsWith("Arrow") && event.target.matches("input, select"))) return;
    event.preventDefault();
    actions[key]();
  });
}
