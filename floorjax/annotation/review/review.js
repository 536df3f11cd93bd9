// The review page. Every text goes in through textContent or append, never as markup.

import {Player} from "./player.js";
import {drawTimeline} from "./timeline.js";

const LEAD_IN_MS = 4000, STEP_MS = 100;
const byId = id => document.getElementById(id);
const spaced = name =>
  name.replace("int_yield", "INT-yield").replace(/(self|non)_/, "$1-").replaceAll("_", " ");
const signed = ms => `${ms < 0 ? "−" : "+"}${Math.abs(ms / 1000).toFixed(2)}`;
const clock = ms => `${Math.floor(ms / 60000)}:${(ms % 60000 / 1000).toFixed(2).padStart(5, "0")}`;

let screen = {position: -1};
let choice;  // an option's ID, null for none, undefined until someone has picked
let pending = null;  // a label that waits for its choice
let cursor = null;
let busy = false;
let placeCursor = () => {};
const player = new Player(time => moveCursor(time ?? (screen.stretch ? cursor : null)), notify);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function notify(text) {
  byId("notice").textContent = text ?? "";
}

// Keys do nothing meanwhile, so that no item is labelled before it is shown.
async function call(path, body) {
  if (busy) return;
  busy = true;
  try {
    const post = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
    const response = await fetch(`api/${path}`, body === undefined ? {} : post);
    const reply = await response.json();
    if (response.ok) show(reply);
    notify(reply.error ?? reply.notice);
  } catch {
    notify("No answer from the server, so that may not be saved. Start it again, and open the address it prints.");
  } finally {
    busy = false;
    document.body.dataset.replies = Number(document.body.dataset.replies ?? 0) + 1;
  }
}

const submit = fields => call("decide", {desk: screen.desk, subject: screen.subject, seen: screen.seen, ...fields});

function show(next) {
  const moved = next.subject !== screen.subject;
  screen = next;
  choice = (screen.own ?? screen.suggestion)?.choice ?? undefined;
  pending = null;
  byId("progress").textContent =
    `${screen.desk} · ${screen.done.toLocaleString("en")} of ${screen.total.toLocaleString("en")} done`;
  byId("bar").value = screen.done / (screen.total || 1);
  byId("title").textContent = screen.title ?? (screen.done === screen.total ? "All done" : "End of the queue");
  byId("question").textContent = screen.question ?? "";
  byId("main").hidden = !screen.subject;
  byId("main").dataset.subject = screen.subject ?? "";
  showHelp();
  if (moved) {
    cursor = screen.stretch ? screen.time_ms : null;
    player.load(screen);
  }
  if (!screen.subject) return;
  byId("where").textContent = `${screen.recording} at ${clock(screen.time_ms)}`;
  showSuggestion();
  showFacts();
  showChoice();
  showTranscript();
}

function showHelp() {
  const marking = [["← →", "move (Shift: 1 s)"], ["Backspace", "remove the nearest mark"], ["Enter", "finish"]];
  const labelling = [
    ...screen.suggestion ? [["Enter", "accept"]] : [],
    ...screen.options?.length ? [["↑ ↓", `choose the ${screen.choice_name}`]] : [],
    ["←", "back"], ["→", "skip"],
  ];
  const keys = [...screen.stretch ? marking : labelling, ["U", "undo"]];
  byId("help").replaceChildren(...keys.map(([key, does]) => element("span", {}, element("kbd", {}, key), ` ${does}`)));
}

function showTranscript() {
  const [speaker, start, end] = screen.run ?? [];
  const rows = screen.lines.map(line => {
    const focus = line.speaker === speaker && line.start < end && line.end > start;
    const names = line.target && (line.target.join(", ").replace("<group>", "group") || "nobody");
    return element("tr", {className: `${line.speaker === screen.wearer ? "wearer" : ""} ${focus ? "focus" : ""}`},
      element("td", {}, signed(line.start - screen.time_ms)),
      element("td", {}, line.speaker, element("span", {className: "target"}, names ? ` → ${names}` : "")),
      element("td", {dir: "auto"}, line.text));
  });
  byId("transcript").replaceChildren(...rows);
  const nearest = rows[screen.lines.findLastIndex(line => line.start <= screen.time_ms)];
  byId("scroller").scrollTop = (nearest?.offsetTop ?? 0) - byId("scroller").clientHeight / 2;
}

function named(label) {
  const option = screen.options.find(each => each.id === label.choice);
  return spaced(label.subtype) + (option ? `, ${option.speaker} at ${signed(option.time_ms - screen.time_ms)} s` : "");
}

function showSuggestion() {
  const {suggestion, own, reviews = []} = screen;
  const parts = [];
  const remark = (who, what, why) =>
    element("p", {className: "pass"}, element("b", {}, `${who}: `), what, element("small", {}, why ?? ""));
  if (suggestion) {
    parts.push(
      element("h2", {}, `Suggestion (${suggestion.source})`),
      element("div", {className: `card ${suggestion.verdict}`}, element("strong", {}, named(suggestion)),
        element("small", {}, spaced(`${suggestion.verdict} · ${suggestion.type}`))),
      ...suggestion.passes.map((pass, index) => suggestion.passes.length > 1
        ? remark(["Primary", "Sceptical"][index], named(pass), pass.evidence)
        : element("p", {className: "pass"}, pass.evidence)));
  }
  parts.push(...reviews.map(review => remark(review.reviewer, named(review))));
  if (own) parts.push(remark("Your label", named(own)));
  if (screen.by_onset) parts.push(remark("Settled", "this run's onset is a confirmed backchannel"));
  byId("suggestion").replaceChildren(...parts);
}

function showFacts() {
  const lines = screen.facts ?? screen.marks.map(([at, name]) => `${signed(at - screen.time_ms)} s: ${spaced(name)}`);
  byId("facts").replaceChildren(element("h2", {}, screen.stretch ? "Your marks" : "Facts"),
    ...lines.map(line => element("p", {}, line)));
}

// Buttons take no focus, so that Enter and Space keep their meaning after a click.
function button(className, onclick, ...children) {
  const onmousedown = event => event.preventDefault();
  return element("button", {className, onclick, onmousedown, tabIndex: -1}, ...children);
}

function showChoice() {
  const options = screen.options?.length ? [...screen.options, {id: null, text: "None"}] : [];
  const given = screen.own ?? screen.suggestion;
  const shown = choice === undefined && given && given.verdict !== "exclude" ? null : choice;
  byId("options").replaceChildren(
    ...options.length ? [element("h2", {}, screen.choice_name === "release" ? "Release" : "Competitor's onset")] : [],
    ...options.map(option => button(option.id === shown ? "selected" : "", () => choose(option.id), option.text)));
  const current = pending ?? screen.own?.subtype ?? screen.suggestion?.subtype;
  const parts = [];
  let heading;
  for (const label of screen.labels) {
    const group = spaced(`${label.verdict[0].toUpperCase()}${label.verdict.slice(1)}: ${label.type}`);
    if (group !== heading) parts.push(element("h2", {}, heading = group));
    const brief = Number.isNaN(Number(label.key));
    const meaning = brief ? "" : element("small", {}, label.meaning);
    const words = element("span", {title: label.meaning}, spaced(label.subtype), meaning);
    const style = `${brief ? "reason" : ""} ${label.subtype === current ? "selected" : ""}`;
    parts.push(button(style, () => give(label), element("kbd", {}, label.key.toUpperCase()), words));
  }
  byId("labels").replaceChildren(...parts);
  placeCursor = drawTimeline(screen, choice, {choose, seek});
  placeCursor(cursor);
}

function choose(id) {
  choice = id;
  showChoice();
}

function stepChoice(step) {
  if (!screen.options.length) return;
  const ids = [...screen.options.map(option => option.id), null];
  choose(ids.at(choice === undefined ? Math.min(step, 0) : (ids.indexOf(choice) + step) % ids.length));
}

function moveCursor(time) {
  cursor = time === null ? null : Math.round(Math.min(Math.max(time, screen.window[0]), screen.window[1]));
  placeCursor(cursor);
}

function seek(time) {
  moveCursor(time);
  player.seek(cursor);
}

function togglePlay() {
  if (player.playing) player.pause();
  else player.play(cursor ?? Math.max(screen.window[0], screen.time_ms - LEAD_IN_MS));
}

function give(label) {
  if (screen.stretch) {
    submit({marks: [...screen.marks, [cursor, label.subtype]]});
  } else if (label.takes_choice && screen.options.length && choice === undefined) {
    pending = label.subtype;
    choose(screen.options[0].id);
    notify(`Choose the ${screen.choice_name} with ↑ and ↓, then press Enter.`);
  } else {
    submit({subtype: label.subtype, choice: choice ?? null});
  }
}

function accept() {
  const subtype = pending ?? screen.own?.subtype ?? screen.suggestion?.subtype;
  if (subtype) submit({subtype, choice: choice ?? null});
  else notify("There is no suggestion to accept. Press a label's key.");
}

function removeMark() {
  const nearest = screen.marks.toSorted(([one], [other]) => Math.abs(one - cursor) - Math.abs(other - cursor))[0];
  if (nearest) submit({marks: screen.marks.filter(mark => mark !== nearest)});
}

function actionFor(event) {
  const step = STEP_MS * (event.shiftKey ? 10 : 1);
  const always = {
    u: () => call("undo", screen.desk),
    arrowleft: () => call(`at/${screen.position - 1}`),
    arrowright: () => call(`after/${screen.position}`),
  };
  const marking = {
    arrowleft: () => seek(cursor - step),
    arrowright: () => seek(cursor + step),
    backspace: removeMark,
    enter: () => submit({marks: screen.marks, finished: true}),
  };
  const labelling = {
    arrowup: () => stepChoice(-1),
    arrowdown: () => stepChoice(1),
    enter: accept,
    escape: () => show(screen),
  };
  const labels = Object.fromEntries((screen.labels ?? []).map(label => [label.key, () => give(label)]));
  const onSubject = screen.subject ? {" ": togglePlay, ...labels, ...screen.stretch ? marking : labelling} : {};
  return {...always, ...onSubject}[event.key.toLowerCase()];
}

document.addEventListener("keydown", event => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down may move, but must not decide a run of items.
  if (!busy && (!event.repeat || event.key.startsWith("Arrow"))) action();
});
window.addEventListener("resize", () => screen.subject && showChoice());
Object.assign(byId("play"), {onclick: togglePlay, onmousedown: event => event.preventDefault()});
call("after/-1");
