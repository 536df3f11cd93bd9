"""A small invented dinner, and the steps that annotation tests share. Every decision here is scripted."""

import contextlib
import csv
import io
import json
from unittest import mock

from floorjax.annotation.review.queues import Part
from floorjax.annotation.review.session import ReviewSession, Submission, Undo
from floorjax.annotation.store import Selection, open_store
from floorjax.corpora.corpus import Corpus
from floorjax.ingest.prepare import prepare
from floorjax.timeline.recording import GROUP, Recording, Utterance
from tests.helpers import floorjax

#    0    2    4    6    8    10   12   14   16   18 s
# W           ######  #                      ####
# B    ######      ###### ####
# C            ####           ####
SCENE_MS = 20_000
SCENE = (
    Utterance("B", 1000, 3050, "What would you like to eat?", ("W",)),
    Utterance("W", 3500, 6000, "The soup, I think, and then we", ("B",)),
    Utterance("C", 4000, 4300, "Mm-hmm.", ("W",)),
    Utterance("C", 4500, 5700, "It is quite salty, though.", ("W",)),
    Utterance("B", 5600, 8000, "You really must try the fish.", ("W",)),
    Utterance("W", 7000, 7300, "Yeah.", ("B",)),
    Utterance("B", 8600, 10_000, "It comes from the lake.", ("C",)),
    Utterance("C", 10_400, 12_000, "I had it last week. [L]", ("B",)),
    Utterance("W", 16_000, 17_500, "Shall we order?", (GROUP,)),
)
ANSWER, CUT_OFF = "dinner/W/wearer_entry/3500", "dinner/W/int_yield/6000"
NOD, NOD_END = "dinner/W/wearer_entry/7000", "dinner/W/int_yield/7300"
MURMUR, OBJECTION = "dinner/W/false_yield_backchannel/4000/C", "dinner/W/false_yield_overlap/4500/C"
PAUSE, HANDOVER = "dinner/W/false_entry_pause/8000/B", "dinner/W/false_entry_handover/10000/B"
OPENING, OPENING_END = "dinner/W/wearer_entry/16000", "dinner/W/int_yield/17500"
IN_ORDER = [ANSWER, MURMUR, OBJECTION, CUT_OFF, NOD, NOD_END, PAUSE, HANDOVER, OPENING, OPENING_END]


def dinner(name="dinner", scenes=1, scene=SCENE, wearers=("W",), **fields):
    speech = tuple(
        spoken._replace(start=spoken.start + shift, end=spoken.end + shift)
        for shift in range(0, scenes * SCENE_MS, SCENE_MS)
        for spoken in scene
    )
    people = ("W", "B", "C", *(spoken.speaker for spoken in scene))
    length = scenes * SCENE_MS
    return Recording(name, length, people, wearers, speech, ((0, length),), has_addressees=True, **fields)


def prepared(folder, *recordings, split=None, media_folder=None):
    """With no streams, which annotation never reads."""
    split = split or {recording.name: "train" for recording in recordings}
    with mock.patch("floorjax.ingest.prepare.oracle_streams", return_value=[]):
        return prepare(Corpus("dinners", recordings, media_folder=media_folder), folder, split)


def annotate(action, store, **flags):
    floorjax("annotate", action, store=store, **flags)


def mined(folder, *recordings, split=None, **flags):
    prepared(folder / "data", *(recordings or [dinner()]), split=split)
    annotate("mine", folder / "store", data=folder / "data", **flags)
    return folder / "store"


def exported(store, **flags):
    out = store.with_suffix(".jsonl")
    annotate("export", store, out=out, overwrite=True, **flags)
    return {row["id"]: row for row in map(json.loads, out.read_text().splitlines())}


def confirmed_labels(store):
    return {
        item: (row["label"]["subtype"], row["label"]["choice"]) for item, row in exported(store, confirmed=True).items()
    }


@contextlib.contextmanager
def open_session(store, reviewer="ann", mode="review", part="1/1", **selection):
    with open_store(store) as opened:
        session = ReviewSession(opened, reviewer, mode, Selection(**selection), Part.parse(part))
        with contextlib.closing(session):
            yield session


def screen_of(session, subject):
    return session.screen(session.queue.positions[subject])


def answer(session, screen, subtype="", choice=None, **fields):
    """Decides what a screen shows, however old the screen is."""
    shown = {key: screen[key] for key in ("session", "subject", "seen")}
    return session.decide(Submission(**shown, subtype=subtype, choice=choice, **fields))


def give(session, subject, subtype="", choice=None, **fields):
    return answer(session, screen_of(session, subject), subtype, choice, **fields)


def undo(session):
    return session.undo(Undo(session=session.name, decision=session.next_after(-1)["history"][0]["id"]))


def decide(store, labels, reviewer="ann", mode="review"):
    """`labels` maps items to a subtype, or to a subtype and a choice."""
    with open_session(store, reviewer, mode) as session:
        for item, label in labels.items():
            assert "problem" not in give(session, item, *([label] if isinstance(label, str) else label))


def logged(store):
    annotate("log", store, out=store.with_suffix(".csv"), overwrite=True)
    return store.with_suffix(".csv").read_text().splitlines()[1:]


def report_rows(store, name, **flags):
    """A report table's lines of CSV, without the header and the last column, which has the caveats."""
    out, text = store.with_name(f"report-{store.name}"), io.StringIO()
    annotate("report", store, out=out, **flags)
    _, *rows = csv.reader((out / "tables" / f"{name}.csv").read_text().splitlines())
    csv.writer(text).writerows(row[:-1] for row in rows)
    return text.getvalue().splitlines()
