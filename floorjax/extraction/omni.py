"""The frozen Qwen2.5-Omni Thinker, run on each window alone, because its token order is not time order.

Only the vision encoder's tokens are reused: it reads each pair of frames alone, and a pair recurs in 8 default windows.
The inputs are laid out here, as `Qwen2_5OmniProcessor` lays them out, because that class needs torchvision.
"""

import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from transformers.modeling_outputs import BaseModelOutputWithPooling
from transformers.utils.constants import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from floorjax.base.errors import FloorjaxError
from floorjax.base.threads import thread_pool, usable_cores
from floorjax.extraction import pretrained
from floorjax.extraction.extractor import TOKENS, TOKENS_MS, WindowExtractor
from floorjax.extraction.frames import Frame
from floorjax.extraction.packed_attention import use_packed_attention
from floorjax.extraction.settings import OmniSettings
from floorjax.extraction.windows import Window

FRAME_MS = 500
_PAIR, _PATCH, _MERGE = 2, 14, 2  # frames in a temporal patch, pixels along a patch, patches along a token
_OPENING = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
_AUDIO, _VIDEO = "<|AUDIO|>", "<|VIDEO|>"
_PAIRS_AT_ONCE = 16

Pair = tuple[Frame, Frame]


class Omni(WindowExtractor):
    """Features from the frozen Qwen2.5-Omni Thinker.

    `state` is the last layers at the query's last token. `audio` is the audio encoder's last second of tokens. `vision`
    is the mean of the vision encoder's tokens for the last two frames.
    """

    backbone = "omni"

    def __init__(self, settings: OmniSettings, device: str = "") -> None:
        folder, self.settings = pretrained.locate(settings)
        kind, types = transformers.Qwen2_5OmniThinkerForConditionalGeneration, ["qwen2_5_omni", "qwen2_5_omni_thinker"]
        self._model = model = pretrained.load_model(kind, types, folder, device, settings.dtype).model
        decoder, width = model.language_model, model.config.text_config.hidden_size
        if settings.layers > len(decoder.layers):
            raise FloorjaxError(f"{folder}: has {len(decoder.layers)} layers, but omni.layers is {settings.layers}")
        self.outputs = {"state": ("layers", (settings.layers, width)), "audio": ("tokens", (TOKENS, width))}
        self.audio_ms = settings.window_ms
        if settings.video:
            self.outputs, self.video_ms = {**self.outputs, "vision": ("vector", (width,))}, settings.window_ms
        self._size, self._seconds = (settings.width, settings.height), settings.window_ms // TOKENS_MS
        self._mels = pretrained.WhisperMels(model.config.audio_config.num_mel_bins)
        with pretrained.loading(f"{folder}: the tokenizer cannot be loaded"):
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._ids = tokenizer.encode(_OPENING + self._placeholders(), add_special_tokens=False)
        self._ids += tokenizer.encode(settings.query, add_special_tokens=False, split_special_tokens=True)
        if self._ids.count(model.config.audio_token_id) != self._seconds * TOKENS:
            raise FloorjaxError(f"{folder}: its tokenizer is missing or is not this model's")

        # Asking for the hidden states would keep every layer of all three towers in memory.
        self._kept: dict[Any, torch.Tensor] = {}
        self._layers = [*decoder.layers[len(decoder.layers) - settings.layers : -1], decoder.norm]
        for layer in self._layers:
            self._keep(layer, lambda states: states[:, -1].clone())
        self._keep(model.audio_tower, lambda output: output.last_hidden_state)
        use_packed_attention(model.audio_tower, model.visual)
        # By a pair's first frame and then its second. An entry goes with either, once no window holds that frame.
        self._seen: weakref.WeakKeyDictionary[Frame, weakref.WeakKeyDictionary] = weakref.WeakKeyDictionary()

    def prefetch(self, windows: Sequence[Window]) -> None:
        """Resizes their frames on all cores. On one, that takes longer than a GPU needs for the model."""
        pairs = (pair for window in windows if self._can_read(window) for pair in self.pairs(window))
        with thread_pool(usable_cores()) as pool:
            list(pool.map(lambda frame: frame.resized(*self._size), {frame for pair in pairs for frame in pair}))

    def encode(self, windows: Sequence[Window]) -> dict[str, np.ndarray]:
        """`state` (batch, layers, width), `audio` (batch, TOKENS, width) and, with video, `vision` (batch, width)."""
        model, kept, inputs, outputs = self._model, self._kept, self.inputs(windows), {}
        with pretrained.inference():
            if self.video_ms:
                tokens: Any = self._vision_tokens([pair for window in windows for pair in self.pairs(window)])
                inputs["mm_encoder_outputs"] = {"video": BaseModelOutputWithPooling(pooler_output=tokens)}
                outputs["vision"] = torch.stack(tokens[self._seconds - 1 :: self._seconds]).mean(1)
            model(**inputs, position_ids=self._positions.expand(-1, len(windows), -1), use_cache=False)
            return pretrained.to_numpy(
                state=torch.stack([kept[layer] for layer in self._layers], 1),
                audio=kept[model.audio_tower].unflatten(0, (len(windows), -1))[:, -TOKENS:],
                **outputs,
            )

    def inputs(self, windows: Sequence[Window]) -> dict[str, Any]:
        """The Thinker's arguments, but for the pixels. All windows are equally long, so nothing is padded."""
        device, batch = self._model.device, len(windows)
        ids = torch.tensor([self._ids] * batch, device=device)
        mels = self._mels([window.last_audio(self.audio_ms) for window in windows]).to(device, self._model.dtype)
        inputs: dict[str, Any] = {
            "input_ids": ids,
            "attention_mask": torch.ones_like(ids),  # without it, no time-aligned positions are built
            "input_features": mels,
            "feature_attention_mask": ids.new_ones(batch, mels.shape[-1]),
        }
        if not self.video_ms:
            return inputs
        return inputs | {
            "video_grid_thw": self._grid(self._seconds).expand(batch, -1),
            "video_second_per_grid": torch.full((batch,), _PAIR * FRAME_MS / 1000),
            "use_audio_in_video": True,
        }

    def pairs(self, window: Window) -> list[Pair]:
        """The frames of each of the window's seconds; none without video."""
        frames = window.sampled_frames(self._seconds * _PAIR, FRAME_MS) if self.video_ms else []
        return list(zip(frames[::_PAIR], frames[1::_PAIR], strict=True))

    def patches(self, pairs: Sequence[Pair]) -> torch.Tensor:
        """The Thinker's `pixel_values_videos`."""
        images = [[frame.resized(*self._size) for frame in pair] for pair in pairs]
        pixels = pretrained.pixel_values(images, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD, self._model.device)
        columns, rows = (side // _PATCH for side in self._size)
        patches = pixels.reshape(-1, _PAIR, 3, rows // _MERGE, _MERGE, _PATCH, columns // _MERGE, _MERGE, _PATCH)
        return patches.permute(0, 3, 6, 4, 7, 2, 1, 5, 8).reshape(-1, 3 * _PAIR * _PATCH**2)

    def _vision_tokens(self, pairs: Sequence[Pair]) -> list[torch.Tensor]:
        """(tokens, width) for each pair. Those that an earlier window had are not encoded again."""
        new = [pair for pair in dict.fromkeys(pairs) if pair[1] not in self._seen.get(pair[0], ())]
        for start in range(0, len(new), _PAIRS_AT_ONCE):
            some = new[start : start + _PAIRS_AT_ONCE]
            (tokens,) = self._model.get_video_features(self.patches(some), self._grid(len(some))).pooler_output
            for (first, second), own in zip(some, tokens.chunk(len(some)), strict=True):
                self._seen.setdefault(first, weakref.WeakKeyDictionary())[second] = own.clone()
        return [self._seen[first][second] for first, second in pairs]

    def _grid(self, pairs: int) -> torch.Tensor:
        width, height = self._size
        return torch.tensor([[pairs, height // _PATCH, width // _PATCH]], device=self._model.device)

    @functools.cached_property
    def _positions(self) -> torch.Tensor:
        """(3, 1, tokens). They are the same for every window, and transformers builds them in a Python loop."""
        inputs = self.inputs([Window.empty(self.audio_ms, 0)])
        return self._model.get_rope_index(
            inputs["input_ids"],
            None,
            inputs.get("video_grid_thw"),
            inputs["attention_mask"],
            bool(self.video_ms),
            inputs["feature_attention_mask"].sum(1),
            inputs.get("video_second_per_grid"),
        )[0]

    def _placeholders(self) -> str:
        """Chunk by chunk, all of its video tokens and then its audio tokens."""
        if not self.video_ms:
            return f"<|audio_bos|>{_AUDIO * TOKENS * self._seconds}<|audio_eos|>"
        per_pair, chunk = self._size[0] * self._size[1] // (_PATCH * _MERGE) ** 2, self._model.config.seconds_per_chunk
        lengths = [min(chunk, self._seconds - start) for start in range(0, self._seconds, chunk)]
        chunks = "".join(_VIDEO * per_pair * seconds + _AUDIO * TOKENS * seconds for seconds in lengths)
        return f"<|vision_bos|><|audio_bos|>{chunks}<|audio_eos|><|vision_eos|>"

    def _keep(self, module: torch.nn.Module, pick: Callable[[Any], torch.Tensor]) -> None:
        module.register_forward_hook(lambda _, inputs, output: self._kept.update({module: pick(output)}))
