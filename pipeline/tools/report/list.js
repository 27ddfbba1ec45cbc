const percent = share => (share == null ? "–" : `${Math.round(100 * share)}%`);

/** Names and transcripts only ever become text nodes. */
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Make one of a container's buttons its only tab stop. */
function setTabStop(container, button) {
  for (const other of container.querySelectorAll("[tabindex='0']")) other.tabIndex = -1;
  if (button) button.tabIndex = 0;
}

/** Let the arrow keys, Home and End choose among a container's buttons. */
function stepByKeys(container) {
  container.onkeydown = event => {
    const { nextElementSibling: next, previousElementSibling: previous } = event.target;
    const ends = { Home: container.firstElementChild, End: container.lastElementChild };
    const button = { ArrowDown: next, ArrowRight: next, ArrowUp: previous, ArrowLeft: previous, ...ends }[event.key];
    if (!button || event.altKey) return;
    event.preventDefault();
    button.focus();
    button.click();
  };
}

/** Give the lines that say what went wrong with a clip. */
function troubles(clip) {
  if (clip.error) return [clip.error];
  const lines = [...(clip.about.warnings ?? [])];
  if (clip.about.rejected) lines.push("the speech fits nothing in the grammar");
  for (const reason of new Set(clip.gaps.map(gap => gap[2]))) {
    const gaps = clip.gaps.filter(gap => gap[2] === reason);
    const seconds = gaps.reduce((sum, [start, end]) => sum + end - start, 0);
    lines.push(`${reason} for ${seconds.toFixed(2)} s, first at ${gaps[0][0].toFixed(2)} s`);
  }
  return lines;
}

/** Searching takes no notice of case or accents, however they are encoded. */
const folded = text => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

const RANKS = {
  name: () => 0,
  trouble: clip => (clip.error ? 0 : clip.about.warnings || clip.about.rejected ? 1 : clip.gaps.length ? 2 : 3),
  confidence: clip => clip.confidence ?? 2,
  accuracy: clip => clip.accuracy ?? 2,
};

/** The list of clips, with a row for each. */
class ClipList {
  constructor(container, clips, onChoose) {
    const collator = new Intl.Collator(undefined, { numeric: true });
    this.container = container;
    this.clips = clips.toSorted((a, b) => collator.compare(a.name, b.name));
    for (const clip of clips) {
      const folder = clip.name.slice(0, clip.name.lastIndexOf("/") + 1);
      const words = (clip.words ?? []).map(word => word[2]);
      clip.key = folded([clip.name, folder + clip.file, clip.text ?? "", ...words].join(" "));
      clip.row = this.rowOf(clip);
      clip.row.onclick = () => onChoose(clip);
    }
    stepByKeys(container);
  }

  rowOf(clip) {
    const lines = troubles(clip), cells = [clip.name, clip.error ? "failed" : percent(clip.confidence)];
    if ("scored" in this.container.dataset) cells.push(clip.seen ? `(${percent(clip.accuracy)})` : percent(clip.accuracy));
    const row = element("button", "", clip.error ? "row bad" : lines.length ? "row warned" : "row");
    row.append(...cells.map(cell => element("span", cell)));
    return Object.assign(row, { title: lines.join("\n"), tabIndex: -1 });
  }

  /** Show the clips that hold every word of `filter`, and give their number. */
  show(filter, order) {
    const wanted = folded(filter).split(/\s+/), rank = RANKS[order];
    const shown = this.clips.filter(clip => wanted.every(word => clip.key.includes(word)));
    const rows = document.createDocumentFragment();
    setTabStop(this.container, null);
    for (const clip of shown.sort((a, b) => rank(a) - rank(b))) rows.append(clip.row);
    this.container.replaceChildren(rows);
    this.container.scrollTop = 0;
    setTabStop(this.container, this.container.querySelector("[aria-current]") ?? this.container.firstElementChild);
    return shown.length;
  }

  mark(clip) {
    this.marked?.row.removeAttribute("aria-current");
    this.marked = clip;
    clip.row.setAttribute("aria-current", "true");
    if (clip.row.isConnected) setTabStop(this.container, clip.row);
  }
}
