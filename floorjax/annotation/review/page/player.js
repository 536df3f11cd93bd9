// Plays a screen's window from the recording's own files, going on into the next file where one ends.

import {byId} from "./dom.js";

const TICK_MS = 30;
const elements = {audio: byId("audio"), video: byId("video")};

export class Player {
  constructor({onTime, onEnd, onError}) {
    Object.assign(this, {onTime, onEnd, onError, tracks: [], playing: false});
    for (const [kind, element] of Object.entries(elements)) {
      element.onerror = () => this.drop(kind);
      element.onloadedmetadata = () => this.checkLength();
    }
  }

  load(screen) {
    this.pause();
    this.screen = screen;
    const kinds = Object.keys(elements).filter(kind => screen.media?.[kind]);
    this.use(kinds.map(kind => ({kind, element: elements[kind], files: screen.media[kind], file: null})));
    this.seek(screen.time_ms);
    this.checkLength();
  }

  use(tracks) {
    this.tracks = tracks;
    elements.video.hidden = !tracks.some(track => track.kind === "video");
    elements.video.muted = tracks.some(track => track.kind === "audio");
  }

  // Goes on without a track that cannot be played. The next screen tries its file again.
  drop(kind) {
    this.pause();
    elements[kind].removeAttribute("src");
    this.use(this.tracks.filter(track => track.kind !== kind));
    this.onError(`This browser cannot play the ${kind} file.`);
  }

  checkLength() {
    const short = this.tracks.find(({element, file}) => file.start + element.duration * 1000 < this.screen.window[0]);
    if (short) this.onError(`The ${short.kind} file ends before this part of the recording.`);
  }

  seek(time) {
    for (const track of this.tracks) {
      track.file = track.files.find(file => time < file.end) ?? track.files.at(-1);
      const address = `media/${encodeURIComponent(this.screen.recording)}/${track.file.index}`;
      if (track.element.getAttribute("src") !== address) track.element.src = address;
      track.element.currentTime = Math.max(0, time - track.file.start) / 1000;
      if (this.playing) track.element.play().catch(() => {});  // a later seek or pause cancels it
    }
  }

  play(from) {
    if (!this.tracks.length) return;
    this.pause();
    this.playing = true;
    this.seek(from);
    this.timer = setInterval(() => this.tick(), TICK_MS);
  }

  pause() {
    this.playing = false;
    clearInterval(this.timer);
    for (const track of this.tracks) track.element.pause();
  }

  tick() {
    const {element, file, files} = this.tracks[0];
    const time = element.ended ? file.end : file.start + element.currentTime * 1000;
    if (time >= this.screen.window[1] || (time >= file.end && file === files.at(-1))) {
      this.pause();
      this.onEnd();
      return;
    }
    if (time >= file.end) this.seek(time);
    this.onTime(time);
  }
}
