"""What a feature file holds: counts, missing shares, and source videos that splits share."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.tables import Number, Table
from floorjax.sentiment.clips import MODALITIES, POLARITIES, Clips, polarity
from floorjax.sentiment.files import FeatureFile
from floorjax.sentiment.planted import SIMULATED
from floorjax.stats.ratios import ratio

DEVELOPMENT = ("train", "valid")  # the splits whose labels may be read before the lock


class Audit(NamedTuple):
    """A feature file's counts by split, the source videos that splits share, and whether it is simulated."""

    splits: dict[str, dict[str, Any]]
    shared_videos: dict[str, list[str]]  # by pair of splits
    simulated: bool

    def warnings(self) -> list[str]:
        """The caveats that apply to any score on this file."""
        lines = []
        if self.simulated:
            lines.append("SIMULATED clips with a planted signal: these scores say nothing about real data.")
        for pair, videos in self.shared_videos.items():
            if videos:
                lines.append(f"LEAK: {pair} share {len(videos)} source videos ({listed(videos, 3)}).")
        for split, found in self.splits.items():
            if rows := found["rows_past_the_text"]:
                lines.append(f"{split}: {rows} audio or vision rows lie past the attention mask's end, and are unused.")
            if repeats := found["repeated_ids"]:
                lines.append(f"{split}: {repeats} clips repeat an earlier clip's ID.")
            if absent := [name for name, clips in found["clips_without"].items() if clips == found["clips"]]:
                lines.append(f"{split}: no clip has any observed {' or '.join(absent)}.")
        if any(found["videos"] == found["clips"] > 1 for found in self.splits.values()):
            lines.append("Where no two clips name the same source video, each clip counts as a video of its own.")
        return lines

    def table(self) -> Table:
        """The counts and missing shares as a report table, one row a split."""
        rows = [
            [
                split,
                found["clips"],
                found["videos"],
                Number(found["mean_length"], scale=1),
                " / ".join(map(str, found["polarities"].values())) if found["polarities"] else "unread",
                *(Number(share) for share in found["missing_share"].values()),
                " / ".join(map(str, found["clips_without"].values())),
                found["non_finite_values"],
            ]
            for split, found in self.splits.items()
        ]
        missing = [f"{name} missing" for name in MODALITIES]
        columns = ["split", "clips", "videos", "length", "neg / neu / pos", *missing, "clips with no T / A / V"]
        caption = (
            "Missing shares are percentages of the positions inside clips; audio and vision are never observed at "
            f"[CLS] and [SEP]. {sum(map(len, self.shared_videos.values()))} source videos are shared between splits."
        )
        return Table("audit", "The data", [*columns, "non-finite values"], rows, caption)


def read_splits(file: FeatureFile) -> dict[str, Clips]:
    """Reads every split of a file, which must agree in their widths. Only train and valid come with their labels."""
    splits = {name: file.clips(name, labelled=name in DEVELOPMENT) for name in file.splits}
    if len({tuple(clips.widths.values()) for clips in splits.values()}) > 1:
        found = listed(f"{name} {tuple(clips.widths.values())}" for name, clips in splits.items())
        raise FloorjaxError(f"{file.path}: the splits' text, audio and vision widths differ: {found}")
    return splits


def audit(splits: Mapping[str, Clips]) -> Audit:
    """Counts each split's clips and missing values, and finds the source videos that splits share."""
    videos = {name: set(clips.videos.tolist()) for name, clips in splits.items()}
    return Audit(
        {name: _counts(clips) for name, clips in splits.items()},
        {f"{a} and {b}": sorted(videos[a] & videos[b]) for a, b in itertools.combinations(videos, 2)},
        any(video.startswith(f"{SIMULATED}-") for names in videos.values() for video in names),
    )


def _counts(clips: Clips) -> dict[str, Any]:
    streams, labelled = {name: clips.streams[name] for name in MODALITIES}, not np.isnan(clips.labels).any()
    classes = np.bincount(polarity(clips.labels), minlength=len(POLARITIES)).tolist() if labelled else []
    past = (streams[name].values[~clips.inside] for name in ("audio", "vision"))
    return {
        "clips": len(clips),
        "videos": len(set(clips.videos)),
        "repeated_ids": len(clips) - len(set(clips.ids)),
        "positions": clips.inside.shape[1],
        "widths": clips.widths,
        "mean_length": float(clips.lengths.mean()),
        "polarities": dict(zip(POLARITIES, classes, strict=False)),
        "missing_share": {name: 1 - ratio(mask.sum(), clips.lengths.sum()) for name, (_, mask) in streams.items()},
        "clips_without": {name: int((~mask.any(axis=1)).sum()) for name, (_, mask) in streams.items()},
        "non_finite_values": sum(int((~np.isfinite(x)).sum(axis=2)[clips.inside].sum()) for x, _ in streams.values()),
        "rows_past_the_text": sum(int((np.isfinite(rows) & (rows != 0)).any(axis=1).sum()) for rows in past),
    }
