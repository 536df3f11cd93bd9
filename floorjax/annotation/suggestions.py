"""Pre-labels. Each source keeps its own; the suggestion is the latest, and the rules' only if there is no other."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from floorjax.annotation.items import Item
from floorjax.annotation.store import Store
from floorjax.annotation.vocabulary import DISAGREEMENT, Label

RULES = "rule-based"
PASSES = ("primary", "sceptical")


class Opinion(NamedTuple):
    label: Label
    evidence: str = ""


class Suggestion(NamedTuple):
    source: str
    passes: tuple[Opinion, ...]  # the primary first
    overruled: Label | None = None  # by what is known of another item

    @property
    def agreed(self) -> bool | None:
        """Whether the passes have the same verdict, type and subtype. None if there was one pass."""
        return len({opinion.label.subtype for opinion in self.passes}) == 1 if len(self.passes) > 1 else None

    @property
    def label(self) -> Label:
        return self.overruled or (Label(DISAGREEMENT) if self.agreed is False else self.passes[0].label)

    def plain(self) -> dict[str, Any]:
        passes = [{**opinion.label.plain(), "evidence": opinion.evidence} for opinion in self.passes]
        return {**self.label.plain(), "source": self.source, "passes_agree": self.agreed, "passes": passes}


def save(store: Store, source: str, opinions: Iterable[tuple[str, Sequence[Opinion]]]) -> None:
    rows = [(item, source, json.dumps(passes)) for item, passes in opinions]
    with store.transaction():
        store.database.executemany("INSERT OR REPLACE INTO prelabels (item, source, body) VALUES (?, ?, ?)", rows)


def suggestion_for(store: Store, item: Item) -> Suggestion | None:
    statement = "SELECT source, body FROM prelabels WHERE item = ? ORDER BY source = ?, seq DESC"
    for source, body in store.query(statement, item.id, RULES):
        passes = tuple(Opinion(Label(*label), evidence) for label, evidence in json.loads(body))
        # Mining with other settings can take an option off the list.
        if all(opinion.label.choice is None or opinion.label.choice in item.options for opinion in passes):
            return Suggestion(source, passes)
    return None
