"""Omni's real classes with random weights, saved like the published checkpoint: a Thinker in a whole model."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import tokenizers
import torch
import transformers


def sizes_of_3b(narrower: int = 1) -> dict[str, dict[str, Any]]:
    """The 3B's depths, and its widths and heads divided by 1, 2, 4, 8 or 16."""
    tower, text, heads = 1280 // narrower, 2048 // narrower, 16 // narrower
    return {
        "audio_config": {"encoder_layers": 32, "encoder_attention_heads": 20 // narrower, "d_model": tower}
        | {"encoder_ffn_dim": 4 * tower, "output_dim": text},
        "vision_config": {"depth": 32, "num_heads": heads, "hidden_size": tower, "out_hidden_size": text}
        | {"intermediate_size": 3420 // narrower, "fullatt_block_indexes": [7, 15, 23, 31]},
        "text_config": {"num_hidden_layers": 36, "num_attention_heads": heads, "num_key_value_heads": min(heads, 2)}
        | {"hidden_size": text, "intermediate_size": 11008 // narrower}
        | {"rope_parameters": {"rope_type": "default", "mrope_section": [16, 24, 24], "rope_theta": 1e6}},
    }


def write_omni(folder: Path, sizes: dict[str, dict[str, Any]], device: str = "cpu", dtype: str = "float32") -> Path:
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    names = {"audio": "AUDIO", "image": "IMAGE", "video": "VIDEO"}
    names |= {f"{kind}_{edge}": f"{kind}_{edge}" for kind in ("audio", "vision") for edge in ("bos", "eos")}
    marks = {f"{name}_token": f"<|{text}|>" for name, text in names.items()}
    vocabulary = {letter: index for index, letter in enumerate(alphabet)}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=marks)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.save_pretrained(folder)
    ids = {name: tokenizer.convert_tokens_to_ids(mark) for name, mark in marks.items()}
    thinker = {
        "model_type": "qwen2_5_omni_thinker",
        **sizes,
        "text_config": sizes["text_config"] | {"vocab_size": len(tokenizer)},
        **{f"{kind}_token_index": ids[f"{kind}_token"] for kind in ("audio", "image", "video")},
        **{f"{kind}_start_token_id": ids[f"{kind}_bos_token"] for kind in ("audio", "vision")},
        **{f"{kind}_end_token_id": ids[f"{kind}_eos_token"] for kind in ("audio", "vision")},
    }
    (folder / "config.json").write_text(json.dumps({"model_type": "qwen2_5_omni", "thinker_config": thinker}))
    torch.manual_seed(0)
    config = transformers.Qwen2_5OmniThinkerConfig(**thinker)
    with torch.device(device):
        model = transformers.Qwen2_5OmniThinkerForConditionalGeneration(config).to(getattr(torch, dtype))
    weights = {
        "thinker." + name.removeprefix("model.").replace("language_model.", "model."): weight.to("cpu", copy=True)
        for name, weight in model.state_dict().items()
    }
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder
