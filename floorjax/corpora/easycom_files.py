"""What EasyCom's kinds of file share: the clock, the camera, and the way that a frame lists its participants."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

WEARER = "2"
IMAGE = (1920, 1080)
FRAME_MS = 50
FILE_MS = 60_000
MAX_FILE_BYTES = 32 << 20


def as_list(value: Any) -> Any:
    """A lone value as a list of one, and null or an empty object as an empty list."""
    return value if isinstance(value, list) else [] if value in (None, {}) else [value]


Frame = Annotated[int, Field(ge=0, le=2 * FILE_MS // FRAME_MS)]
ParticipantId = Annotated[int, Field(gt=-(2**15), lt=2**15)]
LISTED = BeforeValidator(as_list)
