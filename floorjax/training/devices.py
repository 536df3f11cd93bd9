"""Which devices training uses, and a stop if a GPU would sit idle unnoticed."""

import functools
import os
from pathlib import Path

import jax

from floorjax.base.errors import FloorjaxError
from floorjax.base.progress import note

DEVICE_FILES = Path("/dev")


def check_devices(platform: str, device_files: Path = DEVICE_FILES) -> None:
    cpu_asked_for = jax.config.jax_platforms == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if platform == "cpu" and not cpu_asked_for and any(device_files.glob("nvidia[0-9]*")):
        raise FloorjaxError(
            "an NVIDIA GPU is present, but JAX cannot use it; run `make install-gpu` (the `cuda` extra), "
            "or ask for the CPU with --cpu or JAX_PLATFORMS=cpu"
        )


@functools.cache
def announce_devices() -> None:
    try:
        devices = jax.local_devices()
    except RuntimeError as error:
        raise FloorjaxError(f"JAX cannot start its devices ({error}); --cpu trains without them") from None
    check_devices(devices[0].platform)
    note(f"devices: {len(devices)} x {devices[0].device_kind}")
