/** A segment is a viseme, which has a name, or a gap, which has a reason. Times are in seconds. */

const SHORTEST_SECONDS = 0.01;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const toMilliseconds = seconds => Math.round(1000 * seconds) / 1000;

/** Find the index of the first of the sorted spans that ends after `time`. */
function firstAfter(spans, time) {
  let low = 0, high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** One clip's track, with its edits. An edit makes a new list of segments, so undoing is going back to the old. */
class Track {
  constructor(clip, standardNames) {
    this.about = clip.about;
    this.duration = clip.about.duration ?? 0;
    this.exports = new Map(Object.entries(clip.about.exports ?? {}));
    this.names = [...standardNames, ...this.exports.keys()];
    this.words = clip.words.map(([start, end, word, confidence, ...alternatives]) => ({ start, end, word, confidence, alternatives }));
    const visemes = clip.read.map(([start, end, name, confidence, intensity]) => ({ start, end, name, confidence, intensity }));
    const gaps = clip.gaps.map(([start, end, reason]) => ({ start, end, reason }));
    this.segments = this.saved = [...visemes, ...gaps].sort((a, b) => a.start - b.start);
    this.past = [];
    this.future = [];
  }

  get unsaved() {
    return this.segments !== this.saved;
  }

  indexAt(time) {
    return Math.min(firstAfter(this.segments, time), this.segments.length - 1);
  }

  /** Give the MPEG-4 viseme to show. In a gap the mouth rests. */
  standardName(name = "sil") {
    return this.exports.get(name) ?? name;
  }

  /** Make `change` one step to undo, unless it changes nothing. */
  edit(change) {
    const before = this.segments;
    change();
    this.remember(before);
  }

  remember(before) {
    if (this.segments === before) return;
    this.past.push(before);
    this.future = [];
  }

  undo() {
    if (!this.past.length) return;
    this.future.push(this.segments);
    this.segments = this.past.pop();
  }

  redo() {
    if (!this.future.length) return;
    this.past.push(this.segments);
    this.segments = this.future.pop();
  }

  /** A viseme that a person chose is taken as certain. */
  rename(index, name) {
    const { start, end, intensity, name: oldName } = this.segments[index];
    if (name === oldName) return;
    const renamed = { start, end, name, confidence: 1, intensity: name === "sil" ? undefined : intensity };
    this.segments = this.segments.with(index, renamed);
  }

  /** Move the boundary before segment `index`, as far as leaves both neighbours some length. */
  moveBoundary(index, time) {
    const before = this.segments[index - 1], after = this.segments[index];
    if (!before || !after || !Number.isFinite(time)) return;
    const earliest = Math.min(before.start + SHORTEST_SECONDS, after.start);
    const latest = Math.max(after.end - SHORTEST_SECONDS, after.start);
    const moved = toMilliseconds(clamp(time, earliest, latest));
    if (moved === toMilliseconds(after.start)) return;
    this.segments = this.segments.toSpliced(index - 1, 2, { ...before, end: moved }, { ...after, start: moved });
  }

  /** Split at `time`, or in the middle if that is too near an edge. */
  split(index, time) {
    const segment = this.segments[index];
    const fits = cut => Math.min(cut - segment.start, segment.end - cut) > SHORTEST_SECONDS - 1e-6;
    const cut = [time, (segment.start + segment.end) / 2].map(toMilliseconds).find(fits);
    if (cut !== undefined) this.segments = this.segments.toSpliced(index, 1, { ...segment, end: cut }, { ...segment, start: cut });
  }

  /** Write visemic's JSON. */
  render(version) {
    const visemes = this.segments.filter(segment => segment.name).map(({ start, end, name, confidence, intensity }) => (
      { start, end, id: this.names.indexOf(name), viseme: name, confidence, intensity }
    ));
    const empty = { source: "", duration: 0, nbest: [], warnings: [], rejected: false, exports: {} };
    const gaps = this.segments.filter(segment => !segment.name);
    const written_ends = this.segments.map(segment => segment.end);
    return `${JSON.stringify({ version, ...empty, ...this.about, visemes, gaps, words: this.words, written_ends }, null, 1)}\n`;
  }
}
