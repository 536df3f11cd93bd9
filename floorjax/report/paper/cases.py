"""The cases of the qualitative strip. No score decides which event of a kind is shown."""

from collections.abc import Mapping, Sequence

import numpy as np

from floorjax.evaluation.comparison import Comparison
from floorjax.evaluation.operating import HEADLINE, RECALLS, matched_thresholds
from floorjax.protocol.events import FAMILIES
from floorjax.report.paper.figures import SHOWN_SECONDS
from floorjax.report.paper.source import Case, Strip, defined
from floorjax.report.paper.style import CASES_IN_A_STRIP
from floorjax.timeline import intervals
from floorjax.timeline.clock import HORIZONS, ROW_MS
from floorjax.timeline.recording import View

CAPTION = "Cases drawn at random by kind. Curves: scores by horizon, from the cutoff. Open marks: thresholds."
_WORDS = 9


def case_of(
    view: View,
    title: str,
    family: str,
    source_row: int,
    scores: Mapping[str, np.ndarray],
    thresholds: Mapping[str, float],
) -> Case:
    """An event with the speech around it, and the last words that others began before its cutoff."""
    recording, cutoff = view.recording, (source_row + 1) * ROW_MS
    span = next(span for span in recording.spans if span[0] < cutoff <= span[1])
    start, end = np.clip(cutoff + 1000 * np.array(SHOWN_SECONDS), *span).astype(int)
    speech = [intervals.clip(recording.speech[person], start, end) for person in (view.wearer, *view.others)]
    near = (x for x in recording.utterances if x.speaker != view.wearer and x.start < cutoff + ROW_MS and x.end > start)
    words = " ".join(spoken.text for spoken in near).split()
    return Case(
        title=title,
        where=f"{view.name} at {cutoff / 1000:.1f} s",
        words=" ".join(["…", *words[-_WORDS:]] if len(words) > _WORDS else words),
        family=family,
        speech=[((own - cutoff) / 1000).tolist() for person, own in enumerate(speech) if len(own) or not person],
        scores={model: own.tolist() for model, own in scores.items()},
        thresholds={model: defined(threshold) for model, threshold in thresholds.items()},
    )


def strip_of(cases: Mapping[str, Case], models: Sequence[str]) -> Strip | None:
    """Shows the first three of these cases, unless the user chooses."""
    shown = list(cases)[:CASES_IN_A_STRIP]
    return Strip(caption=CAPTION, cases=dict(cases), shown=shown, models=models) if cases else None


def boundary_strip(comparison: Comparison, names: Sequence[str], shown: Sequence[str]) -> Strip | None:
    """From the protocol's events, with each model's first seed at its matched threshold."""
    truth, cases = comparison.truth, {}
    scored = {family: {name: comparison.events(name, family)[0] for name in names} for family in FAMILIES}
    thresholds = {
        family: {name: float(matched_thresholds(own, RECALLS[HEADLINE])[0]) for name, own in by_model.items()}
        for family, by_model in scored.items()
    }
    events = {family: by_model[names[0]].events for family, by_model in scored.items()}
    responses, addressee = events["response"], events["response"]["addressee"]
    handovers = (responses["outcome"] == "handover") & ((addressee == "third_party") | (not truth.has_addressees))
    fires = [scored["response"][name].scores[:, -1] >= thresholds["response"][name] for name in shown]
    kinds = {
        "response": (
            "Response",
            "response",
            responses["changed"] & ((addressee == "wearer") | (not truth.has_addressees)),
        ),
        "handover": ("Handover between others", "response", handovers),
        "failure": ("Shared false entry", "response", ~responses["changed"] & np.all(fires, axis=0)),
        "yield": ("Yield", "yield", events["yield"]["changed"]),
    }
    for kind, (title, family, fitting) in kinds.items():
        order = np.random.default_rng(comparison.bootstrap.seed).permutation(len(fitting))
        for index in order[(fitting & (events[family]["window"] == HORIZONS))[order]][:1]:
            event, scores = events[family][index], {name: own.scores[index] for name, own in scored[family].items()}
            view = truth.view(event["view"])
            cases[kind] = case_of(view, title, family, int(event["source_row"]), scores, thresholds[family])
    return strip_of(cases, shown)
