// Finding and making elements. Text only ever becomes text nodes, never markup.

export const byId = id => document.getElementById(id);

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function notify(text) {
  byId("notice").textContent = text;
}
