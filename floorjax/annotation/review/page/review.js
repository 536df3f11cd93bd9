// The review page's state, and what its controls do. Each control is both a key and a button.

import {request} from "./api.js";
import {byId} from "./dom.js";
import {Draft} from "./draft.js";
import {showEnding, showFooter, showHeader, showSubject, showTranscript, signed} from "./panels.js";
import {Player} from "./player.js";
import {drawTimeline} from "./timeline.js";

const LEAD_IN_MS = 4000, STEP_MS = 100, POLL_MS = 2000;
const SEE_ITEM_MS = 400, SEE_STRETCH_MS = 1000;  // the least that a screen is up before it can be decided
const PEOPLE_KEYS = ["x", "y", "z"];

let screen = {}, draft, controls = {};
let shownAt = 0;
let cursor = null;
let placeCursor = () => {};
let busy = false;
let poll = null;
const player = new Player({
  onTime: moveCursor,
  onEnd: () => moveCursor(restingCursor()),
  onError: text => { byId("no-media").textContent = text; },
});

function warn(text) {
  byId("problem").textContent = text ?? "";
}

// Controls do nothing meanwhile, so that no item is labelled before it is shown.
async function call(path, body) {
  if (busy) return;
  busy = true;
  poll = null;
  const reply = await request(path, body, () => warn("Waiting for the server…"));
  busy = false;
  byId("notice").textContent = reply.notice ?? "";
  warn(reply.error ?? reply.problem);
  // After an error the page stays as it is, so that the same key asks for the same thing again.
  if (!reply.error) show(reply);
  document.body.dataset.replies = Number(document.body.dataset.replies ?? 0) + 1;
}

// Looks for new work while the queue is at its end. Anything that the reviewer does cancels it.
function watchForWork() {
  const mine = poll = setTimeout(async () => {
    const reply = poll === mine && await request("after/-1");
    if (poll !== mine) return;
    if (reply.error) warn("The server is not answering. Reload the page once it runs.");
    else if (JSON.stringify(reply) === JSON.stringify(screen)) watchForWork();
    else show(reply);
  }, POLL_MS);
}

function show(next) {
  const moved = next.subject !== screen.subject;
  screen = next;
  if (moved || screen.problem) shownAt = performance.now();
  byId("main").hidden = !screen.subject;
  byId("ending").hidden = Boolean(screen.subject);
  byId("main").dataset.subject = screen.subject ?? "";
  if (moved) {
    cursor = restingCursor();
    byId("no-media").textContent = screen.no_media ?? "";
    byId("evidence").scrollTop = 0;
    player.load(screen);
  }
  showHeader(screen);
  render(Draft.initial(screen));
  if (!screen.subject) watchForWork();
  else if (moved) showTranscript(screen);
}

function render(next) {
  draft = next;
  const own = !screen.subject ? endingControls() : screen.stretch ? stretchControls() : itemControls();
  controls = {people: [], options: [], ...commonControls(), ...own};
  showFooter(screen, controls);
  if (!screen.subject) return showEnding(screen, controls);
  showSubject(screen, draft, controls);
  placeCursor = drawTimeline(screen, draft.choice, {choose, seek});
  placeCursor(cursor);
}

// Wraps an action, so that a second press or a key typed ahead cannot decide a screen that has only just come up.
function onceSeen(action, wait = SEE_ITEM_MS) {
  return () => {
    if (busy) return;
    if (performance.now() - shownAt < wait) warn("A press that came too soon for this screen was ignored.");
    else action();
  };
}

function submit(fields) {
  call("decide", {session: screen.session, subject: screen.subject, seen: screen.seen, ...fields});
}

function commonControls() {
  const {position, history, session} = screen;
  const [back, skip] = screen.stretch ? ["b", "k"] : ["ArrowLeft", "ArrowRight"];
  const entries = history.map(entry => ({...entry, run: () => call(`at/${entry.position}`)}));
  const older = entries[(history.findIndex(entry => entry.position === position) + 1) % history.length];
  return {
    history: entries,
    older: {key: "h", text: "History", disabled: !older, run: older?.run},
    navigation: [
      {key: back, text: "Back", repeats: true, disabled: !screen.total, run: () => call(`before/${position}`)},
      {key: skip, text: "Skip", repeats: true, disabled: !screen.subject, run: () => call(`after/${position}`)},
      {key: "u", text: "Undo", disabled: !history.length, run: () => call("undo", {session, decision: history[0].id})},
      ...draft.isInitial ? [] : [{key: "Escape", text: "Reset", run: () => edit(Draft.initial(screen))}],
    ],
    playback: !screen.subject || screen.no_media ? [] : [
      {key: " ", text: "Play or pause", run: togglePlay},
      {key: "r", text: "Play from the start", run: () => player.play(screen.window[0])},
    ],
  };
}

function endingControls() {
  const take = ({mode, position}) => mode ? call("switch", {session: screen.session, mode}) : call(`at/${position}`);
  return {steps: screen.steps.map((step, index) => ({...step, key: `${index + 1}`, run: onceSeen(() => take(step))}))};
}

function itemControls() {
  const saving = next => onceSeen(() => save(next));
  const people = screen.mode === "disputes" ? screen.reviews : [];
  const step = (key, direction) => ({key, repeats: true, run: () => choose(draft.nextChoice(direction))});
  return {
    save: {key: "Enter", text: draft.missing ?? `Save: ${draft.text}`, isReady: !draft.missing, run: saving(draft)},
    labels: screen.labels.map(label => ({...label, text: label.name, run: saving(draft.withLabel(label))})),
    people: people.map((each, index) => ({...each, key: PEOPLE_KEYS[index], run: saving(Draft.of(screen, each))})),
    options: screen.options.map(option => ({...option, run: () => choose(option.id)})),
    optionSteps: screen.options.length ? [step("ArrowUp", -1), step("ArrowDown", 1)] : [],
  };
}

function edit(next) {
  byId("notice").textContent = "";
  warn(null);
  render(next);
}

function choose(id) {
  edit(draft.withChoice(id));
  byId("options").querySelector(".selected").scrollIntoView({block: "nearest"});
}

function save(next) {
  if (!next.missing) submit(next.fields);
  edit(next);
  if (next.missing) warn(`Not saved yet. ${next.missing}${next.label ? ", then save" : ""}.`);
}

function stretchControls() {
  const {marks, labels} = screen;
  const nameOf = subtype => labels.find(label => label.subtype === subtype).name;
  const add = label => onceSeen(() => submit({marks: [...marks, [cursor, label.subtype]]}));
  const remove = mark => submit({marks: marks.filter(other => other !== mark)});
  const distance = ([time]) => Math.abs(time - cursor);
  const removeNearest = () => remove(marks.toSorted((one, other) => distance(one) - distance(other))[0]);
  const step = (key, direction) => ({
    key, text: "0.1 s", repeats: true, run: event => seek(cursor + direction * STEP_MS * (event.shiftKey ? 10 : 1)),
  });
  return {
    save: {
      key: "Enter",
      text: `Finish with ${marks.length} ${marks.length === 1 ? "mark" : "marks"}`,
      isReady: true,
      run: onceSeen(() => submit({marks, finished: true}), SEE_STRETCH_MS),
    },
    labels: labels.map(label => ({...label, text: label.name, run: add(label)})),
    marks: marks.map(mark => ({
      text: `${signed(mark[0] - screen.time_ms)} s: ${nameOf(mark[1])}`, run: () => remove(mark),
    })),
    cursor: [
      step("ArrowLeft", -1),
      step("ArrowRight", 1),
      {key: "Backspace", text: "Remove the nearest mark", disabled: !marks.length, run: removeNearest},
    ],
  };
}

// Where the cursor is before the clip has played, and after. An item has none.
function restingCursor() {
  return screen.stretch ? screen.time_ms : null;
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
  const start = restingCursor() ?? Math.max(screen.window[0], screen.time_ms - LEAD_IN_MS);
  if (player.playing) player.pause();
  else player.play(cursor === null || cursor >= screen.window[1] ? start : cursor);
}

document.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const control = Object.values(controls).flat().find(each => each.key?.toLowerCase() === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  // A key that is held down may move, but must not decide a run of items.
  if (!busy && !control.disabled && (!event.repeat || control.repeats)) control.run(event);
});
window.addEventListener("resize", () => screen.subject && render(draft));
call("after/-1");
