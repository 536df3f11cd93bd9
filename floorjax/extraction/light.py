"""Backbones that run on a CPU: Whisper's encoder for audio, and DINOv2 for frames and faces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from transformers.utils.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from floorjax.extraction.extractor import TOKENS, TOKENS_MS, WindowExtractor
from floorjax.extraction.frames import resize
from floorjax.extraction.pretrained import WhisperMels, inference, load_model, locate, pixel_values, to_numpy
from floorjax.extraction.settings import LightAudioSettings, LightVisionSettings, TrackSettings
from floorjax.extraction.windows import TICK_MS, Window

_POSITION_MS = 20
_LAYERS = 4
_GEOMETRY = 4


class LightAudio(WindowExtractor):
    """Audio features from Whisper's encoder."""

    backbone = "light_audio"

    def __init__(self, settings: LightAudioSettings, device: str = "") -> None:
        folder, self.settings = locate(settings)
        self._encoder = encoder = load_model(transformers.WhisperModel, ["whisper"], folder, device).encoder
        # Whisper insists on 30 s. With its position table cut short, it reads the window alone.
        encoder.config.max_source_positions = positions = settings.window_ms // _POSITION_MS
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:positions])
        self._mels, width = WhisperMels(encoder.config.num_mel_bins), encoder.config.d_model
        self._layers = min(_LAYERS, len(encoder.layers))
        self.outputs = {"state": ("layers", (self._layers, width)), "audio": ("tokens", (TOKENS, width))}
        self.audio_ms = settings.window_ms

    def encode(self, windows: Sequence[Window]) -> dict[str, np.ndarray]:
        """`state` (batch, layers, width) and `audio` (batch, TOKENS, width) of each window.

        `state` is the last layers at the last position. `audio` is the final layer's last second, averaged in pairs.
        """
        with inference():
            mels = self._mels([window.last_audio(self.audio_ms) for window in windows]).to(self._encoder.device)
            layers = self._encoder(mels, output_hidden_states=True).hidden_states[-self._layers :]
            tokens = layers[-1][:, -TOKENS_MS // _POSITION_MS :].unflatten(1, (TOKENS, -1)).mean(2)
            return to_numpy(state=torch.stack([layer[:, -1] for layer in layers], 1), audio=tokens)


class LightVision(WindowExtractor):
    """Whole-frame features from DINOv2."""

    backbone = "light_vision"
    video_ms = TICK_MS

    def __init__(self, settings: LightVisionSettings, device: str = "") -> None:
        folder, self.settings = locate(settings)
        self._dino, self._size = _Dino(folder, device), (settings.width, settings.height)
        self.outputs = {"vision": ("vector", (self._dino.width,))}

    def encode(self, windows: Sequence[Window]) -> dict[str, np.ndarray]:
        """`vision` (batch, width): the mean of the patch tokens of each window's last frame."""
        return {"vision": self._dino([window.frame.resized(*self._size) for window in windows])["patches"]}


class Tracks(WindowExtractor):
    """Features of each face in the last frame, from DINOv2."""

    backbone = "tracks"
    video_ms = TICK_MS

    def __init__(self, settings: TrackSettings, device: str = "") -> None:
        folder, self.settings = locate(settings)
        self._dino, self._size, self._margin = _Dino(folder, device), settings.size, settings.margin
        self.outputs = {"tracks": ("tracks", (self._dino.width + _GEOMETRY,))}

    def encode(self, windows: Sequence[Window]) -> dict[str, list[dict[str, np.ndarray]]]:
        """`tracks`: for each window, a (width + 4,) vector by person.

        It is the face crop's class token, then the box's centre and size as shares of the image.
        """
        found = [self._crops(window) if window.faces else {} for window in windows]
        crops = [crop for faces in found for crop, _ in faces.values()]
        embedded = iter(self._dino(crops)["whole"] if crops else ())
        rows = [{who: np.r_[next(embedded), geometry] for who, (_, geometry) in faces.items()} for faces in found]
        return {"tracks": rows}

    def _crops(self, window: Window) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """A box is clipped to the camera image, and a crop is black beyond it."""
        image, crops = window.frame.image(), {}
        for person, box in window.faces.items():
            low, high = np.clip(np.reshape(box, (2, 2)), 0, image.size)
            if (high - low >= 1).all():
                centre, reach = (low + high) / 2, (high - low).max() * self._margin / 2
                left, top, right, bottom = np.r_[np.floor(centre - reach), np.ceil(centre + reach)]
                crop = resize(image.crop((left, top, right, bottom)), self._size, self._size)
                crops[person] = crop, np.r_[centre / image.size, (high - low) / image.size].astype(np.float32)
        return crops


class _Dino:
    def __init__(self, folder: Path, device: str) -> None:
        self._model = load_model(transformers.Dinov2Model, ["dinov2"], folder, device)
        self.width = self._model.config.hidden_size

    def __call__(self, images: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        with inference():
            pixels = pixel_values(images, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, self._model.device)
            tokens = self._model(pixels.contiguous()).last_hidden_state
            return to_numpy(whole=tokens[:, 0], patches=tokens[:, 1:].mean(1))
