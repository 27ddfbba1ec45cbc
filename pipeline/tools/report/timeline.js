const GUTTER = 48, AXIS = 20, ROW = 34, BAR = 8, ERROR_ROW = 20, SPACE = 4, OVERVIEW = 28;
const USUAL_PIXELS_PER_SECOND = 320, MOST_PIXELS_PER_SECOND = 4000;
const TICK_SECONDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];
const INK = "#1d2530", FAINT_INK = "#59636f", RED = "#c5221f", BLUE = "#1558b0", GAP = "#a9b0b8", WORD = "#e2e8f0";
/** Consonants are cool and vowels are warm. */
const COLOURS = {
  sil: "#f1f3f5", PP: "#7fa8ff", FF: "#cf9df5", TH: "#7fe3ec", DD: "#9ed36a", kk: "#bfae7c", CH: "#45c2a0", SS: "#c4e0ff",
  nn: "#d9f2b4", RR: "#a3a3c9", aa: "#ff8f7a", E: "#ffbd59", ih: "#fff176", oh: "#ff97cf", ou: "#ffd3d6",
};

/** Size a canvas for this screen, which also clears it, and give its pen. */
function penFor(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
}

function formatTick(seconds, step) {
  if (seconds < 60) return `${Number(seconds.toFixed(2))} s`;
  const decimals = step < 0.1 ? 2 : step < 1 ? 1 : 0;
  const rest = (seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(seconds / 60)}:${rest}`;
}

/** A stretch of one clip under an overview of all of it. Only what is in view is drawn, so a clip may be hours long. */
class Timeline {
  constructor(canvas, overview) {
    Object.assign(this, { canvas, overview });
  }

  show(clip) {
    const spans = rows => (rows ?? []).map(([start, end, name]) => ({ start, end, name }));
    const { track } = clip;
    Object.assign(this, { track, start: 0, wantedScale: USUAL_PIXELS_PER_SECOND, selected: 0 });
    this.errors = (clip.errors ?? []).map(([start, end, said, read]) => ({ start, end, said, read }));
    const words = track.words.map(word => ({ ...word, name: [word.word, ...word.alternatives].join("/") }));
    const rows = [
      { label: "words", spans: words, height: ROW },
      { label: "read", height: ROW + BAR },
      { label: "errors", spans: this.errors, height: ERROR_ROW },
      { label: "said", spans: spans(clip.said), height: ROW },
      { label: "text", spans: spans(clip.saidWords), height: ROW },
    ];
    this.rows = rows.filter(row => !row.spans || row.spans.length);
    this.height = AXIS;
    for (const row of this.rows) {
      row.top = this.height;
      this.height += row.height + SPACE;
    }
  }

  get width() {
    return this.canvas.clientWidth - GUTTER;
  }

  /** The scale is in pixels a second. The view is never longer than the clip. */
  get scale() {
    return Math.max(this.wantedScale, this.width / (this.track.duration || 1));
  }

  get seconds() {
    return this.width / this.scale;
  }

  xOf(time) {
    return GUTTER + (time - this.start) * this.scale;
  }

  timeAt(x) {
    return this.start + (x - GUTTER) / this.scale;
  }

  rowAt(y) {
    return this.rows.find(row => row.top <= y && y < row.top + row.height);
  }

  scrollTo(start) {
    this.start = clamp(start, 0, this.track.duration - this.seconds);
  }

  /** Zoom by a factor, keeping `time` where it is on the screen. */
  zoom(factor, time) {
    const x = clamp(this.xOf(time), GUTTER, GUTTER + this.width), anchor = this.timeAt(x);
    this.wantedScale = Math.min(this.scale * factor, MOST_PIXELS_PER_SECOND);
    this.scrollTo(anchor - (x - GUTTER) / this.scale);
  }

  /** Scroll to `time` if it is out of view, and place it at this `share` of the width. */
  reveal(time, share = 0.5) {
    if (time < this.start || time > this.start + this.seconds) this.scrollTo(time - share * this.seconds);
  }

  inView(spans) {
    return spans.slice(firstAfter(spans, this.start), firstAfter(spans, this.start + this.seconds) + 1);
  }

  draw(time) {
    this.scrollTo(this.start);
    this.drawOverview(time);
    const pen = (this.pen = penFor(this.canvas, this.height));
    pen.fillStyle = FAINT_INK;
    for (const row of this.rows) pen.fillText(row.label, 0, row.top + Math.min(row.height, ROW) / 2);
    pen.rect(GUTTER, 0, this.width, this.height);
    pen.clip();
    this.drawAxis();
    pen.textAlign = "center";
    for (const row of this.rows) {
      if (row.label === "read") this.drawTrack(row);
      else if (row.label === "errors") this.drawErrors(row);
      else this.drawSpans(row, row.spans);
    }
    pen.fillStyle = INK;
    pen.fillRect(clamp(this.xOf(time), GUTTER - 2, GUTTER + this.width + 2) - 1, 0, 2, AXIS);
    pen.globalAlpha = 0.45;
    pen.fillRect(this.xOf(time) - 0.5, AXIS, 1, this.height);
  }

  drawAxis() {
    const step = TICK_SECONDS.find(seconds => seconds * this.scale >= 70) ?? 6 * TICK_SECONDS.at(-1);
    for (let count = Math.floor(this.start / step); count * step <= this.start + this.seconds; count++) {
      const tick = toMilliseconds(count * step), x = this.xOf(tick);
      this.pen.fillRect(x, 4, 1, AXIS - 4);
      this.pen.fillText(formatTick(tick, step), x + 4, AXIS / 2);
    }
  }

  /** Give the left edge and the width of the part of a span that is in view. */
  extent({ start, end }) {
    const left = Math.max(this.xOf(start), GUTTER - 2), right = Math.min(this.xOf(end), GUTTER + this.width + 2);
    return [left, right - left];
  }

  drawSpans(row, spans) {
    const visemes = row.label === "read" || row.label === "said";
    for (const span of this.inView(spans)) {
      const [left, across] = this.extent(span);
      this.pen.fillStyle = !visemes ? WORD : span.name ? (COLOURS[this.track.standardName(span.name)] ?? WORD) : GAP;
      this.pen.fillRect(left, row.top, across > 3 ? across - 1 : across, ROW);
      if (across >= 7) this.drawLabel(span.name ?? span.reason, left + (across - 1) / 2, row.top + ROW / 2, across - 2, visemes);
    }
  }

  /** A viseme's name that does not fit across its box is turned on its side. */
  drawLabel(text, x, y, room, mayTurn) {
    const { pen } = this, wanted = pen.measureText(text).width;
    pen.save();
    pen.fillStyle = INK;
    pen.translate(x, y);
    if (mayTurn && wanted > room && room < ROW) {
      pen.font = `${clamp(room + 4, 9, 12)}px system-ui, sans-serif`;
      pen.rotate(-Math.PI / 2);
      pen.fillText(text, 0, 0, ROW - 2);
    } else if (wanted < 2 * room) pen.fillText(text, 0, 0, room);
    pen.restore();
  }

  drawTrack(row) {
    const { pen } = this, { segments } = this.track;
    this.drawSpans(row, segments);
    pen.fillStyle = "#34506f";
    for (const segment of this.inView(segments)) {
      const [left, across] = this.extent(segment);
      pen.fillRect(left, row.top + ROW, across > 3 ? across - 1 : across, BAR * (segment.confidence ?? 0));
    }
    if (!segments.length) return;
    const [left, across] = this.extent(segments[this.selected]);
    Object.assign(pen, { strokeStyle: BLUE, lineWidth: 2 });
    if (across > 0) pen.strokeRect(left - 1, row.top - 1, across + 1, ROW + 2);
  }

  /** An error shows what was said instead. A viseme that was missed is hollow, and one that was inserted is a plus. */
  drawErrors(row) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: RED, lineWidth: 1 });
    for (const error of this.errors) {
      if (error.end < this.start || error.start > this.start + this.seconds) continue;
      const [left, wide] = this.extent(error), across = Math.max(wide - 1, 2);
      pen.fillStyle = error.read ? RED : "#fff";
      pen.fillRect(left, row.top, across, ERROR_ROW);
      pen.strokeRect(left + 0.5, row.top + 0.5, across - 1, ERROR_ROW - 1);
      pen.fillStyle = error.read ? "#fff" : RED;
      if (across >= 9) pen.fillText(error.said || "+", left + across / 2, row.top + ERROR_ROW / 2, across - 2);
    }
  }

  drawOverview(time) {
    const pen = penFor(this.overview, OVERVIEW), { duration, segments } = this.track;
    const xOf = seconds => GUTTER + (seconds / (duration || 1)) * this.width;
    pen.fillStyle = FAINT_INK;
    pen.fillText("all", 0, OVERVIEW / 2);
    for (let x = 0; x < this.width && segments.length; x++) {
      const { name } = segments[this.track.indexAt(((x + 0.5) / this.width) * duration)];
      pen.fillStyle = !name ? GAP : name === "sil" ? COLOURS.sil : "#9db8dc";
      pen.fillRect(GUTTER + x, 3, 1, OVERVIEW - 6);
    }
    pen.fillStyle = RED;
    for (const { start, end } of this.errors) pen.fillRect(xOf(start), OVERVIEW - 9, Math.max(xOf(end) - xOf(start), 1), 6);
    pen.fillStyle = INK;
    pen.fillRect(xOf(time) - 0.5, 0, 1, OVERVIEW);
    const across = Math.max(xOf(this.seconds) - GUTTER - 2, 4);
    Object.assign(pen, { strokeStyle: BLUE, lineWidth: 2 });
    pen.strokeRect(Math.min(xOf(this.start) + 1, xOf(duration) - across - 1), 1, across, OVERVIEW - 2);
  }
}
