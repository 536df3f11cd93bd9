"""The dense head on Omni-sized rows, from float16 files on disk: a warm epoch, and the loss ablation's nine runs."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import torch

from benchmarks import peers
from benchmarks.flat import flat_task, on_disk, train_flat, warm_seconds
from benchmarks.measure import ON_GPU, TORCH_DEVICE, Ratio, best_seconds, require_agreement, seconds
from floorjax.base.progress import note, progress
from floorjax.base.threads import thread_pool
from floorjax.configs import loss_structure
from floorjax.models.floor import training_precision
from floorjax.models.objective import Batch, Constants, FloorLoss, Params, count_params, initial_params
from floorjax.runs.config import RunConfig
from floorjax.studies.schedule import capacity_for
from floorjax.training.loop import Training, fit_together
from floorjax.transforms.masked import Masked, NormStats

ROWS, SHAPE, BATCH = 72_000, (4, 2048), 512
EPOCHS = 9 if ON_GPU else 3  # the fastest counts, on both sides
SEEDS = range(3)
_ABLATION_SHARE = 1 if ON_GPU else 0.1  # of the rows; all would take a CPU half an hour
_TRIAL_STEPS = 50 if ON_GPU else 1


class _Peer(NamedTuple):
    """A way to write it in PyTorch. A tuned one has fused Adam and reads whole batches or, on a GPU, is one graph."""

    tuned: bool
    bfloat16: bool = False
    compiled: bool = False

    def __str__(self) -> str:
        return ("bfloat16" if self.bfloat16 else "float32") + (", compiled" if self.compiled else "")


_EAGER = _Peer(tuned=False)
_TUNED = [_Peer(True), _Peer(True, bfloat16=True), *([_Peer(True, bfloat16=True, compiled=True)] if ON_GPU else [])]


@dataclasses.dataclass
class _Rows(torch.utils.data.Dataset):
    """An index is one row or, for the tuned peer, a whole batch."""

    arrays: Mapping[str, np.memmap]
    stats: NormStats

    def __len__(self) -> int:
        return len(self.arrays["values"])

    def __getitem__(self, index: int | list[int]) -> tuple[np.ndarray, ...]:
        return tuple(np.take(np.asarray(self.arrays[name]), index, axis=0) for name in ("values", "states"))

    @functools.cached_property
    def resident(self) -> list[torch.Tensor]:
        return [peers.tensor(self.arrays[name]) for name in ("values", "states")]


def run(folder: Path, scale: float) -> Iterator[Ratio]:
    data, config = _random_rows(folder, ROWS * scale), _config("lstr-mce").changed({"epochs": 1 + EPOCHS})
    params = initial_params(config.model, {"state": SHAPE}, 0)
    _check(config, params, data)
    tuned, rounds = _fastest(_TUNED, config, params, data), []
    epochs = [_peer_epoch(peer, config, params, data) for peer in (_EAGER, tuned)]

    def their_turn() -> None:
        rounds.append([seconds(epoch) for epoch in epochs])
        note(f"round {len(rounds)} of {EPOCHS}")

    own = warm_seconds(train_flat(config, params, data.stats, data.arrays, [len(data)], folder, peer=their_turn))
    eager_seconds, tuned_seconds = np.min(rounds, 0)
    remark = f"{-(-len(data) // BATCH)} steps, ours in {training_precision(config.model)}"
    yield Ratio("dense_vs_eager", eager_seconds, own, 2.5, remark)
    yield Ratio("dense_vs_tuned", tuned_seconds, own, 1, f"the fastest peer is {tuned}")


def ablation(folder: Path, scale: float) -> Iterator[Ratio]:
    """From the seeds to nine trained models, first with compilation and then again without."""
    data = _random_rows(folder, ROWS * scale * _ABLATION_SHARE)
    configs = [_config(objective) for objective in loss_structure.OBJECTIVES]
    starts = [initial_params(config.model, {"state": SHAPE}, 0) for config in configs]
    # torch.compile would take many times longer than it saves in so short a job.
    peer = _fastest([each for each in _TUNED if not each.compiled], configs[0], starts[0], data)
    capacity = capacity_for(count_params(starts[0]))

    def train(config: RunConfig, seeds: range, name: str) -> None:
        trainings = []
        for seed in seeds:
            params, out = initial_params(config.model, {"state": SHAPE}, seed), folder / f"{name}-{seed}"
            task = flat_task(config.changed({"seed": seed}), params, data.stats, data.arrays, [len(data)])
            trainings.append(Training(task, config.optimiser, seed, out, math.inf, verbose=False))
        fit_together(trainings)

    def ours(name: str) -> None:
        groups = [SEEDS[first : first + capacity.together] for first in SEEDS[:: capacity.together]]
        with thread_pool(capacity.threads) as pool:
            jobs = [pool.submit(train, x, seeds, name + x.model.objective) for x in configs for seeds in groups]
            for job in progress(jobs, "our runs"):
                job.result()

    def theirs() -> None:
        vars(data).pop("resident", None)  # both sides start from the files
        for (config, params), _ in progress(list(itertools.product(zip(configs, starts, strict=True), SEEDS)), "peer"):
            epoch = _peer_epoch(peer, config, params, data)
            for _ in range(config.optimiser.epochs):
                epoch()

    cold, their_seconds = seconds(lambda: ours("cold")), seconds(theirs)
    remark = f"{configs[0].optimiser.epochs} epochs of {len(data)} rows; the fastest peer is {peer}"
    yield Ratio("loss_ablation", their_seconds, cold, 2 if ON_GPU else 1.2, remark)
    if ON_GPU:
        yield Ratio("loss_ablation_compiled", seconds(theirs), seconds(lambda: ours("warm")), None, "the same again")
    for config, params in zip(configs, starts, strict=True):
        _check(config, params, data)


def _config(objective: str) -> RunConfig:
    return loss_structure.get_config("easycom").base.changed({"objective": objective})


def _random_rows(folder: Path, count: float) -> _Rows:
    rng, rows = np.random.default_rng(0), max(int(count), 2 * BATCH)
    values = np.resize(rng.standard_normal((1009, *SHAPE), np.float32).astype(np.float16), (rows, *SHAPE))
    states = rng.integers(4, size=(rows, 10), dtype="i1")
    stats = NormStats(*rng.uniform(0.5, 1.5, (2, *SHAPE)).astype(np.float32))
    return _Rows(on_disk(folder, values=values, mask=np.ones(rows, bool), states=states), stats)


def _fastest(variants: Iterable[_Peer], config: RunConfig, params: Params, data: _Rows) -> _Peer:
    """By a few steps of each. Without bfloat16 instructions, for one, autocast is many times slower than float32."""

    def trial(peer: _Peer) -> float:
        epoch = _peer_epoch(peer, config, params, data)
        took = best_seconds(lambda: epoch(_TRIAL_STEPS), 3) / _TRIAL_STEPS
        note(f"the tuned peer in {peer} takes {1000 * took:.3g} ms a step")
        return took

    return min(variants, key=trial)


def _peer_epoch(peer: _Peer, config: RunConfig, params: Params, data: _Rows) -> Callable[..., None]:
    """A function that trains for an epoch, or for so many of its steps."""
    model, graphed, settings = peers.dense_head(params, config.model.dropout), peer.tuned and ON_GPU, config.optimiser
    optimiser = torch.optim.Adam(
        model.parameters(),
        settings.learning_rate,
        weight_decay=settings.weight_decay,
        fused=peer.tuned or None,
        capturable=graphed,
    )
    loss = functools.partial(_loss, model, config.model.objective, [*map(peers.tensor, data.stats)], peer.bfloat16)
    if graphed:
        values, states = data.resident
        at_rows = (torch.compile if peer.compiled else lambda x: x)(lambda rows: loss((values[rows], states[rows])))
        step = peers.replayed(functools.partial(_step, at_rows, optimiser), torch.arange(BATCH))
        batches = functools.partial(peers.shuffled_batches, len(data), BATCH)
    else:
        step, batches = functools.partial(_step, loss, optimiser), _loader(data, peer.tuned).__iter__

    def epoch(steps: int | None = None) -> None:
        for batch in itertools.islice(batches(), steps):
            step(batch)

    return epoch


def _loader(data: _Rows, tuned: bool) -> torch.utils.data.DataLoader:
    whole = torch.utils.data.BatchSampler(torch.utils.data.RandomSampler(data), BATCH, drop_last=False)
    options = {"batch_size": None, "sampler": whole} if tuned else {"batch_size": BATCH, "shuffle": True}
    if ON_GPU:  # on a few CPU cores, worker processes only slow it down
        options |= {"num_workers": 8, "pin_memory": True, "persistent_workers": True}
    return torch.utils.data.DataLoader(dataclasses.replace(data), **options)  # a copy, with nothing on the GPU


def _loss(
    model: torch.nn.Module, objective: str, stats: list[torch.Tensor], bfloat16: bool, batch: Iterable[torch.Tensor]
) -> torch.Tensor:
    values, states = (part.to(TORCH_DEVICE, non_blocking=True) for part in batch)
    rows = values.float().sub_(stats[0]).div_(stats[1]).flatten(1)
    with torch.autocast(TORCH_DEVICE.type, torch.bfloat16, enabled=bfloat16, cache_enabled=False):
        return peers.dense_loss(objective, model(rows), states)


def _step(loss: Callable, optimiser: torch.optim.Optimizer, batch: Any) -> None:
    optimiser.zero_grad()
    loss(batch).backward()
    optimiser.step()


def _check(config: RunConfig, params: Params, data: _Rows) -> None:
    """The loss, and the gradient of the widest layer, on one batch with no dropout."""
    values, mask, states = (np.array(array[:BATCH, None]) for array in data.arrays.values())
    batch = Batch({"state": Masked(values, mask)}, mask, {"states": states})
    loss = FloorLoss.of(config.model.changed({"dropout": 0}), ["dense"])

    def mean_loss(params: Params, batch: Batch) -> jax.Array:
        total, count = loss(params, Constants({"state": data.stats}, {}), batch, jax.random.key(0))["dense"]
        return total / count

    ours, gradients = jax.jit(jax.value_and_grad(mean_loss))(params, batch)
    model, stats = peers.dense_head(params, 0), [*map(peers.tensor, data.stats)]
    theirs = _loss(model, config.model.objective, stats, False, map(peers.tensor, data[list(range(BATCH))]))
    theirs.backward()
    require_agreement("dense loss", ours, theirs.item(), 1e-3)
    widest = next(model.parameters()).grad.T.cpu().numpy()
    require_agreement("dense gradient", np.sum(gradients["embed"]["kernel"], axis=0), widest.sum(axis=0), 0.15)
