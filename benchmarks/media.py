"""How many times faster than real time `extract --backbone=cues` and `forecast` are, on 1080p and on six channels."""

import os
import wave
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.measure import Ratio, seconds_of
from benchmarks.processes import run_command
from benchmarks.scenes import CLIP_FRAMES, FPS, Camera, Clip, read_clip, write_scene
from floorjax.base.progress import note
from floorjax.extraction.sound import RATE

_FACES, _CHANNELS, _ARRAY_RATE = 3, 6, 48_000
_ROUND_SECONDS = _FACES * CLIP_FRAMES / FPS

Writer = Callable[[Path, Sequence[Clip], int], Path]


def run(folder: Path, scale: float, shared: Path) -> Iterator[Ratio]:
    """A short file's time is taken from a long one's, which leaves that of each further second."""
    clips = [read_clip(path) for path in sorted((shared / "data/faces/grid").glob("*.mpg"))[:_FACES]]
    variables = {"FLOORJAX_MODELS": os.getenv("FLOORJAX_MODELS", str((shared / "models").absolute()))}
    kinds: list[tuple[str, Writer, int, float]] = [("six_channels", _array, 66, 100), ("1080p", _video, 6, 4)]
    for kind, write, most_rounds, target in kinds:
        rounds, taken = max(round(most_rounds * scale), 2), []
        for count in (1, rounds):
            note(f"{kind}: {count * _ROUND_SECONDS:.0f} s of media")
            (own := folder / f"{kind}-{count}").mkdir()
            media = write(own, clips, count)
            (own / "talk.rttm").write_text(f"SPEAKER talk 1 0 {count * _ROUND_SECONDS} - - me - -\n")
            run_command("prepare --corpus=rttm --source=talk.rttm --wearer=me --out=data", own, variables)
            commands = "extract --backbone=cues --data=data --media=.", f"forecast --media={media.name} --out=forecast"
            taken.append([seconds_of(run_command(command, own, variables)) for command in commands])
        for command, short, long in zip(("extract", "forecast"), *taken, strict=True):
            remark = f"beside the media's own length; the short file takes {short:.1f} s"
            yield Ratio(f"{command}_{kind}", (rounds - 1) * _ROUND_SECONDS, long - short, target, remark)


def _video(folder: Path, clips: Sequence[Clip], rounds: int) -> Path:
    write_scene(path := folder / "talk.mp4", clips, Camera(120, shake_px=3), rounds, size=(1920, 1080))
    return path


def _array(folder: Path, clips: Sequence[Clip], rounds: int) -> Path:
    """The clips' speech, which reaches each microphone a little later."""
    speech = np.concatenate([clip.sound for clip in clips]).repeat(_ARRAY_RATE // RATE)
    channels = np.stack([np.roll(speech, 3 * channel) for channel in range(_CHANNELS)], axis=1)
    with wave.open(str(path := folder / "talk.wav"), "wb") as file:
        file.setparams((_CHANNELS, 2, _ARRAY_RATE, 0, "NONE", ""))
        file.writeframes((channels.clip(-1, 1) * 32767).astype("<i2").tobytes() * rounds)
    return path
