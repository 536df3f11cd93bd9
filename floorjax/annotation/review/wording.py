"""Labels and times in the words that the review page uses."""

from floorjax.annotation.items import Item
from floorjax.annotation.vocabulary import Label, vocabulary

_SPELLINGS = {"int_yield": "INT-yield", "self_selection": "self-selection", "non_event": "non-event"}


def spaced(name: str) -> str:
    """A name from the vocabulary as words."""
    return _SPELLINGS.get(name, name.replace("_", " "))


def seconds(milliseconds: int, sign: str = "") -> str:
    """A duration or, with the sign "+", a time from now."""
    return f"{milliseconds / 1000:{sign}.2f} s".replace("-", "\N{MINUS SIGN}")


def clock(milliseconds: int) -> str:
    """A time in a recording, like 1:05.25."""
    return f"{milliseconds // 60_000}:{milliseconds % 60_000 // 10 / 100:05.2f}"


def counted(count: int, noun: str) -> str:
    """A count with its noun, like "1 item" or "2,000 items"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def option_text(item: Item, choice: str | None) -> str:
    """One of an item's releases or competitors, or the choice of none."""
    if choice is None:
        return f"no {vocabulary()['kinds'][item.kind]['choice']}"
    option = item.options[choice]
    return f"{option['speaker']} at {seconds(option['time_ms'] - item.time_ms, '+')}"


def label_text(item: Item, label: Label) -> str:
    """A label with its choice, wherever there was one to make."""
    has_choice = item.options and vocabulary()["labels"][label.subtype].get("takes_choice")
    return spaced(label.subtype) + (f", {option_text(item, label.choice)}" if has_choice else "")
