// The view that shows and speaks each phrase, and learns from the one that is tapped.

import { byId, make, notify } from "./elements.js";
import { on, send } from "./server.js";
import { say } from "./settings.js";

const RUNNERS = 3;

let phrase = null;
let lesson = null;
let teaching = false;
let paused = false;

export function showPhrase(heard) {
  if (paused || !heard.nbest.length) return;
  phrase = heard;
  notify("");
  showText(phrase.text);
  if (phrase.text) speakAloud();
  const buttons = phrase.nbest.map(({ text }, place) => {
    const key = place < RUNNERS ? [make("kbd", {}, place + 1), " "] : [];
    return make("button", { onclick: () => teach(text) }, ...key, make("bdi", {}, text));
  });
  byId("choices").replaceChildren(...buttons.slice(0, RUNNERS));
  byId("other-choices").replaceChildren(...buttons.slice(RUNNERS));
  byId("more").hidden = buttons.length <= RUNNERS;
  byId("more").open = false;
}

/** Forget the last phrase, whose choices may since have been removed. */
export function startSpeaking(hasPhrases) {
  phrase = lesson = null;
  showText(null, hasPhrases ? "Mouth a phrase." : "First add a phrase under “My phrases”.");
  byId("choices").replaceChildren();
  byId("more").hidden = byId("undo").disabled = true;
}

export function pressKey(key) {
  const button = byId("choices").children[Number(key) - 1] ?? byId({ r: "again", u: "undo", p: "pause" }[key]);
  button?.click();
}

function showText(text, otherwise = "Not sure.") {
  byId("said").textContent = text ?? otherwise;
  byId("said").classList.toggle("waiting", !text);
  byId("again").disabled = !text;
  byId("question").textContent = phrase ? "Choose the right one to teach it." : "";
}

function speakAloud() {
  if (!say(byId("said").textContent)) notify("This browser has no voice that works offline, so phrases are only shown.");
}

/** A second choice for the same utterance takes the place of the first. */
function teach(text) {
  if (teaching) return;
  const alreadySaid = text === byId("said").textContent;
  if (lesson?.utterance === phrase.utterance) undo();
  showText(text);
  if (!alreadySaid) speakAloud();
  teaching = send({ do: "keep", utterance: phrase.utterance, text });
}

function undo() {
  send({ do: "delete", text: lesson.text, take: lesson.take });
  notify(`Undone. That take of “${lesson.text}” is deleted.`);
  if (lesson.utterance === phrase.utterance) showText(phrase.text);
  lesson = null;
  byId("undo").disabled = true;
}

byId("again").onclick = speakAloud;
byId("undo").onclick = undo;
byId("pause").onclick = () => {
  paused = !paused;
  byId("pause").ariaPressed = paused;
  notify(paused ? "Paused. Nothing is spoken until you press Pause again." : "");
};
on("kept", kept => {
  if (teaching && phrase) {
    lesson = kept;
    byId("undo").disabled = false;
    notify(`Learned “${kept.text}”.`);
  }
  teaching = false;
});
on("refused", () => { teaching = false; });
