"use strict";

const GUTTER = 52, AXIS = 20, ROW = 34, BAR = 8;
const PIXELS_PER_SECOND = 260;

/** The index of the first of the sorted [start, end, ...] spans that ends after `time`. */
function firstAfter(spans, time) {
  let low = 0, high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle][1] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

function spanAt(spans, time) {
  const span = spans[firstAfter(spans, time)];
  return span && span[0] <= time ? span : null;
}

/** A few seconds of one clip. Only what is in view is drawn, so a clip may be hours long. */
class Timeline {
  constructor(canvas, names) {
    this.canvas = canvas;
    this.names = names;
  }

  show(clip) {
    this.clip = clip;
    this.start = 0;
    const rows = [["words", clip.words], ["read", clip.read], ["said", clip.said], ["text", clip.saidWords]];
    this.rows = rows.filter(([label, spans]) => label === "read" || spans?.length);
  }

  timeAt(x) {
    return this.start + (x - GUTTER) / this.scale;
  }

  colour(name) {
    const place = this.names.indexOf(this.clip.exports[name] ?? name);
    return place > 0 ? `hsl(${place * 137.5} 65% 82%)` : "#f1f3f5";
  }

  draw(time) {
    const { canvas, clip } = this, pen = canvas.getContext("2d");
    const width = canvas.clientWidth, height = AXIS + this.rows.length * (ROW + 4) + BAR;
    const shown = Math.min(clip.duration, (width - GUTTER) / PIXELS_PER_SECOND);
    if (time < this.start || time > this.start + shown) this.start = time - 0.1 * shown;
    this.start = Math.max(0, Math.min(this.start, clip.duration - shown));
    this.scale = (width - GUTTER) / shown;
    const x = seconds => GUTTER + (Math.max(seconds, this.start) - this.start) * this.scale;
    const inView = spans => spans.slice(firstAfter(spans, this.start), firstAfter(spans, this.start + shown) + 1);
    const box = ([start, end, label], top, fill) => {
      const left = x(start), across = Math.min(x(end), width) - left;
      pen.fillStyle = fill;
      pen.fillRect(left, top, Math.max(across - 1, 1), ROW);
      pen.fillStyle = "#1d2530";
      if (across > 8) pen.fillText(label, left + across / 2, top + ROW / 2, across - 2);
    };

    canvas.style.height = `${height}px`;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#59636f" });
    for (let tick = Math.ceil(2 * this.start) / 2; tick <= this.start + shown; tick += 0.5) {
      pen.fillRect(x(tick), 4, 1, AXIS - 4);
      if (x(tick) < width - 40) pen.fillText(`${tick} s`, x(tick) + 4, AXIS / 2);
    }
    let top = AXIS;
    for (const [label, spans] of this.rows) {
      Object.assign(pen, { textAlign: "left", fillStyle: "#59636f" });
      pen.fillText(label, 0, top + ROW / 2);
      pen.textAlign = "center";
      const visemes = label === "read" || label === "said";
      for (const span of inView(spans)) box(span, top, visemes ? this.colour(span[2]) : "#e2e8f0");
      if (label === "read") {
        for (const gap of inView(clip.gaps)) box(gap, top, "#a9b0b8");
        pen.fillStyle = "#34506f";
        for (const [start, end, , confidence] of inView(spans)) {
          pen.fillRect(x(start), top + ROW, Math.max(x(end) - x(start) - 1, 1), BAR * confidence);
        }
        top += BAR;
      }
      top += ROW + 4;
    }
    pen.fillStyle = "#d11a2a";
    pen.fillRect(Math.min(x(time), width - 1) - 1, 0, 2, height);
  }
}

