"""What decides each extractor's features. All of it is stored with their streams."""

from typing import Literal, Self

from pydantic import Field

from floorjax.base.settings import Settings

_DINO = "facebook/dinov2-small"
WearerMode = Literal["worn", "channel", "known"]
DINO_WARNING = (
    "DINOv2 tracks cannot tell who is speaking: a probe on them is at chance. `extract --backbone=cues` gives tracks "
    "that can."
)


class ExtractorSettings(Settings):
    """The settings that every extractor has: the dtype in which its features are stored."""

    dtype: Literal["float16", "bfloat16", "float32"] = "float32"  # as stored


class LogMelSettings(ExtractorSettings):
    """How many log-mel frames a row has, and how many mel bands a frame."""

    tokens: int = Field(20, ge=1, le=400)  # 10 ms apart
    mels: int = Field(40, ge=1, le=80)


class SpeechCueSettings(ExtractorSettings):
    """How the speech cues identify the wearer."""

    wearer: WearerMode = "worn"  # how the wearer's speech is told from the others'; the wearer flags set it


class FaceCueSettings(ExtractorSettings):
    """How many faces the face cues track, and at what resolution they detect them."""

    max_faces: int = Field(8, ge=1, le=64)  # tracked at a time, where there are no annotated boxes
    detector_width: int = Field(640, ge=64, le=4096)  # a frame is shrunk to the area of a 16:9 image this wide


class PretrainedSettings(ExtractorSettings):
    """Which pretrained model an extractor loads."""

    model: str = Field(min_length=1)  # a name on the Hugging Face hub, or a folder
    revision: str = ""  # of the hub's model, by default its newest; stored as the commit, or as a folder's digest


class LightAudioSettings(PretrainedSettings):
    """The Whisper model, and the length in ms of the audio window that it reads."""

    model: str = Field("openai/whisper-tiny", min_length=1)
    window_ms: int = Field(2000, ge=1000, le=30_000, multiple_of=200)


class LightVisionSettings(PretrainedSettings):
    """The DINOv2 model, and the size in pixels to which whole frames are resized."""

    model: str = Field(_DINO, min_length=1)
    width: int = Field(224, ge=14, le=1036, multiple_of=14)
    height: int = Field(126, ge=14, le=1036, multiple_of=14)


class TrackSettings(PretrainedSettings):
    """The DINOv2 model, and the size in pixels and the margin of each face crop."""

    model: str = Field(_DINO, min_length=1)
    size: int = Field(84, ge=14, le=518, multiple_of=14)
    margin: float = Field(1.3, ge=1, le=4)  # a crop's side, over its box's longer one


class OmniSettings(PretrainedSettings):
    """The Qwen2.5-Omni model, its text query, its window, how many layers are kept, and the frame size."""

    model: str = Field("Qwen/Qwen2.5-Omni-3B", min_length=1)
    dtype: Literal["bfloat16", "float32"] = "bfloat16"  # as computed and stored; float16 would overflow
    query: str = Field("Who speaks next?", pattern=r"\S", max_length=2000)
    window_ms: int = Field(8000, ge=1000, le=60_000, multiple_of=1000)
    layers: int = Field(4, ge=1)
    video: bool = True  # false for corpora of audio alone
    width: int = Field(448, ge=28, le=1036, multiple_of=28)
    height: int = Field(252, ge=28, le=1036, multiple_of=28)


class ExtractOptions(Settings):
    """The audio channel to read, and the settings of every extractor."""

    channel: int = Field(0, ge=0)  # counted from 1; 0 is the mean of all
    logmel: LogMelSettings = LogMelSettings()
    speech_cues: SpeechCueSettings = SpeechCueSettings()
    face_cues: FaceCueSettings = FaceCueSettings()
    light_audio: LightAudioSettings = LightAudioSettings()
    light_vision: LightVisionSettings = LightVisionSettings()
    tracks: TrackSettings = TrackSettings()
    omni: OmniSettings = OmniSettings()

    def with_wearer(self, mode: WearerMode) -> Self:
        """A copy in which the speech cues identify the wearer by this mode."""
        return self.changed({"speech_cues.wearer": mode})
