"""Which streams stand for each input role in each corpus."""

_ORACLE = {"state": "activity", "audio": "activity_tokens", "vision": "pooled_gaze", "tracks": "person_activity"}
_SENSED = {role: role for role in _ORACLE}


def is_oracle(corpus: str) -> bool:
    """AMI's annotations and bare RTTM come with no features, so their oracle streams stand in."""
    return corpus in ("ami", "rttm")


def streams_of(corpus: str) -> dict[str, str]:
    return _ORACLE if is_oracle(corpus) else _SENSED
