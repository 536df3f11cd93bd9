"""Draws the cues and the forecasts on one frame of the video."""

import textwrap
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import ImageColor

from floorjax.extraction.extractor import Person
from floorjax.extraction.frames import Frame
from floorjax.playback.timeline import FORECAST_COLOURS, FORECAST_TITLES, OTHERS_COLOUR, WEARER_COLOUR, Moment, Timeline
from floorjax.protocol.events import FAMILIES
from floorjax.timeline.clock import ROW_MS

WIDTH, IMAGE_HEIGHT, PANEL_HEIGHT = 1280, 720, 132
_BACKGROUND, _BAR_BACKGROUND, _TEXT, _FAINT = "#151a22", "#39414e", "#ffffff", "#a9b1bd"
_NOTHING_YET = Moment(wearer=None, others=None, scores=None, people={})


class Painter:
    """Draws face boxes, cues and forecasts on frames. Each shows the last decision that was made before it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._panel_row = timeline, -2
        self._canvas = np.zeros((IMAGE_HEIGHT + PANEL_HEIGHT, WIDTH, 3), np.uint8)

    def __call__(self, frame: Frame) -> np.ndarray:
        """The annotated frame as yuv420p planes, which OpenCV makes five times as fast as FFmpeg."""
        row, share = divmod(frame.time_ms / ROW_MS - 1, 1)
        now, following = self._moment(int(row)), self._moment(int(row) + 1)
        scale = min(WIDTH / frame.size[0], IMAGE_HEIGHT / frame.size[1])
        width, height = (max(round(side * scale), 1) for side in frame.size)
        left, top, image = (WIDTH - width) // 2, (IMAGE_HEIGHT - height) // 2, self._canvas[:IMAGE_HEIGHT]
        if (width, height) != (WIDTH, IMAGE_HEIGHT):
            image[:] = 0
        method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
        image[top : top + height, left : left + width] = cv2.resize(
            frame.pixels(), (width, height), interpolation=method
        )
        for who, person in now.people.items():
            # Only the drawn box glides to its next place. No cue or forecast is shown early.
            box = np.add(person.box, share * np.subtract(following.people.get(who, person).box, person.box))
            _draw_person(image, who, person, (box.reshape(2, 2) - (frame.strip, 0)) * scale + (left, top))
        if row != self._panel_row:
            self._panel_row = int(row)
            _draw_panel(self._canvas[IMAGE_HEIGHT:], now, self._timeline.thresholds, self._timeline.notes)
        return cv2.cvtColor(self._canvas, cv2.COLOR_RGB2YUV_I420)

    def _moment(self, row: int) -> Moment:
        return self._timeline.moments[row] if 0 <= row < len(self._timeline.moments) else _NOTHING_YET


def _draw_person(image: np.ndarray, who: str, person: Person, corners: np.ndarray) -> None:
    (x1, y1), (x2, y2) = corners.round().astype(int).tolist()
    speaks = person.speaking >= 0.5
    cv2.rectangle(image, (x1, y1), (x2, y2), ImageColor.getrgb(OTHERS_COLOUR if speaks else _TEXT), 4 if speaks else 1)
    left, top = np.clip([(x1 + x2) // 2 - 75, y2 + 8], 0, [WIDTH - 150, IMAGE_HEIGHT - 62]).tolist()
    _fill(image, left, top, 150, 62, _BACKGROUND)
    _write(image, f"person {who}"[:18], left + 6, top + 16, 0.5, _FAINT)
    for line, (name, value) in enumerate({"speaking": person.speaking, "facing": person.facing}.items(), 1):
        _write(image, name, left + 6, top + 16 + 19 * line, 0.5, _TEXT)
        _bar(image, left + 80, top + 6 + 19 * line, 64, 10, value, OTHERS_COLOUR)


def _draw_panel(panel: np.ndarray, now: Moment, thresholds: Mapping[str, float | None], notes: Sequence[str]) -> None:
    _fill(panel, 0, 0, WIDTH, PANEL_HEIGHT, _BACKGROUND)
    for line, (name, colour) in enumerate({"wearer": WEARER_COLOUR, "others": OTHERS_COLOUR}.items()):
        _write(panel, f"{name} speaking", 24, 36 + 38 * line, 0.75, _TEXT)
        _bar(panel, 225, 16 + 38 * line, 110, 24, getattr(now, name) or 0, colour)
    for line, family in enumerate(FAMILIES):
        applies = now.wearer is None or (now.wearer >= 0.5) == (family == "yield")
        top, colour = 16 + 38 * line, _TEXT if applies else _FAINT
        _write(panel, f"wearer {FORECAST_TITLES[family]} within 2 s", 390, top + 20, 0.75, colour)
        score = now.scores[line] if now.scores and applies else None
        _bar(panel, 820, top, 360, 24, score or 0, FORECAST_COLOURS[family])
        _write(panel, "" if score is None else f"{score:.0%}", 1195, top + 20, 0.75, _TEXT)
        if (threshold := thresholds[family]) is not None:
            _fill(panel, 819 + round(360 * threshold), top - 3, 2, 30, colour)
    for line, text in enumerate(textwrap.wrap(" ".join(notes), 190, max_lines=2)):
        _write(panel, text, 24, 105 + 18 * line, 0.45, _FAINT)


def _bar(image: np.ndarray, left: int, top: int, width: int, height: int, share: float, colour: str) -> None:
    _fill(image, left, top, width, height, _BAR_BACKGROUND)
    _fill(image, left, top, round(width * share), height, colour)


def _fill(image: np.ndarray, left: int, top: int, width: int, height: int, colour: str) -> None:
    if width:
        cv2.rectangle(image, (left, top), (left + width - 1, top + height - 1), ImageColor.getrgb(colour), cv2.FILLED)


def _write(image: np.ndarray, text: str, x: int, y: int, size: float, colour: str) -> None:
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, ImageColor.getrgb(colour), 1, cv2.LINE_AA)
