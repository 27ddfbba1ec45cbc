// Shows the camera with the tracked lips, and sends its pictures to visemic.

import { byId } from "./elements.js";
import { on, send } from "./server.js";

const LONGEST_SIDE = 640;
const MOST_UNANSWERED = 30;
const HINT_MILLISECONDS = 700;
const ALL_IS_WELL = "Your lips are in view.";
const REFUSALS = {
  NotAllowedError: "The camera is blocked. Allow it beside the address bar, then reload this page.",
  NotFoundError: "No camera was found. Plug one in, then reload this page.",
};
const UNAVAILABLE = "The camera is not available. Close other programs that use it, then reload this page.";

const video = byId("camera");
const canvas = document.createElement("canvas");
let unanswered = 0;
let lost = false;
let hint = { text: null, since: 0 };

/** The clock of the pictures and of the phrases that are found in them. */
export const seconds = (milliseconds = performance.now()) => milliseconds / 1000;

export async function startCamera(onFault) {
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({
      video: { width: 640, height: 480, frameRate: 30, facingMode: "user" },
    });
    if (lost) return stopCamera();
    video.srcObject.getVideoTracks()[0].onended = () => onFault(UNAVAILABLE);
    video.requestVideoFrameCallback(sendPicture);
    await video.play();
  } catch (error) {
    stopCamera();
    if (!lost) onFault(REFUSALS[error.name] ?? UNAVAILABLE);
  }
}

function stopCamera() {
  video.srcObject?.getTracks().forEach(track => track.stop());
  drawLips([]);
  byId("hint").textContent = "The camera is off.";
}

function sendPicture(now, { captureTime, width, height }) {
  video.requestVideoFrameCallback(sendPicture);
  if (unanswered >= MOST_UNANSWERED) return;
  const scale = Math.min(LONGEST_SIDE / Math.max(width, height), 1);
  canvas.width = Math.round(scale * width);
  canvas.height = Math.round(scale * height);
  canvas.getContext("2d", { willReadFrequently: true }).drawImage(video, 0, 0, canvas.width, canvas.height);
  const jpeg = canvas.toDataURL("image/jpeg", 0.85).split(",")[1];
  if (send({ do: "see", time: seconds(captureTime ?? now), jpeg })) unanswered += 1;
}

/** The first half of the points are the outer edge, and the rest the inner. */
function drawLips(points) {
  const [outer, inner] = byId("lips").children;
  outer.setAttribute("points", points.slice(0, points.length / 2).join(" "));
  inner.setAttribute("points", points.slice(points.length / 2).join(" "));
}

/** A hint is shown once it has lasted a moment, so that it does not flicker. */
function showHint(text) {
  if (text !== hint.text) hint = { text, since: performance.now() };
  const shown = byId("hint");
  if (performance.now() - hint.since < HINT_MILLISECONDS || shown.textContent === (text || ALL_IS_WELL)) return;
  shown.textContent = text || ALL_IS_WELL;
  shown.classList.toggle("warning", Boolean(text));
}

on("seen", () => { unanswered -= 1; });
on("lips", message => {
  drawLips(message.points);
  showHint(message.hint);
});
on("lost", () => {
  lost = true;
  stopCamera();
});
