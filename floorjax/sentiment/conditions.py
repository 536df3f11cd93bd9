"""What is done to clips: fixed corruptions and shifts for scoring, and random blocks for training."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.sentiment.alignment import shifted_sources
from floorjax.sentiment.clips import MODALITIES, Clips
from floorjax.sentiment.config import Stress
from floorjax.transforms.blocks import draw_blocks

CLEAN = "clean"
MISSING_TYPES = ("text", "audio", "vision", "audio+vision", "all")
_AFFECTED = np.array([[name in kind or kind == "all" for name in MODALITIES] for kind in MISSING_TYPES])


class Condition(NamedTuple):
    """A change to the input at scoring time: which positions are dropped, and how audio and vision are shifted."""

    dropped: np.ndarray  # (clips, positions, modalities)
    sources: np.ndarray  # (clips, positions): where audio and vision are taken from


def missing_name(kind: str, percent: int) -> str:
    """The name of a corrupted condition, such as "audio 30%"."""
    return f"{kind} {percent}%"


def shift_name(shift: int) -> str:
    """The name of a shifted condition, such as "shift 2"."""
    return f"shift {shift}"


def shifted(clips: Clips, shift: int) -> Condition:
    """The condition with audio and vision `shift` positions late and nothing dropped. Shift 0 is clean input."""
    return Condition(np.zeros(clips.observed.shape, bool), shifted_sources(clips, shift))


def corruptions(clips: Clips, stress: Stress) -> dict[str, Condition]:
    """The corrupted conditions by name, one for each missing type and rate.

    A clip has one block for each rate, whatever goes missing in it. It depends on no model and on no training seed.
    """
    conditions, in_place = {}, shifted_sources(clips, 0)
    for percent in stress.percents:
        block = draw_blocks(np.random.default_rng([stress.draw_seed, percent]), clips.inside, percent / 100)
        for kind, affected in zip(MISSING_TYPES, _AFFECTED, strict=True):
            conditions[missing_name(kind, percent)] = Condition(block[..., None] & affected, in_place)
    return conditions


def all_conditions(clips: Clips, stress: Stress) -> Mapping[str, Condition]:
    """The clean, corrupted and shifted conditions, by name and in that order."""
    shifts = {shift_name(shift): shifted(clips, shift) for shift in range(1, stress.max_shift + 1)}
    return {CLEAN: shifted(clips, 0), **corruptions(clips, stress), **shifts}


def training_blocks(rng: np.random.Generator, clips: Clips, max_share: float) -> np.ndarray:
    """Draws what to drop in an epoch, (clips, positions, modalities): one block a clip, of a random missing type.

    A block covers a uniform share of its clip, up to `max_share`.
    """
    block = draw_blocks(rng, clips.inside, rng.uniform(0, max_share, len(clips)))
    return block[..., None] & rng.choice(_AFFECTED, len(clips))[:, None]
