"""MiniROADA: time to the same dev mAP on AMI, and one training step and one streaming step at full width."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks import peers
from benchmarks.flat import Epoch, on_disk, three_columns, train_flat, warm_seconds
from benchmarks.measure import TORCH_DEVICE, Ratio, best_seconds, require_agreement, seconds
from floorjax.base.progress import progress
from floorjax.configs import miniroad
from floorjax.corpora.ami import read_ami
from floorjax.features.oracle import activity, activity_tokens
from floorjax.features.stream import StreamSpec
from floorjax.models.objective import Params, initial_params, predict, state_for
from floorjax.protocol.labels import row_labels
from floorjax.protocol.settings import Protocol
from floorjax.protocol.splits import named_split
from floorjax.protocol.targets import dense_targets
from floorjax.runs.predict import TrainedModel
from floorjax.stats.ranking import average_precision
from floorjax.streaming.forecaster import Forecaster
from floorjax.transforms.masked import Masked, NormStats

WINDOW, STRIDE, BATCH = 128, 4, 64  # EgoSpeak's recipe
FULL_WIDTH = 7168
_CHECKS = 20  # of the peer's dev mAP, over its epoch
_DEV_ROWS = 4000
_SLACK = 0.002  # the target lies this far under the peer's best, which a lucky check could have set
_UNSCALED = NormStats(np.float32(0), np.float32(1))


class _View(NamedTuple):
    rows: np.ndarray
    states: np.ndarray


def time_to_score(folder: Path, scale: float, ami: Path) -> Iterator[Ratio]:
    train, dev = _views(ami, "train", max(1, round(34 * scale))), _views(ami, "dev", 6)
    dev_rows, dev_states = (np.stack([part[:_DEV_ROWS] for part in parts]) for parts in zip(*dev, strict=True))
    # An "epoch" is the stretch between two checks. The batch size and the rate are the shipped config's.
    config = miniroad.get_config("ami").changed({"inputs.audio": "", "epoch_share": 0.05, "epochs": 40})
    torch.manual_seed(0)
    params = initial_params(config.model, {"state": dev_rows.shape[2:]}, 0)
    peer = peers.MiniRoad(params, config.model.dropout)

    def theirs() -> np.ndarray:
        with torch.no_grad():
            return peer.eval()(peers.tensor(dev_rows))[0].softmax(-1).cpu().numpy()

    def ours(params: Params) -> np.ndarray:
        inputs, fresh = {"state": Masked(dev_rows, np.ones(dev_rows.shape[:2], bool))}, np.ones(len(dev), bool)
        return np.asarray(
            predict(config.model, params, {"state": _UNSCALED}, inputs, state_for(config.model, inputs), fresh)[0].dense
        )

    require_agreement("MiniROADA's forecast", ours(params), theirs(), 1e-3)
    optimiser = torch.optim.AdamW(peer.parameters(), config.optimiser.learning_rate, weight_decay=0.05)
    batches = _recipe_batches(train)
    steps = -(-sum(len(view.rows) for view in train) // (STRIDE * BATCH * _CHECKS))
    some = functools.partial(_peer_steps, peer, optimiser, batches, steps)
    curve = [Epoch(seconds(some), _mean_map(theirs(), dev_states)) for _ in progress(range(_CHECKS), "peer")]
    target = max(point.score for point in curve) - _SLACK

    rows, states = (np.concatenate(parts) for parts in zip(*train, strict=True))
    arrays = on_disk(folder, values=rows.astype(np.float16), mask=np.ones(len(rows), bool), states=states)
    lengths = [len(view.rows) for view in train]
    own = train_flat(
        config, params, _UNSCALED, arrays, lengths, folder / "run", score=lambda x: _mean_map(ours(x), dev_states)
    )
    remark = f"to {100 * target:.1f} mean mAP (oracle inputs); our first epoch compiles, in {own[0].seconds:.1f} s"
    yield Ratio("miniroad_time_to_score", _time_to(target, curve), _time_to(target, own), 10, remark)


def full_width(folder: Path, scale: float) -> Iterator[Ratio]:
    config, rng = miniroad.get_config("easycom").changed({"inputs.audio": "", "epochs": 4}), np.random.default_rng(0)
    params = initial_params(config.model, {"state": (FULL_WIDTH,)}, 0)
    peer, rows = (
        peers.MiniRoad(params, config.model.dropout).eval(),
        rng.standard_normal((2048, FULL_WIDTH), np.float32),
    )
    yield _stream_step(
        TrainedModel(config.model, params, {"state": _UNSCALED}), peer, rows[: max(20, int(150 * scale))]
    )

    view = _View(rows, rng.integers(4, size=(len(rows), 10), dtype="i1"))
    arrays = on_disk(folder, values=rows.astype(np.float16), mask=np.ones(len(rows), bool), states=view.states)
    # Windows are cut at a random offset, so this many rows fill two steps.
    ours = warm_seconds(train_flat(config, params, _UNSCALED, arrays, [len(rows) - WINDOW], folder / "run")) / 2
    optimiser = torch.optim.AdamW(peer.parameters(), 1e-4, weight_decay=0.05)
    theirs = best_seconds(functools.partial(_peer_steps, peer, optimiser, _recipe_batches([view]), 1), 1)
    remark = f"one step, in which {config.batching.batch_size * WINDOW} rows get a loss against the recipe's {BATCH}"
    yield Ratio("miniroad_full_width_step", theirs, ours, None, remark)


def _stream_step(model: TrainedModel, peer: peers.MiniRoad, rows: np.ndarray) -> Ratio:
    spec = StreamSpec(
        name="state", kind="vector", shape=rows.shape[1:], dtype="float32", privileged=False, per_view=False, origin={}
    )
    forecaster = Forecaster(model, {"state": spec})

    def ours() -> np.ndarray:
        state = forecaster.start()
        for row in rows:
            decision, state = forecaster.step(state, {"state": row})
        return decision.dense

    @torch.inference_mode()
    def theirs() -> np.ndarray:
        state = None
        for row in rows:
            logits, state = peer(torch.from_numpy(row).to(TORCH_DEVICE)[None, None], state)
            forecast = logits.softmax(-1).cpu().numpy()
        return forecast[0, 0]

    require_agreement("the streamed forecast", ours(), theirs(), 1e-3)
    weights = [parameter.detach() for parameter in peer.parameters()]
    sides = theirs, ours, lambda: [weight.sum() for _ in rows for weight in weights]
    peer_seconds, our_seconds, reading = np.min([[seconds(side) for side in sides] for _ in range(5)], 0) / len(rows)
    return Ratio(
        "stream_step", peer_seconds, our_seconds, 2, f"merely summing the weights takes {1000 * reading:.2f} ms"
    )


def _views(ami: Path, split: str, count: int) -> list[_View]:
    names = sorted(name for name, own in named_split("ami").items() if own == split)
    meetings = read_ami(ami, names[:: len(names) // count][:count]).recordings
    return [
        _View(
            np.concatenate(
                [make(view).values.reshape(view.recording.rows, -1) for make in (activity, activity_tokens)],
                1,
                dtype="f",
            ),
            row_labels(view, dense_targets(view, Protocol()), [])["states"],
        )
        for meeting in meetings
        for view in meeting.views
    ]


def _recipe_batches(views: Sequence[_View]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Each recording gets 127 zero rows in front, and windows end at every fourth row."""
    rows = peers.tensor(np.concatenate([np.pad(view.rows, [(WINDOW - 1, 0), (0, 0)]) for view in views]))
    states = np.concatenate([np.pad(view.states, [(WINDOW - 1, 0), (0, 0)], constant_values=-1) for view in views])
    targets = torch.nn.functional.normalize(peers.tensor(three_columns(states)), dim=-1)
    rng, past = np.random.default_rng(0), torch.arange(1 - WINDOW, 1, device=TORCH_DEVICE)
    while True:
        ends = rng.permutation(np.flatnonzero((states >= 0).all(axis=1))[rng.integers(STRIDE) :: STRIDE])
        yield from ((rows[last[:, None] + past], targets[last]) for last in peers.tensor(ends).split(BATCH))


def _peer_steps(peer: peers.MiniRoad, optimiser: torch.optim.Optimizer, batches: Iterator, steps: int) -> None:
    for rows, targets in itertools.islice(batches, steps):
        optimiser.zero_grad()
        peers.multi_label_cross_entropy(peer.train()(rows, last_only=True)[0], targets).backward()
        optimiser.step()


def _mean_map(forecast: np.ndarray, states: np.ndarray) -> float:
    targets = three_columns(states).astype(bool)
    cells = itertools.product(range(10), range(3))
    return float(
        np.mean([average_precision(forecast[:, :, k, c].ravel(), targets[:, :, k, c].ravel()) for k, c in cells])
    )


def _time_to(target: float, curve: Sequence[Epoch]) -> float:
    elapsed = np.cumsum([point.seconds for point in curve])
    return next((float(time) for time, point in zip(elapsed, curve, strict=True) if point.score >= target), np.inf)
