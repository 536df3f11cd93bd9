"""The closed vocabulary of data/vocabulary.json, and the one check that every label passes, a model's or a person's."""

import functools
import json
from importlib import resources
from typing import Any, NamedTuple

from floorjax.annotation.items import Item
from floorjax.base.errors import FloorjaxError, listed

EVENT, HARD_NEGATIVE, EXCLUDE = "event", "hard_negative", "exclude"
GROUPS = ("out_of_scope", "insufficient_evidence", "data_quality")  # the types of an exclusion
BACKCHANNEL, BACKCHANNEL_OFFSET, DISAGREEMENT = "wearer_backchannel", "backchannel_offset", "passes_disagree"


@functools.cache
def vocabulary() -> dict[str, Any]:
    """The parsed data/vocabulary.json: the kinds of item and the labels' definitions."""
    return json.loads((resources.files("floorjax.data") / "vocabulary.json").read_bytes())


class Label(NamedTuple):
    """An item's label: a subtype, and optionally the release or competitor that it refers to.

    A subtype belongs to one type and one verdict. An exclusion's subtype is its reason, and its type the group.
    """

    subtype: str
    choice: str | None = None  # the ID of a release or a competitor onset

    @property
    def verdict(self) -> str:
        """The subtype's verdict: event, hard_negative or exclude."""
        return vocabulary()["labels"][self.subtype]["verdict"]

    @property
    def type(self) -> str:
        """The subtype's event family or, for an exclusion, its group."""
        return vocabulary()["labels"][self.subtype]["type"]

    def plain(self) -> dict[str, Any]:
        """The verdict, type, subtype and choice as JSON-ready data."""
        return {"verdict": self.verdict, "type": self.type, "subtype": self.subtype, "choice": self.choice}


@functools.cache
def subtypes(kind: str) -> dict[str, dict[str, Any]]:
    """The labels that one pass may give an item of this kind, with their definitions."""
    names = [*vocabulary()["kinds"][kind]["labels"], *vocabulary()["labels_of_every_kind"]]
    return {name: {"takes_choice": False, **vocabulary()["labels"][name]} for name in names}


def checked_label(item: Item, subtype: str, choice: str | None = None, may_disagree: bool = False) -> Label:
    """Builds a label, refusing a subtype or choice that the item cannot have.

    A choice is dropped from a label that takes none. `may_disagree` also allows `passes_disagree`.
    """
    if subtype == DISAGREEMENT and may_disagree:
        return Label(subtype)
    if subtype not in (allowed := subtypes(item.kind)):
        raise FloorjaxError(f"{subtype!r:.60} is not a label for {item.kind} items ({listed(allowed, 20)})")
    if choice is not None and choice not in item.options:
        raise FloorjaxError(f"the choice {choice!r:.60} is not among this item's options ({listed(item.options)})")
    return Label(subtype, choice if allowed[subtype]["takes_choice"] else None)
