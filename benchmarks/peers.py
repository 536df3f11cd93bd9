"""The floor models as a PyTorch user would write them. They take floorjax's weights, so both sides can be checked."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks.measure import ON_GPU, TORCH_DEVICE

HORIZONS = 10


def tensor(array: Any) -> torch.Tensor:
    return torch.from_numpy(np.array(array)).to(TORCH_DEVICE)


def replayed(step: Callable[[torch.Tensor], Any], example: torch.Tensor) -> Callable[[torch.Tensor], Any]:
    """On a GPU, `step` as one CUDA graph, for arguments of this shape."""
    if not ON_GPU:
        return step
    given, graph, aside = example.to(TORCH_DEVICE, copy=True), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    aside.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(aside):
        for _ in range(3):
            step(given)
    torch.cuda.current_stream().wait_stream(aside)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # JAX has threads on this GPU too
        result = step(given)

    def replay(argument: torch.Tensor) -> Any:
        given.copy_(argument)
        graph.replay()
        return result

    replay.step = step  # the graph reads the tensors that `step` holds, which must therefore stay alive
    return replay


def shuffled_batches(count: int, size: int) -> torch.Tensor:
    """(steps, size) indices. The last batch is filled up, as a graph needs."""
    order = torch.randperm(count, device=TORCH_DEVICE)
    return torch.cat([order, order[: -count % size]]).reshape(-1, size)


def linear(params: Mapping[str, Any]) -> nn.Linear:
    layer = nn.Linear(*params["kernel"].shape)
    layer.load_state_dict({"weight": tensor(params["kernel"].T), "bias": tensor(params["bias"])})
    return layer


def gru_weights(params: Mapping[str, Any], suffix: str = "") -> dict[str, torch.Tensor]:
    bias = np.pad(params["bias"], (2 * len(params["bias"]), 0))
    named = {"weight_ih": params["inputs"]["kernel"].T, "bias_ih": params["inputs"]["bias"]}
    named |= {"weight_hh": params["kernel"].T, "bias_hh": bias}
    return {f"{name}_l0{suffix}": tensor(array) for name, array in named.items()}


def _embedding(params: Mapping[str, Any], dropout: float) -> nn.Sequential:
    embed = linear(params["embed"])
    return nn.Sequential(embed, nn.LayerNorm(embed.out_features), nn.ReLU(), nn.Dropout(dropout))


def dense_head(params: Mapping[str, Any], dropout: float) -> nn.Module:
    trunk = [linear(params["trunk"]), nn.ReLU(), nn.Dropout(dropout)]
    head = [linear(params["dense"]), nn.Unflatten(-1, (HORIZONS, -1))]
    return nn.Sequential(_embedding(params, dropout), *trunk, *head).to(TORCH_DEVICE)


class MiniRoad(nn.Module):
    def __init__(self, params: Mapping[str, Any], dropout: float) -> None:
        super().__init__()
        self.embed, self.futures, self.classify = (
            _embedding(params, dropout),
            linear(params["futures"]),
            linear(params["dense"]),
        )
        self.gru = nn.GRU(len(params["embed"]["bias"]), len(params["trunk"]["bias"]), batch_first=True)
        self.gru.load_state_dict(gru_weights(params["trunk"]))
        self.to(TORCH_DEVICE)

    def forward(
        self, rows: torch.Tensor, state: torch.Tensor | None = None, last_only: bool = False
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`last_only` spares the head's work on rows that get no loss, which the published code does not."""
        hidden, state = self.gru(self.embed(rows), state)
        futures = self.futures((hidden[:, -1] if last_only else hidden).relu()).unflatten(-1, (HORIZONS, -1))
        return self.classify(futures.relu()), state


def multi_label_cross_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return -(targets * logits.float().log_softmax(-1)).sum(-1).mean()


def dense_loss(objective: str, logits: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    """Each of the ablation's objectives, from each bin's state."""
    if objective == "four-state-ce":
        return nn.functional.cross_entropy(logits.float().flatten(0, 1), states.long().flatten())
    targets = torch.stack([states == 0, states % 2 == 1, states >= 2], -1).float()
    if objective == "independent-bce":
        return nn.functional.binary_cross_entropy_with_logits(logits.float(), targets)
    return multi_label_cross_entropy(logits, targets)
