"""Which streams stand for each input role in each corpus."""

from floorjax.corpora.registry import facts_of

_ORACLE = {"state": "activity", "audio": "activity_tokens", "vision": "pooled_gaze", "tracks": "person_activity"}


def streams_of(corpus: str) -> dict[str, str]:
    """By role. For a corpus that comes with no features, the oracle streams stand in."""
    return _ORACLE if facts_of(corpus).annotations_only else {role: role for role in _ORACLE}
