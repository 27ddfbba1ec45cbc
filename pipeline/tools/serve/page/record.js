// The view that prompts for takes of one phrase.

import { seconds } from "./camera.js";
import { byId, notify } from "./elements.js";
import { on, send } from "./server.js";

let wanted = null;

/** Ask for `count` takes, or for one in place of the take that is named by `replacing`. */
export function startRecording({ text, count = 1, replacing = null }, onEnd) {
  wanted = { text, count, replacing, onEnd, done: 0 };
  byId("wanted").textContent = text;
  prompt();
}

export function stopRecording() {
  wanted = null;
}

/** What was begun before the prompt appeared is not a take of it. */
export function offerTake({ utterance, start }) {
  if (start < wanted.since) return;
  wanted.since = Infinity;
  wanted.utterance = utterance;
  byId("prompt").textContent = "Keeping that take…";
  send({ do: "keep", utterance, text: wanted.text, replacing: wanted.replacing });
}

function prompt() {
  wanted.since = seconds();
  byId("prompt").textContent = `Take ${wanted.done + 1} of ${wanted.count}. Please mouth:`;
}

on("kept", ({ utterance }) => {
  if (wanted?.utterance !== utterance) return;
  const { text, count, onEnd } = wanted;
  wanted.done += 1;
  notify("");
  if (wanted.done < count) return prompt();
  onEnd();
  notify(`“${text}” is recorded.`);
});
on("refused", () => wanted && prompt());
