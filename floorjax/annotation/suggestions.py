"""Pre-labels. Each source keeps its own; the suggestion is the latest, and the rules' only if there is no other."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from floorjax.annotation.items import Item
from floorjax.annotation.store import Store
from floorjax.annotation.vocabulary import DISAGREEMENT, Label

RULES = "rule-based"
PASSES = ("primary", "sceptical")


class Prelabel(NamedTuple):
    """The label from one pass of a model, from the rules or from an import, with its evidence."""

    label: Label
    evidence: str = ""


class Suggestion(NamedTuple):
    """One source's pre-labels for an item, as shown to a reviewer."""

    source: str
    passes: tuple[Prelabel, ...]  # the primary first
    overruled: Label | None = None  # by what is known of another item

    @property
    def agreed(self) -> bool | None:
        """Whether the passes have the same verdict, type and subtype. None if there was one pass."""
        return len({prelabel.label.subtype for prelabel in self.passes}) == 1 if len(self.passes) > 1 else None

    @property
    def label(self) -> Label:
        """The suggested label: the overruling one, else `passes_disagree` if they do, else the primary pass's."""
        return self.overruled or (Label(DISAGREEMENT) if self.agreed is False else self.passes[0].label)

    def plain(self) -> dict[str, Any]:
        """The suggestion and its passes as JSON-ready data."""
        passes = [{**prelabel.label.plain(), "evidence": prelabel.evidence} for prelabel in self.passes]
        return {**self.label.plain(), "source": self.source, "passes_agree": self.agreed, "passes": passes}


def save(store: Store, source: str, prelabels: Iterable[tuple[str, Sequence[Prelabel]]]) -> None:
    """Stores (item ID, pre-labels by pass) pairs in one transaction, replacing this source's earlier ones."""
    rows = [(item, source, json.dumps(passes)) for item, passes in prelabels]
    with store.transaction():
        store.database.executemany("INSERT OR REPLACE INTO prelabels (item, source, body) VALUES (?, ?, ?)", rows)


def suggestion_for(store: Store, item: Item) -> Suggestion | None:
    """The latest stored suggestion that is still valid for an item, or None. The rules' comes last."""
    statement = "SELECT source, body FROM prelabels WHERE item = ? ORDER BY source = ?, seq DESC"
    for source, body in store.query(statement, item.id, RULES):
        passes = tuple(Prelabel(Label(*label), evidence) for label, evidence in json.loads(body))
        # Mining with other settings can take an option off the list.
        if all(prelabel.label.choice is None or prelabel.label.choice in item.options for prelabel in passes):
            return Suggestion(source, passes)
    return None
