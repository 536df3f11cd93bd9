// Plays a screen's window from the recording's own files, going on into the next file where one ends.

const elements = {audio: document.getElementById("audio"), video: document.getElementById("video")};

export class Player {
  constructor(onTime, onError) {
    this.onTime = onTime;
    this.tracks = [];
    this.playing = false;
    for (const element of Object.values(elements)) {
      element.onerror = () => { this.pause(); onError("This browser cannot play the clip."); };
    }
  }

  load(screen) {
    this.pause();
    this.screen = screen;
    this.tracks = Object.keys(elements).filter(kind => screen.media[kind]).map(kind => ({
      element: elements[kind], files: screen.media[kind], file: null,
    }));
    document.getElementById("clip").hidden = !this.tracks.length;
    elements.video.hidden = !screen.media.video;
    elements.video.muted = Boolean(screen.media.audio);
    if (this.tracks.length) this.seek(screen.time_ms);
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
    this.playing = true;
    this.seek(from);
    this.timer = setInterval(() => this.tick(), 30);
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
      this.onTime(null);
      return;
    }
    if (time >= file.end) this.seek(time);
    this.onTime(time);
  }
}
