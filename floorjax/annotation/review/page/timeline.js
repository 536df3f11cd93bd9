// Who speaks when, drawn as one lane a participant.

import {byId} from "./dom.js";

const RIGHT = 14, TOP = 13, LANE = 25, BAR = 20, BASELINE = 14, AXIS = 16, NAME_GAP = 10;
const MAX_NAME_SHARE = 0.35;  // of the width
const svg = byId("timeline");

function shape(parent, tag, attributes, text) {
  const made = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text ?? "";
  return parent.appendChild(made);
}

// Lines that touch are drawn as one bar. Words are kept only from lines that start in view.
function runsOf(lines, first) {
  const runs = [], latest = new Map();
  for (const line of lines) {
    const run = latest.get(line.speaker), text = line.start < first ? "…" : line.text;
    if (run && line.start <= run.end) {
      Object.assign(run, {end: Math.max(run.end, line.end), text: `${run.text} ${text}`});
    } else {
      runs.push({...line, text});
      latest.set(line.speaker, runs.at(-1));
    }
  }
  return runs;
}

// Writes the lanes' names, and returns how wide they are. Only a name that would crowd out the lanes is cut.
function drawNames(screen, y, room) {
  const role = speaker => speaker === screen.wearer ? " (wearer)" : "";
  const names = screen.lanes.map(speaker => {
    const place = {x: 0, y: y(speaker) + BASELINE, class: speaker === screen.wearer ? "lane wearer" : "lane"};
    return shape(svg, "text", place, speaker + role(speaker));
  });
  const widths = names.map(name => name.getComputedTextLength());  // all at once, which takes one layout
  for (const [index, speaker] of screen.lanes.entries()) {
    if (widths[index] <= room) continue;
    const letters = Math.floor(names[index].textContent.length * room / widths[index]) - role(speaker).length - 1;
    names[index].textContent = `${speaker.slice(0, Math.max(1, letters))}…${role(speaker)}`;
    shape(names[index], "title", {}, speaker);
  }
  return Math.min(Math.max(...widths), room);
}

// Returns a function that puts the cursor at a time, or hides it.
export function drawTimeline(screen, choice, {choose, seek}) {
  const [first, last] = screen.window, bottom = TOP + screen.lanes.length * LANE;
  const y = speaker => TOP + screen.lanes.indexOf(speaker) * LANE + (LANE - BAR) / 2;
  const fullWidth = svg.clientWidth;
  svg.replaceChildren();
  svg.setAttribute("height", bottom + AXIS);
  const left = drawNames(screen, y, fullWidth * MAX_NAME_SHARE) + NAME_GAP, width = fullWidth - left - RIGHT;
  const x = time => left + (Math.min(Math.max(time, first), last) - first) / (last - first) * width;
  const rule = (time, style) => shape(svg, "line", {x1: x(time), x2: x(time), y1: TOP - 3, y2: bottom, class: style});
  svg.onclick = ({clientX}) => seek(first + (clientX - svg.getBoundingClientRect().x - left) / width * (last - first));

  for (const speaker of screen.lanes) shape(svg, "rect", {x: left, y: y(speaker), width, height: BAR, class: "track"});
  const step = last - first > 16000 ? 2000 : 1000;
  const firstTick = Math.ceil((first - screen.time_ms) / step) * step;
  for (let offset = firstTick; screen.time_ms + offset <= last; offset += step) {
    rule(screen.time_ms + offset, "grid");
    const place = {x: x(screen.time_ms + offset), y: bottom + 12, "text-anchor": "middle"};
    shape(svg, "text", place, offset ? `${offset > 0 ? "+" : "−"}${Math.abs(offset) / 1000}` : "0 s");
  }
  for (const line of runsOf(screen.lines, first)) {
    const box = {x: x(line.start), y: y(line.speaker), width: Math.max(1, x(line.end) - x(line.start)), height: BAR};
    shape(svg, "rect", {...box, class: line.speaker === screen.wearer ? "wearer" : "", rx: 2});
    const room = Math.floor((box.width - 6) / 6), cut = line.text.length > room;
    const words = cut ? (room > 3 ? `${line.text.slice(0, room - 2)}…` : "") : line.text;
    shape(shape(svg, "svg", box), "text", {x: 4, y: BASELINE, class: "said"}, words);
  }
  if (screen.stretch) {
    for (const [start, end] of [[first, screen.stretch[0]], [screen.stretch[1], last]]) {
      shape(svg, "rect", {x: x(start), y: TOP, width: x(end) - x(start), height: bottom - TOP, class: "outside"});
    }
    for (const [time, name] of screen.marks) {
      rule(time, "mark");
      const key = screen.labels.find(label => label.subtype === name).key;
      shape(svg, "text", {x: x(time), y: 9, "text-anchor": "middle", class: "marked"}, key);
    }
  } else {
    rule(screen.time_ms, "anchor");
    for (const option of screen.options.filter(each => screen.lanes.includes(each.speaker))) {
      const style = option.id === choice ? "option selected" : "option";
      const dot = shape(svg, "circle", {cx: x(option.time_ms), cy: y(option.speaker), r: 5.5, class: style});
      dot.onclick = event => { event.stopPropagation(); choose(option.id); };
    }
  }
  const cursor = rule(first, "cursor");
  return time => {
    cursor.setAttribute("visibility", time === null ? "hidden" : "visible");
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, x(time ?? first));
  };
}
