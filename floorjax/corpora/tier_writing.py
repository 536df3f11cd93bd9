"""Writes tiers as ELAN or Praat files, for a person to check beside the media."""

import collections
import itertools
import mimetypes
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import progress
from floorjax.base.writing import write_user_file
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.recording import MediaFile
from floorjax.timeline.tiers import TIER_SUFFIXES, Annotation, Tier

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\ufffe\uffff]")


class Sheet(NamedTuple):
    """One recording's tiers, and the files that ELAN is to play with them."""

    tiers: Sequence[Tier]
    duration_ms: int
    media: Sequence[Path] = ()


def speech_tier(speaker: str, turns: Iterable[Annotation]) -> Tier:
    """A tier cannot hold overlaps, so they are joined. A turn with no words gets a label, since Praat needs one."""
    joined: list[Annotation] = []
    for turn in sorted(turns):
        if joined and turn.start < joined[-1].end:
            last = joined.pop()
            turn = Annotation(last.start, max(last.end, turn.end), f"{last.text} {turn.text}".strip())
        joined.append(turn)
    return Tier(speaker, [turn._replace(text=turn.text or "speech") for turn in joined], speaker)


def marks_tier(name: str, marks: Iterable[tuple[int, str]]) -> Tier:
    """Each label starts at its time, and lasts a row or until the next."""
    labels = collections.defaultdict(list)
    for time, label in marks:
        labels[time].append(label)
    steps = itertools.pairwise([*sorted(labels), max(labels, default=0) + ROW_MS])
    return Tier(name, [Annotation(time, min(time + ROW_MS, later), "; ".join(labels[time])) for time, later in steps])


def linkable(media: Sequence[MediaFile], folder: str | None) -> list[Path]:
    """The files that are present and hold their kind for the whole recording, video first."""
    kinds = collections.Counter(file.kind for file in media)
    whole = sorted((x for x in media if kinds[x.kind] == 1 and not x.start), key=lambda file: file.kind != "video")
    return [path for path in dict.fromkeys(Path(folder, file.path) for file in whole if folder) if path.is_file()]


def write_sheets(out: Path, tier_format: str, sheets: Mapping[str, Sheet], overwrite: bool) -> None:
    """Writes a file for each recording in the folder `out`, or to `out` itself if it has the format's suffix."""
    suffix, as_text = TIER_SUFFIXES[tier_format], _elan_text if tier_format == "elan" else _textgrid_text
    is_file = out.suffix.lower() == suffix.lower()
    if is_file and len(sheets) != 1:
        raise FloorjaxError(f"{out}: holds one recording, not {len(sheets)}; name one with --split, or give a folder")
    for name, sheet in progress(sheets.items(), "writing tiers"):
        write_user_file(out if is_file else out / f"{name}{suffix}", as_text(sheet), overwrite)


def _plain(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text)


def _elan_text(sheet: Sheet) -> str:
    from pympi import Elan

    document = Elan.Eaf(author="floorjax")
    document.adocument["DATE"] = "1970-01-01T00:00:00Z"  # so that the same tiers give the same file
    document.remove_tier("default")
    for path in sheet.media:
        document.add_linked_file(path.absolute().as_uri(), mimetype=mimetypes.guess_type(path)[0] or "unknown")
    for tier in sheet.tiers:
        document.add_tier(tier.name, part=tier.participant or None)
        for start, end, text in tier.annotations:
            document.add_annotation(tier.name, int(start), int(end), _plain(text))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(Elan.to_adocument(document), "unicode")}\n'


def _textgrid_text(sheet: Sheet) -> str:
    from praatio.utilities import constants, textgrid_io

    end = max([sheet.duration_ms, *(each.end for tier in sheet.tiers for each in tier.annotations)]) / 1000
    tiers = [
        {"class": constants.INTERVAL_TIER, "name": tier.name, "xmin": 0, "xmax": end}
        | {"entries": [(start / 1000, stop / 1000, _plain(text)) for start, stop, text in tier.annotations]}
        for tier in sheet.tiers
    ]
    return textgrid_io.getTextgridAsStr({"xmin": 0, "xmax": end, "tiers": tiers}, "long_textgrid", True)
