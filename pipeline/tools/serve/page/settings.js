// The threshold and the voice, and speaking with that voice.

import { byId, make } from "./elements.js";
import { on, send } from "./server.js";

let chosenVoice = "";

/** A browser's other voices would send the phrase to its maker's servers. */
const localVoices = () => speechSynthesis.getVoices().filter(voice => voice.localService);

function currentVoice() {
  const voices = localVoices();
  return voices.find(voice => voice.name === chosenVoice)
    ?? voices.find(voice => voice.default)
    ?? voices.find(voice => voice.lang === navigator.language)
    ?? voices[0];
}

/** Gives false if this browser has no voice of its own. */
export function say(text) {
  const voice = currentVoice();
  if (!voice) return false;
  speechSynthesis.cancel();
  speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(text), { voice, lang: voice.lang }));
  return true;
}

function listVoices() {
  const options = localVoices().map(({ name, lang }) => make("option", { value: name }, `${name} (${lang})`));
  if (!options.length) options.push(make("option", { value: "" }, "This browser has no voice that works offline"));
  byId("voice").replaceChildren(...options);
  byId("voice").value = currentVoice()?.name ?? "";
}

function showThreshold() {
  byId("sureness").textContent = `${byId("threshold").value}%`;
}

function save() {
  send({ do: "set", threshold: byId("threshold").value / 100, voice: chosenVoice });
}

byId("threshold").oninput = showThreshold;
byId("threshold").onchange = save;
byId("voice").onchange = () => {
  chosenVoice = byId("voice").value;
  save();
};
speechSynthesis.onvoiceschanged = listVoices;
on("library", library => {
  chosenVoice = library.voice;
  byId("threshold").value = Math.round(100 * library.threshold);
  showThreshold();
  listVoices();
});
