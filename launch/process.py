"""Settings of the whole process. Only launchers make them, so that a library call leaves its host as it was."""

import ctypes
import gc
import os
import platform

CPU_HELP = "Use the CPU, even if there is a GPU."
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def configure_process() -> None:
    """What every command wants."""
    gc.set_threshold(200_000)  # a corpus is millions of small tuples, which would be scanned again and again
    # PyTorch's threads otherwise spin between operations, which is many times slower once anything else needs a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # a TensorFlow built for GPUs leaves them to JAX


def choose_platform(cpu: bool) -> None:
    """With `cpu`, JAX ignores any GPU."""
    if cpu:
        import jax

        jax.config.update("jax_platforms", "cpu")


def configure_training(cpu: bool) -> None:
    """Chooses the platform, and makes glibc keep freed memory.

    XLA allocates a step's temporaries anew at each call, and by default they are then page-faulted in again.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in {_M_ARENA_MAX: 1, _M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 1 << 30}.items():
            ctypes.CDLL(None).mallopt(option, value)
    choose_platform(cpu)
