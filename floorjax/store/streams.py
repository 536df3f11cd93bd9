"""Each stream is an immutable TFDS dataset of row blocks, with its description and statistics beside it."""

import collections
import hashlib
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from floorjax.base.errors import FloorjaxError, error_context, listed, raise_if_disk_full
from floorjax.base.locks import exclusive
from floorjax.base.progress import progress
from floorjax.base.reading import read_array, read_stored
from floorjax.base.settings import Settings, validated
from floorjax.base.writing import atomic_folder, write_stored
from floorjax.features.stream import Block, StreamSpec
from floorjax.store.lazy_tensorflow import tensorflow
from floorjax.store.prepared import STREAMS, Entry, PreparedDataset

FORMAT = 2  # ArrayRecord files; format 1 has TFRecord files, which only TensorFlow reads
_DESCRIPTION = "stream.json"
_MOMENTS = "moments.npy"
_TFDS_VERSION = "1.0.0"
_BLOCK_VALUES = 1 << 21
_BLOCKS_A_FILE = 1024


class Stream(Settings):
    """A stored stream's description: its spec, its digest, and each key's rows and people."""

    spec: StreamSpec
    digest: str
    rows: dict[str, int]  # by key, in stored order
    people: dict[str, tuple[str, ...]]
    masked_rows: int  # rows inside a valid span with nothing unmasked

    def key(self, entry: Entry, view: str) -> str:
        """The key under which a view's rows are stored: its own name, or its recording's if the views share them."""
        return view if self.spec.per_view else entry.name


def value_dtype(spec: StreamSpec) -> np.dtype:
    """The NumPy dtype in which a stream's values are stored."""
    if spec.dtype == "bfloat16":
        import ml_dtypes  # noqa: F401  # it teaches NumPy the name, and takes a third of a small `prepare` to import
    return np.dtype(spec.dtype)


def stream_names(data: PreparedDataset) -> list[str]:
    """The names of the dataset's completely stored streams, sorted."""
    return sorted(path.parent.name for path in (data.folder / STREAMS).glob(f"[!.]*/{_DESCRIPTION}"))


def open_stream(data: PreparedDataset, name: str) -> Stream:
    """Reads a stored stream's description. Raises FloorjaxError if the dataset has none of this name."""
    if name not in (present := stream_names(data)):
        raise FloorjaxError(
            f"{data.folder}: has no stream {name!r} (it has {listed(present, 20)}); add it with `floorjax features` "
            "or `floorjax extract`, or point the config's inputs at another"
        )
    path = data.folder / STREAMS / name / _DESCRIPTION
    return validated(Stream, read_stored(path, FORMAT, older=[1]), path)


def add_stream(data: PreparedDataset, spec: StreamSpec, blocks: Iterable[Block]) -> Stream:
    """Stores a stream in bounded memory. Adding the same one again changes nothing; another of its name is refused.

    Rows outside the valid spans are masked, and values under a mask are stored as zero.
    """
    folder = data.folder / STREAMS / spec.name
    with exclusive(folder.with_name(f".{spec.name}.writing"), folder):
        if spec.name not in stream_names(data):
            with atomic_folder(folder) as scratch:
                return _write(data, spec, blocks, scratch)
        scratch = folder.with_name(f".again-{spec.name}")
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            if (again := _write(data, spec, blocks, scratch)) != open_stream(data, spec.name):
                raise FloorjaxError(
                    f"{folder}: another stream has this name, and streams never change; pick a new name"
                )
            return again
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def stored_blocks(data: PreparedDataset, stream: Stream) -> Iterator[tuple[bytes, bytes]]:
    """The raw values and masks, in stored order. The digest is checked once the last has been read."""
    folder = data.folder / STREAMS / stream.spec.name
    digest = hashlib.sha256()
    with error_context(f"{folder}: damaged", RuntimeError, ValueError, IndexError, FileNotFoundError):
        for block in _read_records(folder / _TFDS_VERSION):
            digest.update(block["values"])
            digest.update(block["mask"])
            yield block["values"], block["mask"]
        if digest.hexdigest() != stream.digest:
            raise FloorjaxError("its rows do not match their digest")


def stream_moments(data: PreparedDataset, stream: Stream, recordings: Sequence[str]) -> np.ndarray:
    """(3, *feature_shape): the count, sum and sum of squares of the unmasked values in these recordings alone."""
    moments = read_array(data.folder / STREAMS / stream.spec.name / _MOMENTS)
    chosen = set(recordings)
    return sum((moments[index] for index, name in enumerate(data.entries) if name in chosen), np.zeros_like(moments[0]))


def _read_records(folder: Path) -> Iterator[Mapping[str, Any]]:
    import tensorflow_datasets as tfds

    builder = tfds.builder_from_directory(folder)
    if builder.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:
        yield from builder.as_data_source("rows")
        return
    with error_context("its TFRecord files", tensorflow().errors.OpError):
        in_order = tfds.ReadConfig(interleave_cycle_length=1, try_autocache=False, override_buffer_size=1 << 20)
        yield from builder.as_dataset(split="rows", read_config=in_order).as_numpy_iterator()


def _write_records(folder: Path, records: Iterable[Mapping[str, Any]]) -> None:
    import tensorflow_datasets as tfds

    folder.mkdir(parents=True)
    identity = tfds.core.DatasetIdentity("stream", tfds.core.Version(folder.name), str(folder), module_name="floorjax")
    raw = tfds.features.Tensor(shape=(), dtype=np.str_)
    features = tfds.features.FeaturesDict({"key": raw, "first_row": np.int64, "values": raw, "mask": raw})
    info = tfds.core.DatasetInfo(builder=identity, features=features)
    writer = tfds.core.SequentialWriter(info, _BLOCKS_A_FILE, file_format="array_record")
    writer.initialize_splits(["rows"])
    try:
        writer.add_examples({"rows": records})  # in one call, since each rewrites the metadata
        writer.close_all()
    except RuntimeError as error:  # ArrayRecord's only type
        raise_if_disk_full(error, folder)
        raise


def _write(data: PreparedDataset, spec: StreamSpec, blocks: Iterable[Block], folder: Path) -> Stream:
    entries = {
        key: entry for entry in data.entries.values() for key in (entry.views if spec.per_view else [entry.name])
    }
    position = {name: index for index, name in enumerate(data.entries)}
    moments = np.zeros((len(position), 3, *spec.feature_shape))
    rows: dict[str, int] = collections.defaultdict(int)
    people, digest, masked_rows = {}, hashlib.sha256(), 0

    def record(block: Block) -> dict[str, Any]:
        nonlocal masked_rows
        entry, first_row = entries[block.key], rows[block.key]
        if block.key != next(reversed(rows)):
            raise ValueError(f"the blocks of {block.key} are not consecutive")
        inside = _inside_spans(entry, first_row, len(block.mask))
        values, mask = _masked(block, inside, spec, first_row)
        flat = values.astype(np.float32).reshape(-1, moments[0, 0].size)
        count = mask.sum() * (spec.shape[0] if spec.kind == "tokens" else 1)
        sums = np.einsum("ij->j", flat, dtype=np.float64), np.einsum("ij,ij->j", flat, flat, dtype=np.float64)
        moments[position[entry.name]] += np.reshape([np.full(flat.shape[1], count), *sums], moments.shape[1:])
        masked_rows += int((inside & ~mask.reshape(len(mask), -1).any(axis=1)).sum())
        content = {"values": values.tobytes(), "mask": mask.tobytes()}
        digest.update(content["values"])
        digest.update(content["mask"])
        rows[block.key] += len(mask)
        people[block.key] = block.people
        return {"key": block.key, "first_row": first_row, **content}

    pieces = progress(_in_pieces(blocks, spec), f"storing {spec.name}, blocks")
    _write_records(folder / _TFDS_VERSION, map(record, pieces))
    if wrong := [key for key, entry in entries.items() if rows[key] != entry.rows]:
        raise FloorjaxError(f"stream {spec.name}: {wrong[0]} has {rows[wrong[0]]} rows, not {entries[wrong[0]].rows}")
    stream = Stream(spec=spec, digest=digest.hexdigest(), rows=rows, people=people, masked_rows=masked_rows)
    np.save(folder / _MOMENTS, moments)
    write_stored(folder / _DESCRIPTION, FORMAT, stream.plain())
    return stream


def _in_pieces(blocks: Iterable[Block], spec: StreamSpec) -> Iterator[Block]:
    step = max(1, _BLOCK_VALUES // int(np.prod(spec.shape)))
    for block in blocks:
        if block.values.shape[1:] != spec.shape or block.mask.shape != (len(block.values), *spec.mask_shape):
            raise FloorjaxError(
                f"stream {spec.name}: {block.key} has values {block.values.shape} and mask {block.mask.shape}, "
                f"but its rows are declared as {spec.shape} and {spec.mask_shape}"
            )
        for start in range(0, len(block.mask), step):
            yield block._replace(values=block.values[start : start + step], mask=block.mask[start : start + step])


def _inside_spans(entry: Entry, first_row: int, count: int) -> np.ndarray:
    inside = np.zeros(count, bool)
    for start, stop in entry.row_spans:
        inside[max(start - first_row, 0) : max(stop - first_row, 0)] = True
    return inside


def _masked(block: Block, inside: np.ndarray, spec: StreamSpec, first_row: int) -> tuple[np.ndarray, np.ndarray]:
    mask = block.mask.astype(bool) & inside.reshape(-1, *[1] * len(spec.mask_shape))
    with np.errstate(over="ignore"):
        values = np.array(block.values, value_dtype(spec))
    values[~mask] = 0
    if not (finite := np.isfinite(values)).all():
        row = first_row + int(np.argwhere(~finite)[0, 0])
        raise FloorjaxError(f"stream {spec.name}: {block.key}, row {row} is not finite as {spec.dtype}")
    return values, mask
