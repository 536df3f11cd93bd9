"""What the cues mean. The real sensors and the simulated ones both end in these functions."""

from collections.abc import Sequence

import numpy as np

from floorjax.features.stream import StreamSpec
from floorjax.timeline.clock import ROW_MS

SPEECH_CUES, FACE_CUES = "speech_cues", "face_cues"  # the extractors
# Streams that every dataset has without storing them: its annotations, laid out as cues. By name, what each holds.
SPEECH, FACES = "speech", "faces"
ANNOTATED = {"annotated_speech": SPEECH, "annotated_faces": FACES}
ORACLE_STREAMS = {SPEECH: "activity_tokens", FACES: "person_activity"}
EXTRACTED = {SPEECH: (SPEECH_CUES, "speech"), FACES: (FACE_CUES, "tracks")}  # the extractor, and its output
STEP_MS = 50
STEPS = ROW_MS // STEP_MS
# Angles are in right angles, and the box's centre and size in shares of the image.
FACE_FEATURES = ("speaking", "facing", "yaw", "pitch", "x", "y", "width", "height", "mouth_motion")
POOLED_FEATURES = ("faces", *(f"{how}_{name}" for how in ("mean", "max") for name in FACE_FEATURES))

_SPEAKING_MOTION, _MOTION_SLOPE = 0.4, 6.0
_UNHEARD_SPEECH = 0.2  # how much a moving mouth counts while no voice is heard
_FACING_DEGREES, _FACING_SLOPE_DEGREES = 25.0, 7.0
_USUAL_OVERLAP = 0.2
_VOICE_RANGE = (0.05, 0.5)  # Silero misses far more speech than it invents, so its doubt counts as speech


def content_of(spec: StreamSpec) -> str | None:
    """SPEECH or FACES if the stream holds those cues, from whichever source. Faces start with speaking and facing."""
    for content, made_by in EXTRACTED.items():
        extracted = (spec.origin.get("backbone"), spec.origin.get("output")) == made_by
        if extracted or spec.origin.get("oracle") == ORACLE_STREAMS[content] or spec.origin.get("annotated") == content:
            return content
    return None


def detected_names(slots: int) -> tuple[str, ...]:
    """What the slots of detected faces are called. Nobody knows which participant is in one."""
    return tuple(f"<face {number}>" for number in range(1, slots + 1))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """The logistic function, written with tanh so that it cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def activity(voice: np.ndarray) -> np.ndarray:
    """From Silero's probabilities to speech activity, which is exactly 0 or 1 wherever there is little doubt."""
    low, high = _VOICE_RANGE
    return np.clip(np.log(voice / low + 1e-9) / np.log(high / low), 0, 1)


def with_unheard_overlap(wearer: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The others' activity on one microphone. Under the wearer's voice it is unknown, so it is about its usual share.

    A 0 there would tell a model that they are silent.
    """
    return others + _USUAL_OVERLAP * wearer


def speaking(motion: np.ndarray, voice: np.ndarray | float) -> np.ndarray:
    """(..., people): how likely each is speaking, from mouth `motion` (..., people) and `voice` activity (...).

    The activity is shared out among the mouths and someone who is out of view.
    """
    odds = np.exp(_MOTION_SLOPE * (motion - _SPEAKING_MOTION))
    heard = _UNHEARD_SPEECH + (1 - _UNHEARD_SPEECH) * np.expand_dims(voice, -1)
    return heard * odds / (1 + odds.sum(axis=-1, keepdims=True))


def facing(degrees: np.ndarray) -> np.ndarray:
    """From the angle between a head's direction and the line to the camera, to a value that is 0.5 at 25 degrees."""
    return sigmoid((_FACING_DEGREES - degrees) / _FACING_SLOPE_DEGREES)


def pooled(faces: Sequence[np.ndarray]) -> np.ndarray:
    """POOLED_FEATURES from each face's FACE_FEATURES. It does not say whether the one who speaks is one who faces."""
    if not faces:
        return np.zeros(len(POOLED_FEATURES), np.float32)
    return np.concatenate([[len(faces)], np.mean(faces, axis=0), np.max(faces, axis=0)], dtype=np.float32)
