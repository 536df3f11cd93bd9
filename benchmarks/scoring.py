"""The paired bootstrap of mean mAP, and reading AMI into events."""

import functools
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.measure import Ratio, require_agreement, seconds
from floorjax.base.progress import progress
from floorjax.corpora.ami import read_ami
from floorjax.evaluation.clusters import Draws
from floorjax.evaluation.dense import resampled_mean_map
from floorjax.evaluation.truth import ViewTruth
from floorjax.protocol.events import find_events
from floorjax.protocol.settings import Protocol
from floorjax.protocol.targets import ahead
from floorjax.stats.bootstrap import Bootstrap
from floorjax.store.predictions import Forecast

ROWS, BLOCK_ROWS, DRAWS = 24_000, 600, 1000


def bootstrap(folder: Path, scale: float) -> Iterator[Ratio]:
    rng, count = np.random.default_rng(0), max(2, int(DRAWS * scale))
    speaking = rng.random((ROWS + 10, 2)) < [0.25, 0.6]
    targets = np.c_[~speaking.any(axis=1), speaking]
    future, valid = ahead(targets), np.broadcast_to(np.arange(ROWS + 10)[:, None] < ROWS, (ROWS + 10, 10))
    scores = (1 / (1 + np.exp(rng.normal(size=future.shape) - future))).astype(np.float32)
    clusters = np.arange(ROWS + 10) // BLOCK_ROWS
    draws = Bootstrap(draws=count).cluster_draws(ROWS // BLOCK_ROWS)[1:]
    ours: list[float] = []
    theirs: list[float] = []

    def loop() -> None:
        for draw in progress(draws, "peer"):
            rows = np.repeat(np.arange(ROWS), draw[clusters[:ROWS]])
            cells = itertools.product(range(10), range(3))
            theirs.append(np.mean([average_precision_score(future[rows, k, c], scores[rows, k, c]) for k, c in cells]))

    view, forecasts = ViewTruth("a", "a", targets, valid, valid[:, 0], clusters), {"a": Forecast(scores, valid, {})}
    by_block = Draws(draws, column_of_block=np.arange(draws.shape[1]))
    times = seconds(loop), seconds(lambda: ours.extend(resampled_mean_map([view], forecasts, by_block)))
    require_agreement("resampled mean mAP", ours, theirs, 1e-5)
    yield Ratio("bootstrap", *times, 30, f"{count} draws")


def ami_events(folder: Path, scale: float, ami: Path) -> Iterator[Ratio]:
    counts = {}

    def ours() -> None:
        meetings = read_ami(ami).recordings
        counts["events"] = sum(len(find_events(view, "pre", Protocol())) for each in meetings for view in each.views)
        counts["ours"] = sum(len(meeting.utterances) for meeting in meetings)

    our_seconds, peer_seconds = seconds(ours), seconds(functools.partial(_read_plainly, ami, counts))
    require_agreement("AMI's words", counts["ours"], counts["theirs"], 0)
    remark = f"{counts['events']} anchors, to be found in under 15 s; the peer only reads"
    yield Ratio("ami_events", peer_seconds, our_seconds, None, remark)


def _read_plainly(ami: Path, counts: dict[str, int]) -> None:
    """The same three layers, with no check, no addressee resolved and no event."""
    words = []
    with zipfile.ZipFile(ami) as archive:
        for name in archive.namelist():
            if name.endswith((".words.xml", ".dialog-act.xml", ".foa.xml")):
                timed = (w for w in ElementTree.fromstring(archive.read(name)).iter("w") if w.get("endtime"))
                spoken = (w for w in timed if w.get("starttime") and w.get("punc") is None)
                words += [(float(w.attrib["starttime"]), float(w.attrib["endtime"]), w.text) for w in spoken]
    counts["theirs"] = sum(end > start for start, end, _ in words)
