"""What the review page says about a queue: progress, pace, recent decisions, and what to do when it is finished."""

import dataclasses
import datetime
import itertools
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from floorjax.annotation.decisions import DISPUTES, REVIEW, STRETCHES, Decision
from floorjax.annotation.outcomes import DISPUTED
from floorjax.annotation.review.queues import SECOND_OPINION, Queue
from floorjax.annotation.review.wording import counted, label_text
from floorjax.base.errors import listed

HISTORY_LENGTH = 6
PACE_DECISIONS = 50
BREAK_S = 300  # a longer gap between two decisions is no work
_STEPS = {
    DISPUTES: ("Settle", "dispute"),
    REVIEW: ("Review", "undecided item"),
    SECOND_OPINION: ("Give a second opinion on", "item"),
}
SWITCHABLE = tuple(_STEPS)


def overview(queue: Queue) -> dict[str, Any]:
    """The page's data on a queue's progress and on the reviewer's latest decisions."""
    recent = queue.recent(PACE_DECISIONS)
    pace = seconds_each(recent)
    return {
        "total": len(queue),
        "done": len(queue) - len(queue.to_do),
        "done_by": _done_by(queue),
        "counted": queue.counted,
        "pace": pace and {"per_hour": 3600 / pace, "seconds_left": pace * len(queue.to_do)},
        "history": [_history_entry(queue, decision) for decision in recent[:HISTORY_LENGTH]],
    }


def seconds_each(decisions: Sequence[Decision]) -> float | None:
    """The mean time from one decision to the next, without breaks. None until there are two such gaps."""
    times = sorted(datetime.datetime.fromisoformat(decision.time) for decision in decisions)
    gaps = ((later - earlier).total_seconds() for earlier, later in itertools.pairwise(times))
    working = [gap for gap in gaps if 0 < gap <= BREAK_S]
    return sum(working) / len(working) if len(working) >= 2 else None


def _done_by(queue: Queue) -> str:
    shares = [f"{'you' if name == queue.reviewer else name} {n:,}" for name, n in (+queue.done_by).most_common()]
    return listed(shares, 4) if shares and queue.is_shared else ""


def _history_entry(queue: Queue, decision: Decision) -> dict[str, Any]:
    return {
        "id": decision.id,
        "position": queue.positions[decision.subject],
        "text": decision_text(queue, decision),
        "caveat": _caveat(queue, decision) if queue.is_shared else None,
    }


def decision_text(queue: Queue, decision: Decision) -> str:
    """What a decision saved, in words."""
    if decision.mode == STRETCHES:
        return f"{counted(len(decision.body['marks']), 'mark')}, {'' if decision.body['finished'] else 'not '}finished"
    return label_text(next(queue.log.store.selected([decision.subject])), decision.label)


def _caveat(queue: Queue, decision: Decision) -> str | None:
    """Why a decision is not the item's confirmed label, if it is not."""
    consensus = queue.consensus(decision.subject)
    if consensus.status == DISPUTED:
        return "disputed"
    if consensus.label == decision.label:
        return None
    return "set aside by its onset" if consensus.by_onset else f"overruled by {consensus.settled_by}"


def ending(queue: Queue, other_queues: Mapping[str, Queue], claimed: Mapping[str, str]) -> dict[str, Any]:
    """The page's data when nothing is left to hand out: why, and the next steps, by click and by command."""
    title, summary, steps = "All done", "Nothing is left in this queue.", []
    if queue.to_do:
        people = listed(sorted({claimed[queue.subjects[position]] for position in queue.to_do}))
        title, summary = "Nearly done", f"What is left, {counted(len(queue.to_do), 'item')}, is claimed by {people}."
        steps.append({"text": "Open it anyway", "position": min(queue.to_do)})
    elif not len(queue):
        title, summary = "Nothing to do yet", "This queue is empty."
    elif not queue.done_by[queue.reviewer]:
        title, summary = "Others have done this queue", f"Decided by {_done_by(queue)}, and none by you."
    for mode, other in other_queues.items():
        if other.to_do:
            verb, noun = _STEPS[mode]
            steps.append({"text": f"{verb} {counted(len(other.to_do), noun)}", "mode": mode})
    return {"title": title, "summary": f"{summary} {queue.counted}", "steps": steps, "commands": _commands(queue)}


def _commands(queue: Queue) -> list[tuple[str, str]]:
    """The commands that may follow this queue, each after its purpose."""
    review, selection = ["review", f"--reviewer={queue.reviewer}"], queue.selection
    actions = {
        "See the counts and the agreement": ["report", "--out=DIR"],
        "Write the confirmed labels": ["export", "--confirmed", "--out=events.jsonl"],
    }
    if queue.is_shared:
        actions["Check other people's labels blind"] = [*review, "--mode=blind", *selection.flags]
        if selection.flags:
            actions["Go on with all the other items"] = review
    elif len(queue):
        larger = dataclasses.replace(selection, sample=2 * len(queue))
        actions["Take a larger sample"] = [*review, f"--mode={queue.logged_as}", *larger.flags]
    store = f"--store={queue.log.store.folder}"
    return [
        (purpose, shlex.join(["floorjax", "annotate", action, store, *flags]))
        for purpose, (action, *flags) in actions.items()
    ]
