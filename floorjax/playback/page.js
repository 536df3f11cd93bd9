// Draws 30 s of the timeline around the player's position, and a strip of the whole file under it.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const player = document.getElementById("player");
const canvas = document.getElementById("timeline");
const pen = canvas.getContext("2d");

const LEFT = 150, RIGHT = 10, SPEECH_HEIGHT = 22, FORECAST_HEIGHT = 90, STRIP_HEIGHT = 20, GAP = 8, AXIS = 26;
const INK = "#1c2430", FAINT = "#566070", GROUND = "#f1f3f6";
const rows = data.wearer.length, duration = rows * data.rowSeconds, shown = Math.min(30, duration);
const stripTop = data.speech.length * (SPEECH_HEIGHT + GAP) + data.forecasts.length * (FORECAST_HEIGHT + GAP) + AXIS;
const hasStrip = duration > shown;
let width = 0, start = 0, strip = null;

const xOf = (seconds) => LEFT + (seconds - start) / shown * width;
const cutoff = (row) => (row + 1) * data.rowSeconds;
const applies = (lane, row) => data.wearer[row] === null || (data.wearer[row] >= 0.5) === lane.whileSpeaking;

function fill(colour, x, y, w, h, alpha = 1, on = pen) {
  on.globalAlpha = alpha;
  on.fillStyle = colour;
  on.fillRect(x, y, w, h);
  on.globalAlpha = 1;
}

function write(text, x, y, colour, align = "left", size = 13) {
  Object.assign(pen, { fillStyle: colour, textAlign: align, font: `${size}px system-ui, sans-serif` });
  pen.fillText(text, x, y, LEFT - 10);
}

// Speech is drawn over the row in which it was heard, and a forecast from its cutoff until the next.
function drawLane(lane, top, height, isForecast) {
  fill(GROUND, LEFT, top, width, height);
  const first = Math.max(Math.floor(start / data.rowSeconds) - 1, 0);
  for (let row = first; row < rows && cutoff(row - 1) < start + shown; row++) {
    const from = cutoff(isForecast ? row : row - 1), value = lane.values[row];
    const x1 = Math.round(Math.max(xOf(from), LEFT)), x2 = Math.round(Math.min(xOf(from + data.rowSeconds), LEFT + width));
    const alpha = !isForecast || applies(lane, row) ? 1 : 0.15;
    if (x2 > x1) fill(lane.colour, x1, top + height * (1 - value), x2 - x1, height * value, alpha);
  }
  write(lane.title, 0, top + 16, INK);
}

function drawForecast(lane, top, now) {
  drawLane(lane, top, FORECAST_HEIGHT, true);
  for (let x = 0; lane.threshold !== null && x < width - 5; x += 10) {
    fill(INK, LEFT + x, top + FORECAST_HEIGHT * (1 - lane.threshold), 5, 1, 0.6);
  }
  const value = lane.values[now] ?? null;
  if (value !== null && applies(lane, now)) write(`${Math.round(100 * value)}%`, 0, top + 50, lane.colour, "left", 26);
}

function drawStrip() {
  if (!strip) {
    strip = Object.assign(document.createElement("canvas"), { width, height: STRIP_HEIGHT });
    const on = strip.getContext("2d"), step = width / rows, half = STRIP_HEIGHT / 2;
    fill(GROUND, 0, 0, width, STRIP_HEIGHT, 1, on);
    data.speech.slice(0, 2).forEach((lane, line) => lane.values.forEach((value, row) => {
      if (value >= 0.5) fill(lane.colour, row * step, line * half, step + 0.3, half, 1, on);
    }));
  }
  pen.drawImage(strip, LEFT, stripTop);
  fill(INK, LEFT + start / duration * width, stripTop - 2, Math.max(shown / duration * width, 2), STRIP_HEIGHT + 4, 0.2);
  write("whole file", 0, stripTop + 15, FAINT);
}

function draw() {
  const time = player.currentTime, now = Math.min(Math.floor(time / data.rowSeconds + 1e-6), rows) - 1;
  start = Math.max(Math.min(time - shown * 0.6, duration - shown), 0);
  canvas.dataset.row = now;
  pen.clearRect(0, 0, canvas.width, canvas.height);
  let top = 0;
  for (const lane of data.speech) {
    drawLane(lane, top, SPEECH_HEIGHT, false);
    top += SPEECH_HEIGHT + GAP;
  }
  for (const lane of data.forecasts) {
    drawForecast(lane, top, now);
    top += FORECAST_HEIGHT + GAP;
  }
  const tick = shown > 12 ? 5 : 1;
  for (let second = Math.ceil(start / tick) * tick; xOf(second) < LEFT + width - 8; second += tick) {
    write(`${Math.floor(second / 60)}:${String(second % 60).padStart(2, "0")}`, xOf(second), top + 8, FAINT, "center", 12);
  }
  fill(INK, xOf(Math.min(time, duration)) - 1, 0, 2, top - GAP);
  if (hasStrip) drawStrip();
}

function resize() {
  const height = stripTop + (hasStrip ? STRIP_HEIGHT + 2 : 0);
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  width = Math.max(canvas.clientWidth - LEFT - RIGHT, 1);
  strip = null;
  draw();
}

function follow() {
  draw();
  if (!player.paused) requestAnimationFrame(follow);
}

canvas.addEventListener("click", (event) => {
  const share = (event.offsetX - LEFT) / width;
  if (share >= 0) player.currentTime = hasStrip && event.offsetY >= stripTop - 2 ? share * duration : start + share * shown;
});
player.addEventListener("play", follow);
player.addEventListener("seeking", draw);
addEventListener("resize", resize);
resize();
