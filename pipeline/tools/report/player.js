/** Plays a clip. The recording is the clock while it can be played, and otherwise the page keeps time by itself. */
class Player {
  time = 0;
  speed = 1;
  playing = false;
  /** This is "picture" if only the sound can be played, and "everything" if nothing can. */
  missing = null;

  /** `onChange` is called whenever there is something new to show. */
  constructor(video, onChange) {
    Object.assign(this, { video, onChange });
    video.onerror = () => this.tryNextSource();
    video.onloadedmetadata = () => this.checkPicture();
    video.ondurationchange = video.onloadeddata = () => this.follow();
  }

  /** A browser that lacks a picture's codec still plays its sound, which is the last thing to try. */
  load(clip) {
    this.pause();
    this.time = 0;
    this.duration = clip.about?.duration ?? 0;
    const recording = { url: clip.recording, origin: clip.origin ?? 0, filmed: clip.filmed };
    const preview = { url: clip.preview, origin: 0, filmed: true };
    const soundAlone = { ...recording, url: clip.filmed && clip.recording, filmed: false, missing: "picture" };
    this.sources = [recording, preview, soundAlone].filter(source => source.url);
    this.tryNextSource();
  }

  tryNextSource() {
    this.source = this.sources.shift();
    this.missing = this.source ? null : "everything";
    this.video.hidden = true;
    if (this.source) this.video.src = this.source.url;
    else this.video.removeAttribute("src");
    this.video.load();
    this.onChange();
  }

  checkPicture() {
    if (this.source.filmed && !this.video.videoWidth) return this.tryNextSource();
    this.video.hidden = !this.video.videoWidth;
    this.missing = this.source.missing ?? null;
    this.onChange();
  }

  get hasMedia() {
    return Boolean(this.source) && this.video.readyState > 0 && !this.video.error;
  }

  /** Where a file's clock starts above zero, some browsers keep that clock, and then the duration includes it. */
  get origin() {
    return this.video.duration > this.duration + this.source.origin / 2 ? this.source.origin : 0;
  }

  /** Bring the recording to the page's time, speed and state. */
  follow() {
    if (!this.hasMedia) return;
    this.video.currentTime = this.origin + this.time;
    this.video.playbackRate = this.speed;
    // A pause or another clip may come before playback starts, which rejects the promise.
    if (this.playing) this.video.play().catch(() => {});
  }

  seek(seconds) {
    this.time = clamp(seconds, 0, this.duration);
    this.stretch = null;
    this.follow();
    this.onChange();
  }

  setSpeed(speed) {
    this.speed = this.video.playbackRate = speed;
  }

  /** Play on from here, or play only a `stretch` with a start and an end, and then rest in its middle. */
  play(stretch = null) {
    cancelAnimationFrame(this.frame);
    this.time = stretch?.start ?? (this.time < this.duration ? this.time : 0);
    Object.assign(this, { stretch, playing: true, lastTick: performance.now() });
    this.follow();
    this.frame = requestAnimationFrame(() => this.tick());
    this.onChange();
  }

  /** The recording has run on since the last frame was drawn, so its time is read once more. */
  pause() {
    if (!this.playing) return;
    cancelAnimationFrame(this.frame);
    this.video.pause();
    this.readClock();
    this.playing = false;
    this.seek(this.time);
  }

  readClock() {
    const now = performance.now();
    const recorded = this.hasMedia && !this.video.ended;
    const time = recorded ? this.video.currentTime - this.origin : this.time + (this.speed * (now - this.lastTick)) / 1000;
    this.time = clamp(time, 0, this.duration);
    this.lastTick = now;
  }

  tick() {
    this.readClock();
    const { stretch } = this;
    if (this.time < Math.min(stretch?.end ?? Infinity, this.duration)) {
      this.frame = requestAnimationFrame(() => this.tick());
      return this.onChange();
    }
    this.pause();
    this.seek(stretch ? (stretch.start + stretch.end) / 2 : this.duration);
  }
}
