/** What the mouse, a finger and the wheel do on the timeline and on its overview. */

const GRIP_PIXELS = { mouse: 5, touch: 12 }, DRAG_PIXELS = 4;

/** Call `begin` at each press. It may return `drag`, `drop` and `click`. Each gets the pointer's x. */
function onPress(canvas, begin) {
  canvas.onpointerdown = press => {
    if (press.button || !press.isPrimary) return;
    const box = canvas.getBoundingClientRect(), xOf = event => event.clientX - box.left;
    const { drag, drop, click } = begin(xOf(press), press.clientY - box.top, press.pointerType);
    const listening = new AbortController(), until = { signal: listening.signal };
    let dragged = false;
    const move = event => {
      dragged ||= Math.abs(event.clientX - press.clientX) >= DRAG_PIXELS;
      if (dragged) drag(xOf(event));
    };
    const release = event => {
      listening.abort();
      if (dragged) drop?.();
      else if (event.type === "pointerup") click(xOf(press));
    };
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener("pointermove", move, until);
    canvas.addEventListener("pointerup", release, until);
    canvas.addEventListener("pointercancel", release, until);
  };
}

/** Find the index of the segment whose start is within reach of this point, or 0 if none is. */
function boundaryAt(timeline, x, y, pointerType) {
  const { track } = timeline;
  if (timeline.rowAt(y)?.label !== "read" || !track.segments.length) return 0;
  const index = track.indexAt(timeline.timeAt(x)), { start, end } = track.segments[index];
  const grip = Math.min(GRIP_PIXELS[pointerType] ?? GRIP_PIXELS.mouse, ((end - start) * timeline.scale) / 3);
  if (x - timeline.xOf(start) <= grip) return index;
  return timeline.xOf(end) - x <= grip && index + 1 < track.segments.length ? index + 1 : 0;
}

/** `page` has the actions `refresh`, `goTo` and `hear`. */
function listenToGestures(timeline, page) {
  const { canvas, overview } = timeline;

  const clickAt = y => x => {
    const time = timeline.timeAt(Math.max(x, GUTTER));
    page.goTo(time);
    if (timeline.rowAt(y)?.label === "read") page.hear();
  };
  const scrolling = pressX => {
    const { start } = timeline;
    const drag = x => {
      timeline.scrollTo(start + (pressX - x) / timeline.scale);
      page.refresh();
    };
    return { drag };
  };
  const movingBoundary = (index, pressX) => {
    const { track } = timeline, before = track.segments;
    const drag = x => {
      track.segments = before;
      track.moveBoundary(index, before[index].start + (x - pressX) / timeline.scale);
      page.refresh();
    };
    const drop = () => {
      track.remember(before);
      page.refresh();
    };
    return { drag, drop };
  };
  onPress(canvas, (x, y, pointerType) => {
    const index = boundaryAt(timeline, x, y, pointerType);
    return { click: clickAt(y), ...(index ? movingBoundary(index, x) : scrolling(x)) };
  });

  const centreOn = x => {
    const time = ((x - GUTTER) / timeline.width) * timeline.track.duration;
    timeline.scrollTo(time - timeline.seconds / 2);
    page.goTo(time);
  };
  onPress(overview, () => ({ drag: centreOn, click: centreOn }));

  canvas.onpointermove = event => {
    if (!event.buttons) canvas.style.cursor = boundaryAt(timeline, event.offsetX, event.offsetY, "mouse") ? "col-resize" : "";
  };
  // A pinch on a trackpad comes as a wheel with Ctrl held. The plain wheel is left to scroll the page.
  const onWheel = event => {
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey) timeline.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), timeline.timeAt(event.offsetX));
    else if (sideways) timeline.scrollTo(timeline.start + sideways / timeline.scale);
    else return;
    event.preventDefault();
    page.refresh();
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
