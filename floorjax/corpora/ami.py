"""The AMI manual annotations (NXT XML), from the official zip or its unpacked folder."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from lxml import etree

from floorjax.base.errors import FloorjaxError, error_context, listed
from floorjax.base.progress import progress
from floorjax.corpora.corpus import MAX_XML_BYTES, XML_PARSER, Corpus, Tally
from floorjax.corpora.recipe import Facts, Recipe
from floorjax.protocol.splits import named_split
from floorjax.timeline.clock import to_ms
from floorjax.timeline.recording import GROUP, Gaze, Recording, Utterance

URL = "https://groups.inf.ed.ac.uk/ami/AMICorpusAnnotations/ami_public_manual_1.6.2.zip"
SHA256 = "b56e5babb2496b8795deeeda7e71178d7fbc9963f94276cf2a3f4b56ebbc9f9d"

_MEETINGS = "corpusResources/meetings.xml"
_NITE = "{http://nite.sourceforge.net/}"
_ID = re.compile(r"id\(([^)]+)\)")
_BACKCHANNEL = "ami_da_1"
_SCRAMBLED_GAZE = {"TS3005a"}  # its agents are mixed up
_STRAY_LABELS = 1  # four meetings have a single addressee label, and count as unlabelled


class _Files:
    """The annotation files, wherever in the zip or folder their root is."""

    def __init__(self, source: Path) -> None:
        self.source = source
        if source.is_dir():
            self.zip = None
            names = [path.relative_to(source).as_posix() for path in source.rglob("*.xml")]
        else:
            with error_context(source, zipfile.BadZipFile, FileNotFoundError):
                self.zip = zipfile.ZipFile(source)
            names = self.zip.namelist()
        roots = [name.removesuffix(_MEETINGS) for name in names if name.endswith(_MEETINGS)]
        if len(roots) != 1:
            raise FloorjaxError(f"{source}: AMI's annotations have one {_MEETINGS}, but this has {len(roots)}")
        self.paths = {name.removeprefix(roots[0]): name for name in names if name.startswith(roots[0])}

    def elements(self, name: str) -> Iterator[etree._Element]:
        """The root's children; none if the file is absent."""
        if name not in self.paths:
            return iter(())
        path = self.paths[name]
        with error_context(self.source / path, etree.XMLSyntaxError, zipfile.BadZipFile, zlib.error):
            with self.zip.open(path) if self.zip else (self.source / path).open("rb") as file:
                content = file.read(MAX_XML_BYTES + 1)
            if len(content) > MAX_XML_BYTES:
                raise FloorjaxError(f"larger than the limit of {MAX_XML_BYTES >> 20} MiB")
            return iter(etree.fromstring(content, XML_PARSER))


def read_ami(source: Path, only: Collection[str] | None = None) -> Corpus:
    """Reads every meeting that is present, or `only` those named."""
    files, tally = _Files(source), Tally()
    recordings, absent = [], []
    for meeting in progress(list(files.elements(_MEETINGS)), "reading AMI"):
        with error_context(source / _MEETINGS, KeyError):
            name = meeting.attrib["observation"]
            people = {speaker.attrib["nxt_agent"]: speaker.attrib["global_name"] for speaker in meeting}
        if only is not None and name not in only:
            continue
        lacking = [path for agent in people if (path := f"words/{name}.{agent}.words.xml") not in files.paths]
        if len(lacking) == len(people):
            absent.append(name)
        elif lacking:  # going on would read that person as silent
            raise FloorjaxError(f"{source}: {listed(lacking)} is missing, though the rest of {name} is there")
        else:
            recordings.append(_meeting(files, name, people, tally))
    notes = [f"{len(absent)} listed meetings have no words here: {listed(sorted(absent), 20)}"] if absent else []
    return Corpus("ami", recordings, [*notes, *tally.notes()])


def _meeting(files: _Files, name: str, people: dict[str, str], tally: Tally) -> Recording:
    acts = {agent: list(files.elements(f"dialogueActs/{name}.{agent}.dialog-act.xml")) for agent in people}
    labelled = sum(bool(act.get("addressee")) for own in acts.values() for act in own) > _STRAY_LABELS
    utterances: list[Utterance] = []
    gaze: list[Gaze] = []
    for agent in people:
        listeners = set(people) - {agent} if labelled else None
        tokens = list(files.elements(f"words/{name}.{agent}.words.xml"))
        looks = [] if name in _SCRAMBLED_GAZE else list(files.elements(f"focus/{name}.{agent}.foa.xml"))
        with error_context(f"{files.source}: {name}.{agent} has a bad time or reference", ValueError, LookupError):
            words, timed_looks = _words(tokens, acts[agent], agent, listeners), list(_looks(looks, agent))
        tally.add("words with no times or no length, dropped", name, words.count(None))
        tally.add("gaze intervals with no times or no length, dropped", name, len(looks) - len(timed_looks))
        utterances += filter(None, words)
        gaze += timed_looks
    duration = max((spoken.end for spoken in utterances), default=0)
    return Recording(
        name=name,
        duration_ms=duration,
        participants=tuple(people),
        wearers=tuple(sorted(people)),
        utterances=tuple(utterances),
        spans=((0, duration),) if duration else (),
        group=name[:6],
        identities=people,
        has_addressees=labelled,
        gaze=tuple(gaze),
    )


def _words(
    tokens: list[etree._Element], acts: list[etree._Element], agent: str, listeners: set[str] | None
) -> list[Utterance | None]:
    """None stands for a word that has no times or no length."""
    position = {token.get(f"{_NITE}id"): index for index, token in enumerate(tokens)} if acts else {}
    labels: list[tuple[tuple[str, ...] | None, str]] = [(None, "")] * len(tokens)
    for element in acts:
        pointer = element.find(f"{_NITE}pointer")
        kind = "" if pointer is None else _ID.findall(pointer.attrib["href"])[0]
        label = _target(element.get("addressee"), listeners), "backchannel" if kind == _BACKCHANNEL else kind
        for child in element.iterfind(f"{_NITE}child"):
            ends = _ID.findall(child.attrib["href"])
            first, last = position[ends[0]], position[ends[-1]]
            labels[first : last + 1] = [label] * (last + 1 - first)
    return [
        Utterance(agent, times[0], times[1], token.text or "", target, act) if (times := _times(token)) else None
        for token, (target, act) in zip(tokens, labels, strict=True)
        if token.tag == "w" and token.get("punc") is None
    ]


def _target(addressee: str | None, listeners: set[str] | None) -> tuple[str, ...] | None:
    if not addressee or listeners is None:
        return None
    named = listeners & {agent.strip() for agent in addressee.split(",")}
    return (GROUP,) if named == listeners else tuple(sorted(named)) or None


def _looks(elements: list[etree._Element], agent: str) -> Iterator[Gaze]:
    for element in elements:
        if times := _times(element):
            yield Gaze(agent, *times, element.get("nxt_agent") if element.get("type") == "person" else None)


def _times(element: etree._Element) -> tuple[int, int] | None:
    """None for the elements that have no times or no length."""
    start, end = element.get("starttime"), element.get("endtime")
    if not start or not end:
        return None
    times = to_ms(float(start)), to_ms(float(end))
    return times if times[1] > times[0] else None


RECIPE = Recipe(
    read=lambda source, settings: read_ami(source),
    facts=Facts(annotations_only=True, partly_annotated=True, has_no_twins=True),
    download=(URL, SHA256),
    split=lambda corpus: named_split("ami"),
)
