"""Which devices training uses, and a stop if a GPU would sit idle unnoticed."""

import functools
import importlib.metadata
import os
import platform
from pathlib import Path

import jax

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import note

DEVICE_FILES = Path("/dev")
_PACKAGES = ("floorjax", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "tensorflow-datasets")


def check_devices(kind: str, device_files: Path = DEVICE_FILES) -> None:
    """Refuses to train on the CPU beside an NVIDIA GPU, unless that was asked for."""
    cpu_asked_for = jax.config.values["jax_platforms"] == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if kind == "cpu" and not cpu_asked_for and any(device_files.glob("nvidia[0-9]*")):
        raise FloorjaxError(
            "an NVIDIA GPU is present, but JAX cannot use it; run `make install-gpu` (the `cuda` extra), "
            "or ask for the CPU with --cpu or JAX_PLATFORMS=cpu"
        )


@functools.cache
def announce_devices() -> None:
    """Says once which devices JAX uses, after checking them."""
    try:
        devices = jax.local_devices()
    except RuntimeError as error:
        raise FloorjaxError(f"JAX cannot start its devices ({error}); --cpu trains without them") from None
    check_devices(devices[0].platform)
    process = f", in process {jax.process_index()} of {jax.process_count()}" if jax.process_count() > 1 else ""
    note(f"devices: {len(devices)} x {devices[0].device_kind}{process}")


@functools.cache
def versions() -> dict[str, str]:
    """Of Python and of the packages that decide a run's numbers."""
    return {"python": platform.python_version(), **{name: importlib.metadata.version(name) for name in _PACKAGES}}
