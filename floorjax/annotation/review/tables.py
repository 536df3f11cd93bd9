"""The workload and audit tables."""

import collections
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from floorjax.annotation import frozen
from floorjax.annotation.decisions import BLIND, DISPUTES, REVIEW, STRETCHES, Log
from floorjax.annotation.items import KINDS
from floorjax.annotation.outcomes import CONFIRMED, DISPUTED, Outcome, consensus_on, outcomes, set_aside
from floorjax.annotation.prelabel.backchannels import backchannel_counts
from floorjax.annotation.review.agreement import MIN_PAIRS_FOR_INTERVAL, Pair, double_labels, kappa
from floorjax.annotation.review.stretches import candidate_recall
from floorjax.annotation.store import Selection, Store
from floorjax.annotation.vocabulary import EVENT, EXCLUDE, GROUPS, HARD_NEGATIVE, Label, vocabulary
from floorjax.base.errors import listed
from floorjax.base.locks import lock_output_dir
from floorjax.base.tables import Cell, Number, Table
from floorjax.evaluation.caveats import SIMULATED
from floorjax.report.document import write_report
from floorjax.stats.ratios import ratio
from floorjax.store.prepared import PreparedDataset


class _Case(NamedTuple):
    """The properties of an item that the tables count by, so that memory does not grow with the items."""

    kind: str
    source: str | None
    suggested: Label | None
    passes_agree: bool | None
    status: str
    confirmed: Label | None
    review: str | None  # what the reviewer did


Cases = collections.Counter[_Case]


def write_audit(
    store: Store, selection: Selection, data: PreparedDataset | None, out: Path
) -> tuple[list[Table], list[str]]:
    """Writes the annotation report, and returns its tables and caveats. Run again, it updates the same folder."""
    log, onsets, recordings = Log(store), store.select(selection), store.recordings(selection.split)
    job = {"kind": "an annotation report", "store": str(store.folder.resolve()), "selection": str(selection)}
    with lock_output_dir(out, job):
        cases = collections.Counter(_case(log, outcome) for outcome in outcomes(log, list(onsets), "counting"))
        tables = [
            _workload(cases),
            _shares("outcomes", "Outcomes", cases, "verdict", (EVENT, HARD_NEGATIVE, EXCLUDE)),
            _shares("exclusions", "Exclusions by group", cases, "type", GROUPS),
            _shares("subtypes", "Subtypes and reasons", cases, "subtype", list(vocabulary()["labels"])),
            _passes(cases),
            _reviews(cases),
            _reviewers(log, onsets, recordings),
            _rulings(log, onsets),
            _double_labelling(log, onsets),
            _candidate_recall(log, recordings),
            _calls(store),
            _backchannels(store, data, recordings),
        ]
        digest = frozen.read_protocol(store).get("digest")
        caveats = [SIMULATED] if store.get("corpus") == "simulated" else []
        caveats += [
            *_scope(store, selection, len(onsets)),
            "Suggestions come from a model or from rules. Only the counts marked human-confirmed are people's labels.",
            f"Annotation protocol {digest}." if digest else "The annotation protocol is not frozen.",
        ]
        if changed := frozen.changed_models(store):
            caveats.append(f"The served model changed after the freeze: some pre-labels are from {listed(changed)}.")
        write_report(out, f"Annotation of {len(recordings)} {store.get('corpus')} recordings", caveats, tables)
    return tables, caveats


def _scope(store: Store, selection: Selection, selected: int) -> list[str]:
    """A caveat that says which items are counted, unless all are."""
    if not selection.flags:
        return []
    ((total,),) = store.query("SELECT count(*) FROM items")
    return [
        f"Counts only some items: {selected:,} of the store's {total:,}, chosen by {' '.join(selection.flags)}. "
        "Stretches and the corpus's backchannel labels follow --split alone, and model calls are the whole store's."
    ]


def _case(log: Log, outcome: Outcome) -> _Case:
    item, suggestion, consensus = outcome
    review = None
    if consensus.label:
        shown = consensus.decisions[0].body["suggested"]
        review = "no suggestion shown" if not shown else "relabelled"
        if consensus.by_onset:
            review = "settled by the onset" + (", over a label" if set_aside(log, item.id) else "")
        elif shown and shown["subtype"] == consensus.label.subtype:
            review = "accepted" if shown["choice"] == consensus.label.choice else "another choice"
    confirmed = consensus.label and Label(consensus.label.subtype)
    return _Case(
        kind=item.kind,
        source=suggestion.source if suggestion else None,
        suggested=Label(suggestion.label.subtype) if suggestion else None,
        passes_agree=suggestion.agreed if suggestion else None,
        status=consensus.status,
        confirmed=confirmed,
        review=review,
    )


def _by_kind(cases: Cases) -> dict[str, Cases]:
    parts = {kind: collections.Counter({case: n for case, n in cases.items() if case.kind == kind}) for kind in KINDS}
    return {**{kind: own for kind, own in parts.items() if own}, "all": cases}


def _count_by(cases: Cases, key: Callable[[_Case], object]) -> collections.Counter:
    counts: collections.Counter = collections.Counter()
    for case, count in cases.items():
        counts[key(case)] += count
    return counts


def _with_share(count: int, total: int) -> list[Cell]:
    return [count, Number(ratio(count, total))]


def _workload(cases: Cases) -> Table:
    rows: list[list[Cell]] = []
    for kind, own in _by_kind(cases).items():
        total, status = own.total(), _count_by(own, lambda case: case.status)
        prelabelled = _with_share(total - _count_by(own, lambda case: case.source)[None], total)
        left = total - status[CONFIRMED] - status[DISPUTED]
        rows.append([kind, total, *prelabelled, *_with_share(status[CONFIRMED], total), status[DISPUTED], left])
    columns = ["kind", "items", "pre-labelled", "pre-labelled %", "human-confirmed", "confirmed %", "disputed", "to do"]
    return Table("workload", "Workload", columns, rows)


def _shares(name: str, title: str, cases: Cases, field: str, values: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for kind, own in _by_kind(cases).items():
        suggested = _count_by(own, lambda case: case.suggested and getattr(case.suggested, field))
        confirmed = _count_by(own, lambda case: case.confirmed and getattr(case.confirmed, field))
        totals = [sum(counts[value] for value in values) for counts in (suggested, confirmed)]
        rows += [
            [kind, value, *_with_share(suggested[value], totals[0]), *_with_share(confirmed[value], totals[1])]
            for value in values
            if suggested[value] or confirmed[value]
        ]
    columns = ["kind", field, "suggested", "suggested %", "human-confirmed", "confirmed %"]
    return Table(name, title, columns, rows, "Shares are of the kind's rows in this table.")


def _passes(cases: Cases) -> Table:
    counts = _count_by(cases, lambda case: (case.source, case.kind, case.passes_agree))
    rows: list[list[Cell]] = []
    for source in sorted({case.source for case in cases if case.source}):
        for kind in (*KINDS, "all"):
            kinds = KINDS if kind == "all" else [kind]
            one, agree, differ = (sum(counts[source, each, flag] for each in kinds) for flag in (None, True, False))
            if one + agree + differ:
                rows.append([source, kind, one, agree + differ, *_with_share(agree, agree + differ)])
    columns = ["source", "kind", "with one pass", "with two", "passes agree", "agree %"]
    return Table("passes", "Two-pass agreement", columns, rows, "On verdict, type and subtype.")


def _reviews(cases: Cases) -> Table:
    rows: list[list[Cell]] = []
    for kind, own in _by_kind(cases).items():
        counts = _count_by(own, lambda case: case.review)
        del counts[None]
        rows += [[kind, review, *_with_share(counts[review], counts.total())] for review in sorted(counts)]
    caption = "Against the suggestion that was on screen at the time."
    return Table("reviews", "Human-confirmed items", ["kind", "what became of it", "items", "%"], rows, caption)


def _reviewers(log: Log, onsets: Mapping[str, str | None], recordings: Sequence[str]) -> Table:
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    wanted = set(recordings)
    for subject in log.by_subject:
        marked = log.latest(subject, STRETCHES).values()
        counts.update(
            (each.reviewer, STRETCHES) for each in marked if each.body["finished"] and each.recording in wanted
        )
        for mode in (REVIEW, DISPUTES, BLIND) if subject in onsets else ():
            counts.update((reviewer, mode) for reviewer in log.latest(subject, mode))
    rows: list[list[Cell]] = [
        [reviewer, *(counts[reviewer, mode] for mode in (REVIEW, DISPUTES, BLIND, STRETCHES))]
        for reviewer in sorted({reviewer for reviewer, _ in counts})
    ]
    columns = ["reviewer", "items reviewed", "rulings", "blind labels", "stretches"]
    caption = "Everyone's reviews and rulings count towards the confirmed labels. Blind work confirms nothing."
    return Table("reviewers", "Who decided", columns, rows, caption)


def _rulings(log: Log, onsets: Mapping[str, str | None]) -> Table:
    counts: collections.Counter[tuple[str, str, str]] = collections.Counter()
    for item in log.by_subject.keys() & onsets.keys():
        if ruler := consensus_on(log, item, onsets[item]).settled_by:
            role = "a disputant" if ruler in log.latest(item, REVIEW) else "a third person"
            counts[ruler, role, ", ".join(sorted(log.latest(item, DISPUTES).keys() - {ruler}))] += 1
    rows: list[list[Cell]] = [[*key, count] for key, count in sorted(counts.items())]
    return Table("rulings", "Settled disputes", ["settled by", "who was", "after a ruling by", "items"], rows)


def _double_labelling(log: Log, onsets: Mapping[str, str | None]) -> Table:
    by_raters, unpaired = double_labels(log, onsets)
    rows: list[list[Cell]] = []
    for (one, other, both_blind), pairs in by_raters.items():
        for kind in (*KINDS, "all"):
            if own := [pair for pair in pairs if kind in (pair.kind, "all")]:
                rows += [[f"{one}, {other}", "both" if both_blind else "one", kind, *row] for row in _agreement(own)]
    columns = ["reviewers", "blind", "kind", "level", "items", "agreement %", "kappa"]
    caption = (
        "Cohen's kappa, with chance computed within each kind, and a 95% bootstrap interval over items where there "
        f"are at least {MIN_PAIRS_FOR_INTERVAL} and kappa varies. Where one was blind, the other saw the suggestion. "
        f"Blind labels on items that nobody else has labelled: {unpaired:,}."
    )
    return Table("double_labelling", "Double labelling", columns, rows, caption)


def _agreement(pairs: Sequence[Pair]) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for level in ("verdict", "subtype"):
        ratings = [(kind, getattr(first, level), getattr(second, level)) for kind, first, second in pairs]
        value, interval = kappa(ratings)
        share = Number(ratio(sum(first == second for _, first, second in ratings), len(pairs)))
        rows.append([level, len(pairs), share, Number(value, interval=interval, scale=1, digits=2)])
    # Choices have no categories in common between items, so no chance level.
    share = Number(ratio(sum(pair.first == pair.second for pair in pairs), len(pairs)))
    return [*rows, ["and choice", len(pairs), share, None]]


def _candidate_recall(log: Log, recordings: Sequence[str]) -> Table:
    stretches, counts = candidate_recall(log, recordings)
    rows = [[family, marked, *_with_share(found, marked)] for family, (marked, found) in counts.items()]
    caption = (
        f"Events marked on {stretches} finished random stretches that have a candidate of their own within "
        f"{log.store.settings.mark_tolerance_ms} ms. Two people's marks that are so near each other are one event."
    )
    return Table("candidate_recall", "Candidate recall", ["family", "marked", "found", "recall %"], rows, caption)


def _calls(store: Store) -> Table:
    rows = store.query(
        "SELECT model, fingerprint, outcome, count(*), sum(prompt_tokens), sum(completion_tokens), "
        "substr(min(time), 1, 10), substr(max(time), 1, 10) FROM calls GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
    )
    columns = ["served model", "fingerprint", "result", "calls", "prompt tokens", "reply tokens", "first", "last"]
    caption = "All of the store's calls. The weights behind a model's name can change, and then its fingerprint does."
    return Table("calls", "Model calls", columns, rows, caption)


def _backchannels(store: Store, data: PreparedDataset | None, recordings: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for key, counts in (backchannel_counts(store, data, recordings) if data else {}).items():
        hits = counts[True, True]
        suggested, labelled = hits + counts[True, False], hits + counts[False, True]
        scores = [Number(ratio(hits, suggested)), Number(ratio(hits, labelled))]
        rows.append([*key, counts.total(), labelled, suggested, *scores])
    columns = ["source", "split", "subtype", "runs", "corpus says", "suggested", "precision %", "recall %"]
    caption = "Needs --data. A run counts if the corpus calls all its words a backchannel. Test is left out."
    return Table("backchannels", "Suggestions against the corpus's backchannel labels", columns, rows, caption)
