"""What `extract` shows of stored cues, so that a shifted box or a wrong wearer is seen before any training."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from floorjax.base.progress import progress
from floorjax.base.tables import Cell, Number, Table
from floorjax.base.writing import atomic_file
from floorjax.corpora.registry import facts_of
from floorjax.extraction.decoding import Media
from floorjax.features.cues import FACE_FEATURES
from floorjax.features.oracle import activity_tokens
from floorjax.input_pipeline.columns import stream_columns, view_names
from floorjax.stats.ratios import ratio
from floorjax.store.prepared import PreparedDataset
from floorjax.store.streams import Stream
from floorjax.timeline.clock import ROW_MS
from floorjax.timeline.recording import MediaFile

SHEETS = "sheets"
_COLUMNS, _CROPS, _CROP_PX, _TEXT_PX = 6, 24, 200, 52
_MARGIN = 2.2


def speech_agreement(data: PreparedDataset, stream: Stream) -> Table:
    """The speech cues beside the annotations, in 50 ms steps. Test recordings are left out."""
    values, mask = stream_columns(data, stream)
    first_rows, counts = dict(zip(view_names(data), values.first_rows, strict=True)), np.zeros((2, 2, 2))
    for view in data.views(data.names("train", "dev")):
        rows = first_rows[view.name] + np.arange(view.recording.rows)
        valid = mask.mapped()[rows]
        heard, spoken = values.mapped()[rows][valid] > 0.5, activity_tokens(view).values[valid] >= 0.5
        np.add.at(counts, (np.arange(2), spoken.astype(int), heard.astype(int)), 1)
    lines: list[list[Cell]] = [
        [side, *(Number(ratio(steps[1], steps.sum())) for steps in own[::-1])]
        for side, own in zip(("wearer", "others"), counts, strict=True)
    ]
    title = f"{stream.spec.name} against the annotations of train and dev"
    return Table("agreement", title, ["", "speech heard (%)", "silence taken for speech (%)"], lines)


def write_sheet(data: PreparedDataset, stream: Stream, files: Mapping[str, Sequence[MediaFile]]) -> Path | None:
    """Draws evenly spread faces from the video, each with its stored box and cues. None if there is no face."""
    values, mask = (column.mapped() for column in stream_columns(data, stream))
    seen, starts = np.argwhere(mask), np.cumsum([0, *stream.rows.values()])
    chosen, tiles = seen[np.linspace(0, len(seen) - 1, min(len(seen), _CROPS)).astype(int)], []
    for name, (start, stop) in zip(progress(list(stream.rows), "sheet"), itertools.pairwise(starts), strict=True):
        if not len(own := chosen[(start <= chosen[:, 0]) & (chosen[:, 0] < stop)]):
            continue
        cutoffs = ((own[:, 0] - start + 1) * ROW_MS).tolist()
        frames = Media(files[name], has_strip=facts_of(data.manifest.corpus).has_photo_strip).frames_before(cutoffs)
        for (place, slot), cutoff, frame in zip(own, cutoffs, frames, strict=True):
            if frame:  # its video may be on another host
                cues = dict(zip(FACE_FEATURES, values[place, slot].tolist(), strict=True))
                tiles.append(_tile(frame.image(), cues, f"{cutoff / 1000:.1f} s, {stream.people[name][slot]}, {name}"))
    if not tiles:
        return None
    width, height = tiles[0].size
    sheet = Image.new("RGB", (width * min(len(tiles), _COLUMNS), height * -(-len(tiles) // _COLUMNS)), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (index % _COLUMNS * width, index // _COLUMNS * height))
    with atomic_file(path := data.folder / SHEETS / f"{stream.spec.name}.png") as scratch:
        sheet.save(scratch)
    return path


def _tile(image: Image.Image, cues: Mapping[str, float], title: str) -> Image.Image:
    centre, size = np.multiply([[cues["x"], cues["y"]], [cues["width"], cues["height"]]], image.size)
    reach = size.max() * _MARGIN / 2
    tile = Image.new("RGB", (_CROP_PX + 8, _CROP_PX + _TEXT_PX), "white")
    tile.paste(image.crop((*(centre - reach), *(centre + reach))).resize((_CROP_PX, _CROP_PX)))
    half, draw = size / reach * _CROP_PX / 4, ImageDraw.Draw(tile)
    draw.rectangle((*(_CROP_PX / 2 - half), *(_CROP_PX / 2 + half)), outline="#e69f00", width=2)
    speech = f"speaking {cues['speaking']:.2f}, facing {cues['facing']:.2f}"
    pose = f"yaw {90 * cues['yaw']:.0f}, pitch {90 * cues['pitch']:.0f}"
    draw.text((2, _CROP_PX + 1), "\n".join([title, speech, pose]), fill="black", font_size=12, spacing=3)
    return tile
