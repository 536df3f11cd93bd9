"""Praat's TextGrid files, in the long or the short text form."""

import re
from pathlib import Path

from praatio.utilities import constants, errors, textgrid_io

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.names import clean_name
from floorjax.base.reading import read_text
from floorjax.corpora.corpus import Corpus
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.corpora.speaker_tiers import TierSettings
from floorjax.corpora.tiers import TierFile, read_tier_files
from floorjax.corpora.turns import source_files
from floorjax.timeline.clock import to_ms
from floorjax.timeline.tiers import Annotation, Tier

MAX_FILE_BYTES = 64 << 20
# How many tiers, and then how many entries in each, the file says that it has: in the long form or the short.
_SIZES = re.compile(
    r'^(?:intervals: *|points: *)?size ?= ?(\d+)$|^(?:<exists>|"(?:Interval|Text)Tier"\n.*\n.*\n.*)\n(\d+)$',
    re.MULTILINE,
)


def read_textgrid(source: Path, settings: TierSettings | None = None) -> Corpus:
    """Reads a file, or a folder's .TextGrid files."""
    return read_tier_files("textgrid", source, source_files(source, ".textgrid"), _parse, settings or TierSettings())


def _parse(path: Path) -> TierFile:
    """praatio finds the header by line number, drops minus signs, and reads a cut file as far as it goes."""
    lines = [stripped for line in read_text(path, MAX_FILE_BYTES).split("\n") if (stripped := line.strip())]
    text = "\n".join([*lines[:2], "", *lines[2:], ""])
    with error_context(f"{path}: not a whole TextGrid", errors.PraatioException, ValueError, LookupError):
        if '"TextGrid"' not in "".join(lines[:2]):
            raise FloorjaxError("it does not start as one; in Praat, save it as a text file")
        grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=True)
        found = [len(grid["tiers"]), *(len(tier["entries"]) for tier in grid["tiers"])]
        if found != [int(long or short) for long, short in _SIZES.findall(text)]:
            raise FloorjaxError("it does not hold as many tiers and intervals as it says; is it cut short?")
        if grid["xmin"] < 0:
            raise FloorjaxError(f"it starts at {grid['xmin']} s; in Praat, shift its times to start at 0")
        tiers = [
            Tier(clean_name(tier["name"]), [_annotation(*entry) for entry in tier["entries"] if entry[2]])
            for tier in grid["tiers"]
            if tier["class"] == constants.INTERVAL_TIER
        ]
        return TierFile(path, tiers, (to_ms(grid["xmin"]), to_ms(grid["xmax"])))


def _annotation(start: str, end: str, text: str) -> Annotation:
    if float(end) < float(start):
        raise FloorjaxError(f"an interval runs from {start} to {end} s")
    return Annotation(to_ms(float(start)), to_ms(float(end)), text)


RECIPE = Recipe(read=read_textgrid, facts=Facts(annotations_only=True), settings=TierSettings())
