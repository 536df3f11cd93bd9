"""Which streams stand for each input role in each corpus."""

ORACLE = {"state": "activity", "audio": "activity_tokens", "vision": "pooled_gaze", "tracks": "person_activity"}
SENSED = {role: role for role in ORACLE}


def streams_of(corpus: str) -> dict[str, str]:
    """AMI's annotations and bare RTTM come with no features, so their oracle streams stand in."""
    return ORACLE if corpus in ("ami", "rttm") else SENSED
