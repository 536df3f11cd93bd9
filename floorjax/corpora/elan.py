"""ELAN's .eaf files. They are read as plain XML, since pympi fails on files that lack optional attributes."""

import os
import urllib.parse
from pathlib import Path, PureWindowsPath

from lxml import etree

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.names import clean_name
from floorjax.base.reading import read_bytes
from floorjax.corpora.corpus import MAX_XML_BYTES, XML_PARSER, Corpus
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.corpora.speaker_tiers import TierSettings
from floorjax.corpora.tiers import TierFile, read_tier_files
from floorjax.corpora.turns import source_files
from floorjax.timeline.clock import to_ms
from floorjax.timeline.recording import MediaFile
from floorjax.timeline.tiers import Annotation, Tier

_Times = tuple[int | None, int | None]  # the slots inside a subdivision may have none


def read_elan(source: Path, settings: TierSettings | None = None) -> Corpus:
    """Reads a file, or a folder's .eaf files."""
    folder, paths = source if source.is_dir() else source.parent, source_files(source, ".eaf")
    return read_tier_files("elan", source, paths, lambda path: _parse(path, folder), settings or TierSettings())


def _parse(path: Path, folder: Path) -> TierFile:
    content = read_bytes(path, MAX_XML_BYTES)
    with error_context(f"{path}: not a whole ELAN file", etree.XMLSyntaxError, ValueError, KeyError):
        root = etree.fromstring(content, XML_PARSER)
        if root.tag != "ANNOTATION_DOCUMENT":
            raise FloorjaxError(f"its root is {root.tag}")
        if (unit := root.xpath("string(HEADER/@TIME_UNITS)")) not in ("", "milliseconds"):
            raise FloorjaxError(f"its times are in {unit}, not milliseconds")
        # A link's origin is the media's time at ELAN's zero. The recording starts with the media that starts first.
        origins = {link: int(link.get("TIME_ORIGIN") or 0) for link in root.iterfind("HEADER/MEDIA_DESCRIPTOR")}
        zero = max([0, *origins.values()])
        media = [_linked(link, zero - origin, path.parent, folder) for link, origin in origins.items()]
        return TierFile(path, _tiers(root, zero), (zero, None), media)


def _tiers(root: etree._Element, zero: int) -> list[Tier]:
    slots = {}
    for slot in root.iterfind("TIME_ORDER/TIME_SLOT"):
        value = slot.get("TIME_VALUE")
        slots[slot.attrib["TIME_SLOT_ID"]] = to_ms((zero + float(value)) / 1000) if value else None
    times: dict[str, _Times] = {
        each.attrib["ANNOTATION_ID"]: (slots[each.attrib["TIME_SLOT_REF1"]], slots[each.attrib["TIME_SLOT_REF2"]])
        for each in root.iter("ALIGNABLE_ANNOTATION")
    }
    referents = {each.attrib["ANNOTATION_ID"]: each.attrib["ANNOTATION_REF"] for each in root.iter("REF_ANNOTATION")}
    parents = {tier.attrib["TIER_ID"]: parent for tier in root.iterfind("TIER") if (parent := tier.get("PARENT_REF"))}
    tiers = []
    for tier in root.iterfind("TIER"):
        name, annotations = tier.attrib["TIER_ID"], []
        for each in tier.iterfind("ANNOTATION/*"):
            start, end = times[_root_of(each.attrib["ANNOTATION_ID"], referents)]
            if start is not None and end is not None and start <= end:
                annotations.append(Annotation(start, end, (each.findtext("ANNOTATION_VALUE") or "").strip()))
            elif name not in parents:
                raise FloorjaxError(f"annotation {each.get('ANNOTATION_ID')} of tier {name} runs from {start} to {end}")
        parent = _root_of(name, parents) if name in parents else ""
        tiers.append(Tier(clean_name(name), annotations, clean_name(tier.get("PARTICIPANT", "")), clean_name(parent)))
    return tiers


def _root_of(name: str, parents: dict[str, str]) -> str:
    for _ in range(100):
        if name not in parents:
            return name
        name = parents[name]
    raise FloorjaxError(f"{name} depends on itself")


def _linked(link: etree._Element, start: int, beside: Path, folder: Path) -> MediaFile:
    """Its relative link is used if that leads to a file. Otherwise the file is taken to lie beside this one."""
    relative = urllib.parse.unquote(link.get("RELATIVE_MEDIA_URL", ""))
    name = PureWindowsPath(relative or urllib.parse.unquote(link.get("MEDIA_URL", ""))).name
    path = beside / (relative if os.path.isfile(beside / relative) else name)
    kind = "video" if link.get("MIME_TYPE", "").startswith("video") else "audio"
    return MediaFile(kind, Path(os.path.relpath(path, folder)).as_posix(), start, start)


RECIPE = Recipe(read=read_elan, facts=Facts(annotations_only=True, links_media=True), settings=TierSettings())
