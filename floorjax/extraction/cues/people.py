"""For each face in view: is it speaking, is it facing the camera, and where is it?"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from floorjax.extraction.cues.detection import FaceDetector
from floorjax.extraction.cues.head_pose import PoseEstimator
from floorjax.extraction.cues.mouth import Mouth
from floorjax.extraction.cues.silero import Silero
from floorjax.extraction.cues.tracking import Tracker
from floorjax.extraction.cues.voice import Levels, listen
from floorjax.extraction.extractor import PEOPLE, Person, RecurrentExtractor, Row
from floorjax.extraction.settings import FaceCueSettings
from floorjax.extraction.windows import TICK_MS, Window
from floorjax.features import cues
from floorjax.timeline.clock import ROW_MS

_MIN_SIDE_PX = 4


class Memory(NamedTuple):
    """The recurrent state of FaceCues: the VAD's state, sound levels, face tracks and mouths."""

    detector: np.ndarray
    levels: Levels
    tracker: Tracker
    mouths: Mapping[str, Mouth]  # by track ID, of those in view in the last row


class FaceCues(RecurrentExtractor):
    """Extracts speaking, facing, head pose and position for each face in view.

    `tracks` has cues.FACE_FEATURES for each person. `vision` has cues.POOLED_FEATURES, with no notion of persons.

    Faces are detected and tracked wherever no boxes are given.
    """

    backbone = "face_cues"
    audio_ms, video_ms = 2 * ROW_MS, TICK_MS
    settings: FaceCueSettings

    def __init__(self, settings: FaceCueSettings) -> None:
        self.settings = settings
        self.outputs = {
            "tracks": ("tracks", (len(cues.FACE_FEATURES),)),
            "vision": ("vector", (len(cues.POOLED_FEATURES),)),
        }
        self._vad, self._pose = Silero(), PoseEstimator()

    def initial_state(self) -> Memory:
        """The memory at the start of a span: no sound heard, and no face tracked."""
        return Memory(detector=self._vad.initial_state(1), levels=Levels.initial(), tracker=Tracker(), mouths={})

    def step(self, window: Window, memory: Memory) -> tuple[Row, Memory]:
        """One row of `tracks`, `vision` and PEOPLE from the window's last frames and sound, and the next memory."""
        voice, memory = self._voice_activity(window, memory)
        frame, middle_frame = window.frame, window.media.middle_frame
        rgb, grey = frame.pixels(), frame.pixels("gray")
        boxes, slots, tracker = self._boxes(window, rgb, grey, memory.tracker)
        middle = None
        if boxes and middle_frame and middle_frame is not frame and middle_frame.size == frame.size:
            middle = middle_frame.pixels("gray")
        mouths = {who: memory.mouths.get(who, Mouth()).after(middle, grey, box) for who, box in boxes.items()}
        speaking = cues.speaking(np.array([mouth.motion for mouth in mouths.values()]), voice)
        tracks, people = {}, {}
        for (who, box), speaks in zip(boxes.items(), speaking, strict=True):
            yaw, pitch, confidence = self._pose(rgb, box)
            facing = cues.facing(np.hypot(yaw, pitch)) * confidence
            low, high = box.reshape(2, 2) / frame.size
            vector = [speaks, facing, yaw / 90, pitch / 90, *(low + high) / 2, *(high - low), mouths[who].motion]
            tracks[slots[who]] = np.array(vector, np.float32)
            in_file = np.add(box, [frame.strip, 0, frame.strip, 0])
            people[who] = Person(
                box=tuple(in_file.tolist()),
                speaking=float(speaks),
                facing=float(facing),
                yaw=float(yaw),
                pitch=float(pitch),
            )
        row = {"tracks": tracks, "vision": cues.pooled(list(tracks.values())), PEOPLE: people}
        return row, memory._replace(tracker=tracker, mouths=mouths)

    def _can_read(self, window: Window) -> bool:
        return window.frames[-1] is not None

    @functools.cached_property
    def _detect(self) -> FaceDetector:
        return FaceDetector(self.settings.detector_width)

    def _voice_activity(self, window: Window, memory: Memory) -> tuple[float, Memory]:
        """The share of the row in which anyone is heard. With no sound, mouths decide alone."""
        if window.last_sound is None:
            return 1.0, memory
        voice, (levels,), state = listen(self._vad, [window.audio], [memory.levels], memory.detector)
        return float(cues.activity(voice).mean()), memory._replace(detector=state, levels=levels)

    def _boxes(
        self, window: Window, rgb: np.ndarray, grey: np.ndarray, tracker: Tracker
    ) -> tuple[dict[str, np.ndarray], dict[str, str], Tracker]:
        """By track ID, each box inside the image and the name of its slot."""
        if window.media.faces is None:
            tracker = tracker.after(grey, self._detect(rgb), self.settings.max_faces)
            names = cues.detected_names(self.settings.max_faces)
            slots = {str(track.id): name for track, name in zip(tracker.tracks, names, strict=False)}
            boxes = {str(track.id): track.box for track in tracker.tracks if not track.unseen_rows}
        else:
            slots, boxes = {who: who for who in window.faces}, {who: np.array(x) for who, x in window.faces.items()}
        clipped = {who: np.clip(box, 0.0, np.tile(window.frame.size, 2)) for who, box in boxes.items()}
        return {who: box for who, box in clipped.items() if min(box[2:] - box[:2]) >= _MIN_SIDE_PX}, slots, tracker
