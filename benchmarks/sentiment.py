"""One epoch of the sentiment study's default model, on 3,395 clips that are already normalised and in memory."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np
import torch
from torch import nn

from benchmarks.flat import timed_epochs, warm_seconds
from benchmarks.measure import ON_GPU, TORCH_DEVICE, Ratio, best_seconds, require_agreement
from benchmarks.peers import gru_weights, linear, replayed, shuffled_batches, tensor
from floorjax.sentiment.clips import MODALITIES, Clips, fit_norm_stats, standardised
from floorjax.sentiment.conditions import shifted, training_blocks
from floorjax.sentiment.config import StudyConfig
from floorjax.sentiment.files import FeatureFile
from floorjax.sentiment.model import outputs, training_task
from floorjax.sentiment.network import POOLING_SHARPNESS, Params, projection_scale
from floorjax.sentiment.planted import Planting, write_planted

EPOCHS = 3  # timed, after one that is not


class _Concat(nn.Module):
    """There are two right ways to skip padding in a BiGRU: pack the clips, or reverse each one for a second GRU."""

    def __init__(self, params: Params, dropout: float, packed: bool) -> None:
        super().__init__()
        judge, self.packed = params["judge"], packed
        self.kernels = nn.ParameterList(tensor(params["projections"][name]) for name in MODALITIES)
        self.mix, self.hidden, self.head = (linear(judge[name]) for name in ("mix", "hidden", "head"))
        self.pools = nn.ModuleList(linear(judge[f"pool_{index}"]) for index in range(2))
        self.drop_channels, self.drop = nn.Dropout1d(dropout), nn.Dropout(dropout)
        ahead, back = (jax.tree.map(lambda leaf, index=index: leaf[index], judge["bigru"]) for index in range(2))
        states = [gru_weights(ahead) | gru_weights(back, "_reverse")] if packed else map(gru_weights, (ahead, back))
        self.grus, width = nn.ModuleList(), len(ahead["bias"])
        for state in states:
            self.grus.append(nn.GRU(width, width, batch_first=True, bidirectional=packed))
            self.grus[-1].load_state_dict(state)
        self.to(TORCH_DEVICE)

    def forward(self, values: list[torch.Tensor], observed: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        embedded = [
            (rows @ (kernel * projection_scale(len(kernel)))) * observed[..., index, None]
            for index, (rows, kernel) in enumerate(zip(values, self.kernels, strict=True))
        ]
        joined = torch.cat([self.drop_channels(torch.cat(embedded, -1).mT).mT, observed], -1)
        position, ends = torch.arange(joined.shape[1], device=TORCH_DEVICE), lengths[:, None]
        fused, inside = 2 * nn.functional.glu(self.mix(joined)), position < ends
        if self.packed:
            packed = nn.utils.rnn.pack_padded_sequence(fused, lengths.cpu(), batch_first=True, enforce_sorted=False)
            both = nn.utils.rnn.pad_packed_sequence(self.grus[0](packed)[0], True, total_length=len(position))[0]
            states = both.chunk(2, -1)
        else:
            mirrored = torch.where(inside, ends - 1 - position, position)[..., None].expand_as(fused)
            states = (self.grus[0](fused)[0], self.grus[1](fused.gather(1, mirrored))[0])
        pooled = []
        for pool, state in zip(self.pools, states, strict=True):
            attention = (POOLING_SHARPNESS * pool(state)[..., 0]).masked_fill(~inside, -math.inf).softmax(-1)
            pooled.append((torch.stack([inside / ends, attention], 1) @ state).flatten(1))
        return self.head(self.hidden(self.drop(torch.cat(pooled, -1))).relu())


def run(folder: Path, scale: float) -> Iterator[Ratio]:
    config = StudyConfig().changed({"epochs": 1 + EPOCHS, "batch_size": 32})
    planting = Planting(train=max(int(Planting().train * scale), 32), valid=1, test=1, frames_a_position=2)
    clips = FeatureFile(write_planted(planting, folder / "clips")[0]).clips("train", labelled=True)
    clips = standardised(clips, fit_norm_stats(clips))
    task = training_task(config, "concat", 0, clips, None)
    epochs = timed_epochs(task, config.training.optimiser, folder / "run")

    few = clips.take(np.arange(32))
    (expected,) = outputs("concat", config.network, task.params, few, [shifted(few, 0)])
    values, peers = [tensor(clips.streams[name].values.astype(np.float32)) for name in MODALITIES], {}
    for name, packed in (("packed", True), ("padded", False)):
        model = _Concat(task.params, config.network.dropout, packed)
        theirs = model.eval()([rows[: len(few)] for rows in values], tensor(few.observed), tensor(few.lengths))
        require_agreement("sentiment outputs", expected, theirs.detach().cpu().numpy(), 0.01)
        del theirs  # its autograd nodes would tie a CUDA graph to the default stream
        peers[name] = best_seconds(_epoch(model.train(), config, clips, values), EPOCHS)
    faster = min(peers, key=peers.__getitem__)
    remark = f"{task.steps_per_epoch} steps; the faster peer is {faster}"
    yield Ratio("sentiment_epoch", peers[faster], warm_seconds(epochs), 2, remark)


def _epoch(model: _Concat, config: StudyConfig, clips: Clips, values: list[torch.Tensor]) -> Callable[[], None]:
    training, settings = config.training, config.training.optimiser
    optimiser = torch.optim.AdamW(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True, capturable=ON_GPU
    )
    kept, lengths, labels = tensor(clips.observed), tensor(clips.lengths), tensor(clips.labels)

    def step(rows: torch.Tensor) -> None:
        found = model([modality.index_select(0, rows) for modality in values], kept[rows], lengths[rows])
        loss = nn.functional.cross_entropy(found[:, :-1], labels[rows].sign().long() + 1)
        optimiser.zero_grad()
        (loss + nn.functional.l1_loss(found[:, -1], labels[rows])).backward()
        nn.utils.clip_grad_norm_(model.parameters(), settings.clip_norm)
        optimiser.step()

    run_step = step if model.packed else replayed(step, torch.arange(training.batch_size))  # packing reads lengths

    def epoch() -> None:
        kept.copy_(tensor(clips.observed & ~training_blocks(np.random.default_rng(0), clips, training.masked_share)))
        for rows in shuffled_batches(len(clips), training.batch_size):
            run_step(rows)

    return epoch
