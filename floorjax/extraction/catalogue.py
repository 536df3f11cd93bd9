"""The built-in extractors, by name. Each one's libraries are imported only when it is built."""

import importlib.util
from collections.abc import Mapping

from floorjax.base.errors import FloorjaxError, listed
from floorjax.extraction.decoding import AUDIO, VIDEO
from floorjax.extraction.extractor import Extractor
from floorjax.extraction.logmel import LogMel
from floorjax.extraction.settings import ExtractOptions
from floorjax.features.cues import FACE_CUES, SPEECH_CUES

# For each choice of --backbone, the extractor of each stream. Log-mel tokens cost nothing beside an encoder.
BACKBONES: Mapping[str, Mapping[str, str]] = {
    "cues": {"speech": SPEECH_CUES, "audio": SPEECH_CUES, "tracks": FACE_CUES, "vision": FACE_CUES},
    "logmel": {"logmel": "logmel"},
    "light": {
        "state": "light_audio",
        "audio": "light_audio",
        "vision": "light_vision",
        "tracks": "tracks",
        "logmel": "logmel",
    },
    "omni": {"state": "omni", "audio": "omni", "vision": "omni", "tracks": "tracks", "logmel": "logmel"},
}
FACES = "face boxes"
# Each extractor, and what it cannot do without.
EXTRACTORS = {
    SPEECH_CUES: {AUDIO},
    FACE_CUES: {VIDEO},
    "light_audio": {AUDIO},
    "light_vision": {VIDEO},
    "logmel": {AUDIO},
    "omni": {AUDIO},
    "tracks": {VIDEO, FACES},
}


def build(name: str, options: ExtractOptions, device: str = "") -> Extractor:
    """The extractor of this name. `device` is PyTorch's name for one; by default a GPU, if there is any."""
    if name == "logmel":
        return LogMel(options.logmel)
    if name == SPEECH_CUES:
        from floorjax.extraction.cues.speech import SpeechCues

        return SpeechCues(options.speech_cues)
    if name == FACE_CUES:
        from floorjax.extraction.cues.people import FaceCues

        return FaceCues(options.face_cues)
    if absent := [package for package in ("torch", "transformers") if not importlib.util.find_spec(package)]:
        raise FloorjaxError(
            f'the {name} extractor needs {listed(absent)}; run `pip install -e ".[media]"` in the floorjax checkout'
        )
    from floorjax.extraction import light, omni

    kinds = (light.LightAudio, light.LightVision, light.Tracks, omni.Omni)
    return next(kind for kind in kinds if kind.backbone == name)(getattr(options, name), device)


def options_for(backbone: str, changes: Mapping[str, str]) -> ExtractOptions:
    """The extractors' settings with these changes. Refuses one to an extractor that the backbone does not run."""
    options, used = ExtractOptions().changed(changes), BACKBONES[backbone].values()
    if options.speech_cues.wearer != "worn":
        raise FloorjaxError("name the wearer with --wearer_channel or --wearer_speech_known")
    changed = (name for name in EXTRACTORS if getattr(options, name) != getattr(ExtractOptions(), name))
    if idle := [name for name in changed if name not in used]:
        raise FloorjaxError(f"the settings of {listed(idle)} do not apply to --backbone={backbone}")
    return options
