// Chooses the view, and hands each phrase and key to it.

import { startCamera } from "./camera.js";
import { byId, notify } from "./elements.js";
import { USUAL_TAKES, listPhrases } from "./phrases.js";
import { offerTake, startRecording, stopRecording } from "./record.js";
import { on, send } from "./server.js";
import { pressKey, showPhrase, startSpeaking } from "./speak.js";

const FIRST_FOCUS = { speak: "show-speak", record: "stop", phrases: "text" };

let view = null;
let hasPhrases = false;

function show(name) {
  if (view && name === "phrases") send({ do: "list" });
  view = name;
  stopRecording();
  startSpeaking(hasPhrases);
  notify("");
  for (const each of Object.keys(FIRST_FOCUS)) byId(each).hidden = each !== view;
  byId("show-speak").ariaPressed = view === "speak";
  byId("show-phrases").ariaPressed = view !== "speak";
  byId(FIRST_FOCUS[view]).focus();
}

function record(wanted) {
  show("record");
  startRecording(wanted, () => show("phrases"));
}

function showFault(text) {
  byId("fault").textContent = text;
  byId("fault").scrollIntoView({ block: "nearest" });
}

on("library", library => {
  hasPhrases = library.phrases.length > 0;
  listPhrases(library, record);
  if (!view) show(hasPhrases ? "speak" : "phrases");
});
on("added", ({ text }) => {
  hasPhrases = true;
  byId("text").value = "";
  record({ text, count: USUAL_TAKES });
});
on("phrase", phrase => {
  if (view === "speak") showPhrase(phrase);
  if (view === "record") offerTake(phrase);
});
on("refused", ({ text }) => notify(text));
on("lost", ({ text }) => {
  showFault(text);
  document.querySelector("main").inert = true;
});

byId("show-speak").onclick = () => show("speak");
byId("show-phrases").onclick = byId("stop").onclick = () => show("phrases");
document.onkeydown = ({ key, ctrlKey, metaKey, altKey, repeat }) => {
  if (ctrlKey || metaKey || altKey || repeat) return;
  if (view === "speak") pressKey(key.toLowerCase());
  if (view === "record" && key === "Escape") show("phrases");
};
startCamera(showFault);
