"""What the review page tells a reviewer about a subject before a decision, and about the decision afterwards."""

from collections.abc import Mapping, Sequence
from typing import Any

from floorjax.annotation.decisions import DISPUTES, REVIEW
from floorjax.annotation.outcomes import DISPUTED, consensus_on, set_aside
from floorjax.annotation.review.overview import decision_text
from floorjax.annotation.review.queues import BlindQueue, Queue, StretchQueue
from floorjax.base.errors import listed

HELD_OUT = "This is no training recording. Once it has a label, the store cannot be frozen."
SETTLED_BY_ONSET = (
    "This run's onset is a confirmed backchannel, so its offset is excluded. To label the offset, relabel the onset."
)


def remarks(queue: Queue, subject: str) -> list[str]:
    """What the reviewer should know before deciding a subject."""
    if isinstance(queue, BlindQueue) and not queue.makes_pair(subject):
        return ["Nobody else has labelled this yet. It makes a pair once someone does."]
    if not queue.is_shared:
        return []
    consensus, is_ruling = queue.consensus(subject), queue.logged_as == DISPUTES
    sentences = [SETTLED_BY_ONSET] if consensus.by_onset else []
    if consensus.settled_by:
        may_reopen = not is_ruling and consensus.settled_by != queue.reviewer
        effect = "opens the dispute again" if may_reopen else "replaces the ruling"
        sentences.append(f"Settled by {consensus.settled_by}. Another label {effect}.")
    if is_ruling and queue.reviewer in queue.log.latest(subject, REVIEW):
        sentences.append("You are a party to this dispute. If you settle it, the report says so.")
    return sentences


def changed(reviewer: str, reviews: Sequence[Mapping[str, Any]]) -> str:
    """Why a decision made on an out-of-date screen was not saved. `reviews` are those of the current screen."""
    others = [review for review in reviews if review["reviewer"] != reviewer]
    if ruling := next((review for review in others if review["is_ruling"]), None):
        return f"Not saved: {ruling['reviewer']} has just ruled on this ({ruling['text']}). Decide again to differ."
    by_whom = f"by {listed(review['reviewer'] for review in others)} or " if others else ""
    return f"Not saved: this has just been changed, {by_whom}in another tab. Look at it again."


def saved(queue: Queue, subject: str) -> str:
    """What the reviewer has just saved, and what that did to other decisions."""
    decisions = queue.log.live(subject, queue.logged_as)
    *earlier, latest = (decision_text(queue, each) for each in decisions if each.reviewer == queue.reviewer)
    sentences = [f"Saved: {latest}."]
    if earlier and earlier[-1] != latest and not isinstance(queue, StretchQueue):
        sentences.append(f"Before, you had: {earlier[-1]}.")
    if queue.logged_as == DISPUTES and (rulers := {each.reviewer for each in decisions} - {queue.reviewer}):
        sentences.append(f"It replaces the ruling by {listed(sorted(rulers))}.")
    if queue.is_shared:
        sentences += _effects(queue, subject)
    return " ".join(sentences)


def _effects(queue: Queue, item: str) -> list[str]:
    consensus, offset = queue.consensus(item), next(queue.log.store.selected([item])).offset
    if consensus.status == DISPUTED:
        others = listed(each.reviewer for each in consensus.decisions if each.reviewer != queue.reviewer)
        return [f"It is now disputed with {others}."]
    if offset and consensus_on(queue.log, offset, item).by_onset and (lost := set_aside(queue.log, offset)):
        return [f"The label that {listed(each.reviewer for each in lost)} gave this run's offset no longer counts."]
    return []
