"""What every benchmark shares."""

import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import torch

from benchmarks.processes import Usage
from floorjax.base.progress import note

ON_GPU = jax.default_backend() == "gpu"
TORCH_DEVICE = torch.device("cuda" if ON_GPU else "cpu")
cpu_time = False  # set by --cpu_time; on one core, that is the wall time of an idle machine


class Ratio(NamedTuple):
    name: str
    peer_seconds: float
    our_seconds: float
    target: float | None
    remark: str = ""

    @property
    def value(self) -> float:
        return self.peer_seconds / self.our_seconds


def now() -> float:
    return time.process_time() if cpu_time else time.perf_counter()


def seconds(work: Callable[[], object]) -> float:
    began = now()
    work()
    if ON_GPU:
        torch.cuda.synchronize()
    return now() - began


def seconds_of(command: Usage) -> float:
    return command.cpu_seconds if cpu_time else command.seconds


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one untimed call."""
    work()
    return min(seconds(work) for _ in range(repeats))


def require_agreement(what: str, ours: object, theirs: object, tolerance: float) -> None:
    """A ratio between two different calculations would mean nothing."""
    error = np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max()
    note(f"{what}: the two sides differ by {error:.2g} of the largest value")
    if not error <= tolerance:
        raise SystemExit(f"{what}: floorjax and the peer may differ by {tolerance:g} at most")
