// The view that lists the phrases and their takes.

import { byId, make } from "./elements.js";
import { send } from "./server.js";

export const USUAL_TAKES = 3;

/** `record` is called with what should be recorded. */
export function listPhrases({ phrases, heldOut, right, folder }, record) {
  const list = byId("list");
  const opened = new Set([...list.querySelectorAll("details[open]")].map(details => details.title));
  const hadFocus = list.contains(document.activeElement) && document.activeElement.closest("#list > li").title;
  list.replaceChildren(...phrases.map(phrase => card(phrase, opened.has(phrase.text), record)));
  if (hadFocus) focusPhrase(hadFocus);
  byId("accuracy").textContent = heldOut ? `When each take is left out in turn, ${right} of ${heldOut} are read rightly.` : "";
  byId("folder").textContent = folder;
}

function focusPhrase(text) {
  const own = [...byId("list").children].find(item => item.title === text);
  (own?.querySelector("button") ?? byId("text")).focus();
}

function card({ text, takes, typed, alike }, open, record) {
  const count = Math.max(USUAL_TAKES - takes.length, 1);
  const remove = () => ask(`Remove “${text}” and its takes?`, { do: "remove", text });
  const item = make("li", { title: text }, make("h3", { dir: "auto" }, text));
  if (!takes.length) {
    item.append(make("p", {}, typed ? "It is read as English for now. A take will make it much surer." : "It needs a take."));
  }
  if (alike.length) {
    item.append(make("p", { className: "doubt" }, `It looks like “${alike.join("” and “")}”. Other words would be safer.`));
  }
  const actions = [button("Record", text, () => record({ text, count })), button("Remove", text, remove)];
  item.append(make("div", { className: "row" }, ...actions));
  if (takes.length) {
    const doubts = takes.filter(take => take.doubt).length;
    const summary = `${takes.length} ${takes.length > 1 ? "takes" : "take"}${doubts ? `, ${doubts} to check` : ""}`;
    const rows = takes.map((take, place) => takeRow(text, take, `Take ${place + 1}`, record));
    item.append(make("details", { open, title: text }, make("summary", {}, summary), make("ul", {}, ...rows)));
  }
  return item;
}

function takeRow(text, { name, doubt }, label, record) {
  const subject = `${label} of ${text}`;
  return make(
    "li",
    { className: "row" },
    make("span", { className: doubt ? "doubt" : "" }, doubt ? `${label}. ${doubt}` : label),
    button("Redo", subject, () => record({ text, replacing: name })),
    button("Delete", subject, () => ask(`Delete ${label.toLowerCase()} of “${text}”?`, { do: "delete", text, take: name })),
  );
}

function button(action, subject, onclick) {
  return make("button", { ariaLabel: `${action}: ${subject}`, onclick }, action);
}

/** Send the message only if the person confirms. */
function ask(question, message) {
  const dialog = byId("confirm");
  byId("doubt").textContent = question;
  dialog.returnValue = "no";
  dialog.onclose = () => {
    if (dialog.returnValue !== "yes") return;
    send(message);
    send({ do: "list" });
  };
  dialog.showModal();
}

byId("add").onsubmit = event => {
  event.preventDefault();
  send({ do: "add", text: byId("text").value });
};
byId("erase").onclick = () => ask("Delete every phrase and take? This cannot be undone.", { do: "erase" });
