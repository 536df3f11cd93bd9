"""Loads frozen transformers models, from the hub or a folder, and pins down which weights they are."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub
import numpy as np
import torch
import transformers

from floorjax.base.errors import FloorjaxError, listed
from floorjax.base.hashing import hash_file, hash_value
from floorjax.base.reading import read_json
from floorjax.extraction.settings import PretrainedSettings
from floorjax.extraction.sound import RATE

_FILES = ["*.safetensors", "*.json", "merges.txt"]  # nothing that can run code
ModelSettings = TypeVar("ModelSettings", bound=PretrainedSettings)


def locate(settings: ModelSettings) -> tuple[Path, ModelSettings]:
    """The model's folder, and the settings with its exact revision."""
    model, folder = settings.model, Path(os.path.expanduser(settings.model))
    if folder.is_dir():
        digests = {path.name: hash_file(path) for pattern in _FILES for path in folder.glob(pattern)}
        model, revision = str(folder.resolve()), f"sha256:{hash_value(digests)}"
        if settings.revision not in ("", revision):
            raise FloorjaxError(f"{folder}: does not hold the files of revision {settings.revision}")
    else:
        with loading(f"{model} is not a folder, and cannot be fetched from the Hugging Face hub"):
            wanted = settings.revision or None
            folder = Path(huggingface_hub.snapshot_download(model, revision=wanted, allow_patterns=_FILES))
        revision = folder.name
    return folder, settings.model_copy(update={"model": model, "revision": revision})


@contextlib.contextmanager
def loading(source: object) -> Iterator[None]:
    """Keeps transformers quiet inside the block, and turns its errors into one that names `source`."""
    verbosity, had_bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the hub, safetensors and tokenizers each raise their own, some a plain Exception
        raise FloorjaxError(f"{source} ({error!s:.200})") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()


def load_model(kind: Any, types: Sequence[str], folder: Path, device: str, dtype: str = "float32") -> Any:
    """Loads a model. Refuses another architecture, or missing weights, which transformers would draw at random."""
    config = read_json(folder / "config.json")
    if (found := isinstance(config, dict) and config.get("model_type")) not in types:
        raise FloorjaxError(f"{folder}: holds a model of type {found}, but {types[0]} is needed")
    with loading(f"{folder}: the model cannot be loaded"):
        # Omni's Thinker is part of a larger model. If it misses its own part, it silently takes the 7B's sizes.
        config = kind.config_class.from_dict(config.get("thinker_config", config))
        model, report = kind.from_pretrained(
            folder, config=config, dtype=getattr(torch, dtype), use_safetensors=True, output_loading_info=True
        )
    if missing := sorted(report["missing_keys"]):
        raise FloorjaxError(f"{folder}: lacks the weights {listed(missing, 3)}")
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    with loading(f"PyTorch cannot use the device {device}"):
        return model.to(device).eval()


@contextlib.contextmanager
def inference() -> Iterator[None]:
    """Convolutions on a GPU stay in full precision, so that a row does not depend on its batch."""
    try:
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield
    except torch.OutOfMemoryError:
        raise FloorjaxError("the GPU is out of memory; lower --batch_size and run the command again") from None


def convolution_error(device: str) -> np.ndarray:
    """How a random convolution on this device, which needs cuDNN on a GPU, differs from the CPU's in float64."""
    sound, kernel = (torch.from_numpy(x) for x in np.random.default_rng(0).normal(0, 0.1, (2, 32, 32, 32)))
    with inference():
        found = torch.conv1d(sound.to(device, torch.float32), kernel[..., :3].to(device, torch.float32))
    return (found.cpu() - torch.conv1d(sound, kernel[..., :3])).numpy()


class WhisperMels:
    """Whisper's own front end, which Omni shares, on each window alone."""

    def __init__(self, mels: int) -> None:
        self._front_end = transformers.WhisperFeatureExtractor(feature_size=mels)

    def __call__(self, sounds: Sequence[np.ndarray]) -> torch.Tensor:
        """(sounds, mels, frames) of equally long 16 kHz sounds."""
        # As much silence as the last frames reach into gives what the usual padding, to minutes, would.
        length, hop = len(sounds[0]), self._front_end.hop_length
        made = self._front_end(list(sounds), sampling_rate=RATE, max_length=length + 3 * hop, return_tensors="pt")
        return made["input_features"][..., : length // hop]


def pixel_values(images: Any, mean: Sequence[float], spread: Sequence[float], device: Any) -> torch.Tensor:
    """(..., height, width, 3) uint8 to (..., 3, height, width), normalised."""
    pixels = torch.from_numpy(np.array(images)).to(device) / 255
    return ((pixels - pixels.new_tensor(mean)) / pixels.new_tensor(spread)).movedim(-1, -3)


def to_numpy(**outputs: torch.Tensor) -> dict[str, np.ndarray]:
    """Each tensor as a float32 array."""
    # The copy frees the whole sequence, of which an output is a small view.
    return {name: values.float().cpu().numpy().copy() for name, values in outputs.items()}
