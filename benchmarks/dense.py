"""One epoch of the dense head on Omni-sized rows, from float16 files on disk."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

from benchmarks import peers
from benchmarks.flat import on_disk, three_columns, train_flat, warm_seconds
from benchmarks.measure import ON_GPU, TORCH_DEVICE, Ratio, require_agreement, seconds
from floorjax.configs import loss_structure
from floorjax.models.objective import Batch, Constants, FloorLoss, Params, initial_params
from floorjax.runs.config import RunConfig
from floorjax.transforms.masked import Masked, NormStats

ROWS, SHAPE, BATCH = 72_000, (4, 2048), 512
EPOCHS = 9 if ON_GPU else 4  # the fastest counts, on both sides


class _Rows(torch.utils.data.Dataset):
    """An index is one row or, for the tuned peer, a whole batch."""

    def __init__(self, arrays: Mapping[str, np.memmap]) -> None:
        self.values, self.targets = np.asarray(arrays["values"]), three_columns(np.asarray(arrays["states"]))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int | list[int]) -> tuple[np.ndarray, np.ndarray]:
        return np.take(self.values, index, axis=0), self.targets[index]


def run(folder: Path, scale: float) -> Iterator[Ratio]:
    rng, rows = np.random.default_rng(0), int(ROWS * scale)
    config = loss_structure.get_config("easycom").base.changed({"objective": "lstr-mce", "epochs": 1 + EPOCHS})
    values = np.resize(rng.standard_normal((1009, *SHAPE), np.float32).astype(np.float16), (rows, *SHAPE))
    arrays = on_disk(
        folder, values=values, mask=np.ones(rows, bool), states=rng.integers(4, size=(rows, 10), dtype="i1")
    )
    del values
    stats = NormStats(*rng.uniform(0.5, 1.5, (2, *SHAPE)).astype(np.float32))
    params = initial_params(config.model, {"state": SHAPE}, 0)
    _check(config, params, stats, arrays)

    epochs, rounds = [_peer_epoch(config, params, stats, _Rows(arrays), tuned) for tuned in (False, True)], []
    own = train_flat(
        config, params, stats, arrays, [rows], folder / "run", peer=lambda: rounds.append([*map(seconds, epochs)])
    )
    for name, theirs, target in zip(("dense_vs_eager", "dense_vs_tuned"), np.min(rounds, 0), (2.5, 1), strict=True):
        yield Ratio(name, theirs, warm_seconds(own), target, f"{-(-rows // BATCH)} steps")


def _peer_epoch(config: RunConfig, params: Params, stats: NormStats, data: _Rows, tuned: bool) -> Callable[[], object]:
    model, graphed = peers.dense_head(params, config.model.dropout), tuned and ON_GPU
    optimiser = torch.optim.Adam(model.parameters(), 7e-5, weight_decay=5e-5, fused=tuned, capturable=graphed)
    loss = functools.partial(_loss, model, NormStats(*map(peers.tensor, stats)), tuned)
    return _resident_epoch(loss, optimiser, data) if graphed else _loaded_epoch(loss, optimiser, data, tuned)


def _loss(model: torch.nn.Module, stats: NormStats, tuned: bool, batch: Iterable[torch.Tensor]) -> torch.Tensor:
    values, targets = (part.to(TORCH_DEVICE, non_blocking=True) for part in batch)
    rows = values.float().sub_(stats.loc).div_(stats.scale).flatten(1)
    with torch.autocast(TORCH_DEVICE.type, torch.bfloat16, enabled=tuned):
        return peers.multi_label_cross_entropy(model(rows), targets)


def _step(loss: Callable, optimiser: torch.optim.Optimizer, batch: Any) -> None:
    optimiser.zero_grad()
    loss(batch).backward()
    optimiser.step()


def _loaded_epoch(loss: Callable, optimiser: torch.optim.Optimizer, data: _Rows, tuned: bool) -> Callable[[], object]:
    whole = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(data), BATCH, drop_last=False)
    options = {"batch_size": None, "sampler": whole} if tuned else {"batch_size": BATCH, "shuffle": True}
    if ON_GPU:  # on a few CPU cores, worker processes only slow it down
        options |= {"num_workers": 8, "pin_memory": True, "persistent_workers": True}
    loader = torch.utils.data.DataLoader(data, **options)
    for batch in itertools.islice(loader, 3):
        _step(loss, optimiser, batch)
    return lambda: [_step(loss, optimiser, batch) for batch in loader]


def _resident_epoch(loss: Callable, optimiser: torch.optim.Optimizer, data: _Rows) -> Callable[[], object]:
    """The rows stay on the GPU, the loss is compiled, and a step is one graph."""
    values, targets = peers.tensor(data.values), peers.tensor(data.targets)
    compiled = torch.compile(lambda rows: loss((values[rows], targets[rows])))
    step = peers.replayed(functools.partial(_step, compiled, optimiser), torch.arange(BATCH))
    return lambda: [step(rows) for rows in peers.shuffled_batches(len(data), BATCH)]


def _check(config: RunConfig, params: Params, stats: NormStats, arrays: Mapping[str, np.memmap]) -> None:
    """The loss, and the gradient of the widest layer, on one batch with no dropout."""
    values, mask, states = (np.array(array[:BATCH, None]) for array in arrays.values())
    batch, loss = (
        Batch({"state": Masked(values, mask)}, mask, {"states": states}),
        FloorLoss(config.model.changed({"dropout": 0})),
    )

    def mean_loss(params: Params) -> jax.Array:
        total, count = loss(params, Constants({"state": stats}, {}), batch, jax.random.key(0))["dense"]
        return total / count

    ours, gradients = jax.jit(jax.value_and_grad(mean_loss))(params)
    model = peers.dense_head(params, 0)
    theirs = _loss(
        model, NormStats(*map(peers.tensor, stats)), False, map(peers.tensor, _Rows(arrays)[list(range(BATCH))])
    )
    theirs.backward()
    require_agreement("dense loss", ours, theirs.item(), 1e-3)
    widest = next(model.parameters()).grad.T.cpu().numpy()
    require_agreement("dense gradient", gradients["embed"]["kernel"].sum(axis=0), widest.sum(axis=0), 0.15)
