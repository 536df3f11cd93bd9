"""What a media file's header says, for the readers that need a length or a picture size."""

from pathlib import Path
from typing import NamedTuple

from floorjax.base.errors import FloorjaxError, error_context
from floorjax.base.reading import is_present
from floorjax.timeline.clock import to_ms


class Probe(NamedTuple):
    """What a media file's header says."""

    duration_ms: int
    size: tuple[int, int] | None  # of the picture


def probe(path: Path) -> Probe | None:
    """None if the file is absent."""
    if not is_present(path):
        return None
    import av  # slow to import, and most corpora are read with no media

    with (
        error_context(f"{path}: not a whole audio or video file", av.FFmpegError),
        av.open(str(path.absolute()), options={"format_whitelist": "wav,mov"}) as container,
    ):
        video = container.streams.video
        stream = next(iter(video or container.streams.audio), None)
        if stream is None or not stream.duration or not stream.time_base:
            raise FloorjaxError("it has no length")
        size = (video[0].width, video[0].height) if video else None
        if size and not all(size):
            raise FloorjaxError("it has no picture")
        return Probe(to_ms(float(stream.duration * stream.time_base)), size)
