"""Tiers of labelled intervals, as ELAN and Praat hold them."""

from pathlib import Path
from typing import NamedTuple

TIER_SUFFIXES = {"elan": ".eaf", "textgrid": ".TextGrid"}  # by format


class Annotation(NamedTuple):
    """A label over [start, end) ms."""

    start: int
    end: int
    text: str


class Tier(NamedTuple):
    """A named row of annotations."""

    name: str
    annotations: list[Annotation]
    participant: str = ""
    parent: str = ""  # for a dependent tier, the independent one at its root


def tier_format_of(out: Path) -> str | None:
    """The tier format that a path's suffix stands for, if any."""
    return next((name for name, suffix in TIER_SUFFIXES.items() if out.suffix.lower() == suffix.lower()), None)
