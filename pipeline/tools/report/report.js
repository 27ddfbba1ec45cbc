/** The page itself: it joins the list, the player, the timeline and the editor. */

const $ = id => document.getElementById(id);
const { clips, faces, version } = JSON.parse($("data").textContent);
const MOST_ERRORS = 2000, NUDGE_SECONDS = 0.01;
const WHY_UNPLAYED = {
  picture: "This browser cannot show the recording's picture, so only its sound plays.",
  everything: "The recording has moved, or this browser cannot play its format, so only the drawn face moves.",
};

const timeline = new Timeline($("timeline"), $("overview"));
const player = new Player($("video"), refresh);
const list = new ClipList($("clips"), clips, choose);
let clip, track, segmentInEditor;

const selected = () => track.segments[timeline.selected];

/** Setting a text that has not changed would make a screen reader say it again. */
function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function refresh() {
  if (!track) return;
  if (player.playing && !player.stretch) {
    timeline.selected = track.indexAt(player.time);
    timeline.reveal(player.time, 0.1);
  }
  timeline.selected = Math.min(timeline.selected, track.segments.length - 1);
  timeline.draw(player.time);
  refreshPlayer();
  refreshEditor();
}

function refreshPlayer() {
  const now = track.segments[track.indexAt(player.time)] ?? { reason: "" };
  const face = faces[track.standardName(now.name)];
  if ($("face").src !== face) $("face").src = face;
  setText("now", now.name ? `${now.name} ${percent(now.confidence)}` : now.reason);
  setText("clock", `${player.time.toFixed(2)} / ${track.duration.toFixed(2)} s`);
  setText("play", player.playing && !player.stretch ? "Pause" : "Play");
  setText("why", WHY_UNPLAYED[player.missing] ?? "");
  $("unplayable").hidden = !player.missing;
}

function refreshEditor() {
  const segment = selected();
  $("editor").hidden = !segment;
  if (!segment) return;
  if (segmentInEditor !== segment) fillEditor(segment);
  if (!player.playing) setText("selection", `${segment.name ?? segment.reason}, ${segment.start} to ${segment.end} s`);
  $("start").disabled = timeline.selected === 0;
  $("end").disabled = timeline.selected === track.segments.length - 1;
  $("undo").disabled = !track.past.length;
  $("redo").disabled = !track.future.length;
  for (const marked of [$("download"), clip.row]) marked.classList.toggle("unsaved", track.unsaved);
}

/** This is done only for a new segment, so that a refresh does not wipe out what is being typed. */
function fillEditor(segment) {
  segmentInEditor = segment;
  $("viseme").value = segment.name ?? "";
  $("start").value = toMilliseconds(segment.start);
  $("end").value = toMilliseconds(segment.end);
}

function choose(chosen) {
  track = null;
  clip = chosen;
  player.load(clip);
  list.mark(clip);
  $("clip").hidden = false;
  $("name").textContent = clip.name;
  $("text").textContent = clip.text ? `“${clip.text}”` : "";
  const notes = troubles(clip);
  if (clip.seen) notes.push("the model was trained on this clip, so its score counts apart");
  $("notes").replaceChildren(...notes.map(note => element("li", note)));
  $("player").hidden = Boolean(clip.error);
  if (clip.error) return;
  track = clip.track ??= new Track(clip, Object.keys(faces));
  const gap = Object.assign(new Option("gap", ""), { hidden: true, disabled: true });
  $("viseme").replaceChildren(gap, ...track.names.map(name => new Option(name)));
  $("stale").hidden = Boolean(clip.preview);
  segmentInEditor = null;
  timeline.show(clip);
  listErrors();
  refresh();
}

function listErrors() {
  const { errors } = timeline;
  const buttons = errors.slice(0, MOST_ERRORS).map(error => {
    const { start, said, read } = error;
    const what = said && read ? `${said} read as ${read}` : said ? `${said} missed` : `${read} inserted`;
    const button = Object.assign(element("button", `${start.toFixed(2)} s: ${what}`), { tabIndex: -1 });
    button.onclick = () => {
      setTabStop($("errors"), button);
      showStretch(error);
    };
    return button;
  });
  $("errors").replaceChildren(...buttons, errors.length > MOST_ERRORS ? `and ${errors.length - MOST_ERRORS} more` : "");
  setTabStop($("errors"), buttons[0]);
  $("comparison").hidden = !errors.length;
}

function goTo(seconds) {
  const time = clamp(seconds, 0, track.duration);
  timeline.selected = track.indexAt(time);
  timeline.reveal(time);
  player.seek(time);
}

function showStretch(stretch) {
  goTo((stretch.start + stretch.end) / 2);
  player.play(stretch);
}

function hear() {
  player.play(selected());
}

function togglePlaying() {
  if (player.playing && !player.stretch) player.pause();
  else player.play();
}

function step(count) {
  player.pause();
  const { start, end } = track.segments[clamp(timeline.selected + count, 0, track.segments.length - 1)];
  goTo((start + end) / 2);
}

function zoom(factor) {
  timeline.zoom(factor, player.time);
  refresh();
}

/** Run `change` on the selected segment's index, as one step to undo. */
function edit(change) {
  const index = timeline.selected;
  player.pause();
  track.edit(() => change(index));
  timeline.selected = index;
  segmentInEditor = null;
  refresh();
}

function cycleViseme(count) {
  const { names } = track;
  edit(index => track.rename(index, names.at((names.indexOf(selected().name) + count) % names.length)));
}

function nudgeEnd(seconds) {
  edit(index => track.moveBoundary(index + 1, selected().end + seconds));
}

function split() {
  edit(index => track.split(index, player.time));
}

/** Undo or redo, and show the first segment that this changes. */
function travel(direction) {
  const before = track.segments;
  player.pause();
  track[direction]();
  const changed = track.segments.find((segment, index) => segment !== before[index]);
  if (changed) goTo((changed.start + changed.end) / 2);
}

function download() {
  const file = new Blob([track.render(version)], { type: "application/json" });
  const link = Object.assign(element("a", ""), { href: URL.createObjectURL(file), download: `${clip.name.split("/").at(-1)}.json` });
  link.click();
  track.saved = track.segments;
  refresh();
}

/** Each click on a confusion shows its next case, in any clip. */
function showNextCase(button) {
  const { said, read } = button.dataset;
  const casesIn = each => (each.errors ?? []).filter(error => error[2] === said && error[3] === read).map(error => [each, error]);
  const cases = list.clips.filter(each => !each.seen).flatMap(casesIn);
  button.shown = ((button.shown ?? -1) + 1) % cases.length;
  const [found, [start, end]] = cases[button.shown];
  if (found !== clip) choose(found);
  $("clip").scrollIntoView({ block: "nearest" });
  showStretch({ start, end });
}

function listClips() {
  $("count").textContent = `${list.show($("filter").value, $("order").value)} of ${clips.length}`;
}

const TIMELINE_KEYS = new Map(Object.entries({
  ArrowLeft: event => (event.shiftKey ? nudgeEnd(-NUDGE_SECONDS) : step(-1)),
  ArrowRight: event => (event.shiftKey ? nudgeEnd(NUDGE_SECONDS) : step(1)),
  ArrowUp: () => cycleViseme(-1),
  ArrowDown: () => cycleViseme(1),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  PageUp: () => goTo(player.time - timeline.seconds),
  PageDown: () => goTo(player.time + timeline.seconds),
  Enter: hear,
  " ": togglePlaying,
  s: split,
  S: split,
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  0: () => zoom(0),
}));

$("timeline").onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || !TIMELINE_KEYS.has(event.key) || !selected()) return;
  event.preventDefault();
  TIMELINE_KEYS.get(event.key)(event);
};
document.onkeydown = event => {
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key) || !track || event.target === $("filter")) return;
  event.preventDefault();
  travel(key === "y" || event.shiftKey ? "redo" : "undo");
};
window.addEventListener("beforeunload", event => {
  if (clips.some(each => each.track?.unsaved)) event.preventDefault();
});
window.onresize = refresh;
listenToGestures(timeline, { refresh, goTo, hear });
stepByKeys($("errors"));
$("filter").oninput = $("order").onchange = listClips;
$("play").onclick = $("video").onclick = togglePlaying;
$("speed").onchange = event => player.setSpeed(Number(event.target.value));
$("zoom-in").onclick = () => zoom(2);
$("zoom-out").onclick = () => zoom(0.5);
$("zoom-all").onclick = () => zoom(0);
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("viseme").onchange = ({ target: { value } }) => edit(index => track.rename(index, value));
$("start").onchange = ({ target: { valueAsNumber } }) => edit(index => track.moveBoundary(index, valueAsNumber));
$("end").onchange = ({ target: { valueAsNumber } }) => edit(index => track.moveBoundary(index + 1, valueAsNumber));
$("split").onclick = split;
$("undo").onclick = () => travel("undo");
$("redo").onclick = () => travel("redo");
$("download").onclick = download;
for (const button of document.querySelectorAll("#ranked button")) button.onclick = () => showNextCase(button);

listClips();
if (clips.length) choose(list.clips.find(each => !each.error) ?? list.clips[0]);
