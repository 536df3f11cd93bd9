"""Settings of the whole process. Only launchers make them, so that a library call leaves its host as it was."""

import atexit
import contextlib
import ctypes
import gc
import itertools
import os
import platform
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

CPU_HELP = "Use the CPU, even if there is a GPU."
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_KEPT_SECONDS = 30 * 24 * 3600


def configure_process() -> None:
    """What every command wants."""
    gc.set_threshold(200_000)  # a corpus is millions of small tuples, which would be scanned again and again
    atexit.register(gc.freeze)  # nor at the exit, which would take a tenth of a short command's time
    # PyTorch's threads otherwise spin between operations, which is many times slower once anything else needs a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # a TensorFlow built for GPUs leaves them to JAX
    # JAX otherwise takes 75% of every GPU as it starts, which leaves too little for PyTorch or a second command.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def keep_compiled_code() -> None:
    """Lets JAX keep what it compiles in the user's cache, for a month. It must be called before JAX is imported."""
    from floorjax.base.download import cache_folder

    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    # An entry that a kill cut short, or a cache that cannot be written, only means compiling again.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, RuntimeError):  # the home folder may be read-only, or unknown
        folder = cache_folder() / "compiled"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Hosts that share a home folder may have different CPUs.
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder / platform.node())
        for entry in folder.glob("*/*-cache"):
            if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                entry.unlink()


def choose_platform(cpu: bool) -> None:
    """With `cpu`, JAX ignores any GPU."""
    if cpu:
        import jax

        jax.config.update("jax_platforms", "cpu")


def keep_freed_memory() -> None:
    """Makes glibc keep what is freed. XLA's and PyTorch's temporaries would be page-faulted in again at each call."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 1 << 30}.items():
            ctypes.CDLL(None).mallopt(option, value)


def configure_training(cpu: bool) -> None:
    """Chooses the platform, and keeps freed memory."""
    keep_freed_memory()
    choose_platform(cpu)


@contextlib.contextmanager
def one_gpu(device_files: Path = Path("/dev")) -> Iterator[None]:
    """Hides all GPUs but the one that the fewest of this user's other workers have. JAX must not have started yet."""
    from floorjax.base.locks import BusyError, exclusive
    from floorjax.base.progress import note

    present = ",".join(str(index) for index, _ in enumerate(device_files.glob("nvidia[0-9]*")))
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", present).split(",")
    with contextlib.ExitStack() as stack:
        for turn, gpu in enumerate(itertools.cycle(gpus) if len(gpus) > 1 else ()):
            lock = Path(tempfile.gettempdir()) / f"floorjax-{os.getuid()}-gpu{quote(gpu, '')}-{turn // len(gpus)}"
            with contextlib.suppress(BusyError):
                stack.enter_context(exclusive(lock, gpu))
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                note(f"this worker takes GPU {gpu}; start the same command again for each of the others")
                break
        yield
