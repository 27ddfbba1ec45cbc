const $ = id => document.getElementById(id);
const { clips, faces } = JSON.parse($("data").textContent);
const video = $("video"), timeline = new Timeline($("timeline"), Object.keys(faces));
const percent = share => (share == null ? "–" : `${Math.round(100 * share)}%`);
const MOST_PAIRS = 2000;

/** Names and transcripts only ever become text nodes. */
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The recording is the clock while it can be played. Otherwise the page keeps time by itself.
let clip, links = [], time = 0, playing = false, lastTick = 0, frame = 0;
const hasMedia = () => video.readyState > 0 && !video.error;

function refresh() {
  if (!clip || clip.error) return;
  const moment = Math.min(time, clip.duration - 1e-4);
  const viseme = spanAt(clip.read, moment), gap = spanAt(clip.gaps, moment);
  const face = faces[viseme ? (clip.exports[viseme[2]] ?? viseme[2]) : "sil"];
  if ($("face").src !== face) $("face").src = face;
  $("now").textContent = viseme ? `${viseme[2]} ${percent(viseme[3])}` : (gap?.[2] ?? "");
  $("clock").textContent = `${time.toFixed(2)} / ${clip.duration.toFixed(2)} s`;
  $("position").value = time;
  timeline.draw(time);
}

function tick() {
  const now = performance.now();
  time = hasMedia() ? video.currentTime : time + ((now - lastTick) / 1000) * $("speed").value;
  lastTick = now;
  if (time >= clip.duration || video.ended) {
    time = clip.duration;
    play(false);
  } else frame = requestAnimationFrame(tick);
  refresh();
}

function play(wanted) {
  playing = wanted;
  $("play").textContent = playing ? "Pause" : "Play";
  cancelAnimationFrame(frame);
  if (!playing) return video.pause();
  if (time >= clip.duration) seek(0);
  video.playbackRate = $("speed").value;
  // A pause or another clip may come before playback starts, which rejects the promise.
  if (hasMedia()) video.play().catch(() => {});
  lastTick = performance.now();
  frame = requestAnimationFrame(tick);
}

function seek(seconds) {
  time = Math.max(0, Math.min(seconds, clip.duration));
  if (hasMedia()) video.currentTime = time;
  refresh();
}

function tryNextLink() {
  video.hidden = true;
  $("unplayable").hidden = links.length > 0;
  if (links.length) video.src = links.shift();
}

function choose(chosen) {
  play(false);
  clip?.row.removeAttribute("aria-current");
  [clip, time, links] = [chosen, 0, [...chosen.media]];
  clip.row.setAttribute("aria-current", "true");
  $("clip").hidden = false;
  $("name").textContent = clip.name;
  $("text").textContent = clip.text ? `“${clip.text}”` : "";
  const notes = clip.error ? [clip.error] : [...clip.notes];
  if (clip.gaps?.length) {
    const seconds = clip.gaps.reduce((sum, [start, end]) => sum + end - start, 0);
    notes.push(`${clip.gaps[0][2]} for ${seconds.toFixed(2)} s, first at ${clip.gaps[0][0].toFixed(2)} s`);
  }
  if (clip.seen) notes.push("the model was trained on this clip, so its score counts apart");
  $("notes").replaceChildren(...notes.map(note => element("li", note)));
  $("player").hidden = Boolean(clip.error);
  if (clip.error) return;
  const pairs = clip.pairs ?? [];
  const cells = pairs.slice(0, MOST_PAIRS).map(([a, b]) => element("span", `${a || "–"}\n${b || "–"}`, a === b ? "" : "bad"));
  $("pairs").replaceChildren(...cells, pairs.length > MOST_PAIRS ? `and ${pairs.length - MOST_PAIRS} more` : "");
  $("comparison").hidden = !pairs.length;
  $("position").max = clip.duration;
  timeline.show(clip);
  tryNextLink();
  refresh();
}

const ranks = {
  name: () => 0,
  trouble: each => (each.error ? 0 : each.notes.length ? 1 : each.gaps.length ? 2 : 3),
  confidence: each => each.confidence ?? 2,
  accuracy: each => each.accuracy ?? 2,
};

function list() {
  const wanted = $("filter").value.toLowerCase(), rank = ranks[$("order").value];
  const shown = clips.filter(each => each.key.includes(wanted)).sort((a, b) => rank(a) - rank(b));
  const rows = document.createDocumentFragment();
  for (const each of shown) rows.append(each.row);
  $("clips").replaceChildren(rows);
  $("clips").scrollTop = 0;
  $("count").textContent = `${shown.length} of ${clips.length}`;
}

for (const each of clips) {
  const cells = [each.name, each.error ? "failed" : percent(each.confidence)];
  if ("scored" in $("clips").dataset) cells.push(each.seen ? `(${percent(each.accuracy)})` : percent(each.accuracy));
  each.key = [each.name, each.text ?? "", ...(each.words ?? []).map(word => word[2])].join(" ").toLowerCase();
  each.row = element("button", "", each.error ? "row bad" : "row");
  each.row.append(...cells.map(cell => element("span", cell)));
  each.row.title = each.name;
  each.row.onclick = () => choose(each);
}
$("clips").onkeydown = event => {
  const row = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!row) return;
  event.preventDefault();
  row.focus();
  row.click();
};
video.onerror = tryNextLink;
video.onloadedmetadata = () => {
  video.hidden = !video.videoWidth;
  if (time) video.currentTime = time;
  if (playing) play(true);
};
$("filter").oninput = $("order").onchange = list;
$("play").onclick = video.onclick = () => play(!playing);
$("speed").onchange = () => play(playing);
$("position").oninput = event => seek(event.target.valueAsNumber);
$("timeline").onclick = event => seek(timeline.timeAt(event.offsetX));
window.onresize = refresh;
list();
if (clips.length) choose(clips.find(each => !each.error) ?? clips[0]);
