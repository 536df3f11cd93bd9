// Fills the page's panels from a screen and its controls. Nothing here changes any state.

import {button, byId, element, keyCap} from "./dom.js";

const heading = (...parts) => element("h2", {}, ...parts);
const paragraph = (className, ...parts) => element("p", {className}, ...parts);
const aside = text => element("small", {}, text);
const count = number => Math.round(number).toLocaleString("en");
const fill = (id, ...children) => byId(id).replaceChildren(...children);

export const signed = ms => `${ms < 0 ? "−" : "+"}${Math.abs(ms / 1000).toFixed(2)}`;

function duration(seconds) {
  const minutes = Math.ceil(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${count(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

export function showHeader(screen) {
  const {pace, done, total} = screen;
  fill("title", screen.title);
  fill("question", screen.question ?? "");
  const byWhom = screen.done_by ? ` (${screen.done_by})` : "";
  fill("progress", `${screen.session} · ${count(done)} of ${count(total)} done${byWhom}`);
  byId("progress").title = screen.counted;
  const left = pace && done < total ? ` · ${duration(pace.seconds_left)} left at your rate` : "";
  fill("pace", pace ? `${count(pace.per_hour)} an hour${left}` : "");
  byId("bar").value = done / (total || 1);
}

export function showFooter(screen, controls) {
  const entries = controls.history.map(entry => {
    const className = entry.position === screen.position ? "selected" : "";
    const caveat = entry.caveat ? [element("em", {}, `${entry.caveat}: `)] : [];
    return button({...entry, text: ""}, {className, title: entry.text}, ...caveat, entry.text);
  });
  fill("history", button(controls.older), ...entries);
  fill("navigation", ...controls.navigation.map(control => button(control)));
  fill("save", ...controls.save ? [button(controls.save, {className: controls.save.isReady ? "ready" : ""})] : []);
}

export function showEnding(screen, controls) {
  fill("ending",
    paragraph("", screen.summary),
    ...controls.steps.map(step => button(step)),
    aside("This page moves on by itself when there is new work. In a terminal, Ctrl+C stops the server. Then:"),
    ...screen.commands.map(([purpose, command]) => paragraph("", aside(purpose), element("code", {}, command))));
}

export function showTranscript(screen) {
  const [speaker, start, end] = screen.run ?? [];
  const rows = screen.lines.map(line => {
    const focus = line.speaker === speaker && line.start < end && line.end > start;
    const names = line.target && (line.target.join(", ").replace("<group>", "group") || "nobody");
    return element("tr", {className: `${line.speaker === screen.wearer ? "wearer" : ""} ${focus ? "focus" : ""}`},
      element("td", {}, signed(line.start - screen.time_ms)),
      element("td", {}, line.speaker, element("span", {className: "target"}, names ? ` → ${names}` : "")),
      element("td", {dir: "auto"}, line.text));
  });
  fill("transcript", ...rows);
  const nearest = rows[screen.lines.findLastIndex(line => line.start <= screen.time_ms)];
  byId("scroller").scrollTop = (nearest?.offsetTop ?? 0) - byId("scroller").clientHeight / 2;
}

export function showSubject(screen, draft, controls) {
  fill("where", screen.where);
  fill("playback", ...controls.playback.map(control => button(control)));
  fill("remarks", ...screen.remarks.map(remark => paragraph("remark", remark)));
  fill("people", ...people(screen, controls.people));
  fill("suggestion", ...screen.suggestion ? suggestion(screen) : []);
  fill("options", ...controls.options.length ? options(screen, draft, controls.options) : []);
  fill("facts", ...screen.stretch ? marks(screen, controls) : facts(screen));
  fill("labels", ...labels(draft, controls.labels));
}

// In a dispute the people's labels lead, and each can be taken as the ruling.
function people(screen, controls) {
  const author = review => `${review.reviewer}${review.is_ruling ? "'s ruling" : ""}`;
  const said = (who, label) => paragraph("given", element("b", {}, `${who}: `), label.text);
  if (controls.length) {
    return controls.map(control => button({...control, text: ""}, {className: "card"},
      `${author(control)}: `, element("strong", {}, control.text)));
  }
  const others = (screen.reviews ?? []).filter(review => review.is_ruling || review.reviewer !== screen.reviewer);
  return [...screen.own ? [said("Your label", screen.own)] : [], ...others.map(each => said(author(each), each))];
}

function suggestion({suggestion: {text, source, verdict, passes}, mode}) {
  if (mode === "disputes") return [aside(`The suggestion (${source}) was: ${text}`)];
  const evidence = (pass, index) => passes.length > 1
    ? paragraph("", element("b", {}, `${["Primary", "Sceptical"][index]}: `), pass.text, aside(pass.evidence))
    : paragraph("", pass.evidence);
  const card = paragraph(`card ${verdict}`, element("strong", {}, text), aside(`Suggestion (${source})`));
  return [card, ...passes.map(evidence)];
}

function options(screen, draft, controls) {
  return [
    heading(screen.choice_name === "release" ? "Release " : "Competitor's onset ", keyCap("↑"), " ", keyCap("↓")),
    ...controls.map(option => button(option, {className: option.id === draft.choice ? "selected" : ""})),
  ];
}

function facts(screen) {
  return [heading("Facts"), ...screen.facts.map(fact => paragraph("", fact))];
}

function marks(screen, controls) {
  return [
    heading("Cursor: click the timeline, or step (1 s with Shift)"),
    element("div", {className: "row"}, ...controls.cursor.map(control => button(control))),
    heading(`Your marks${screen.finished ? " (finished)" : ""}`),
    ...controls.marks.map(mark => button(mark, {className: "mark"}, aside("remove"))),
  ];
}

// Labels with a number key are shown with their meaning. The reasons to exclude, on letters, speak for themselves.
function labels(draft, controls) {
  return controls.flatMap((label, index) => {
    const isReason = Number.isNaN(Number(label.key));
    const className = `${isReason ? "reason" : ""} ${label.subtype === draft.label?.subtype ? "selected" : ""}`;
    const made = button(label, {className, title: label.meaning}, isReason ? "" : aside(label.meaning));
    return label.group === controls[index - 1]?.group ? [made] : [heading(label.group), made];
  });
}
