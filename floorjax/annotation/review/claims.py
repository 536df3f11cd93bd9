"""Which items reviewers of one store have on screen, so that no two of them are handed the same one."""

import json
import time
from collections.abc import Sequence

from floorjax.annotation.store import Store

LIFETIME_S = 300  # a claim outlives a server that is killed, so it must lapse


def claim(store: Store, reviewer: str, mode: str, subjects: Sequence[str]) -> None:
    """Replaces the reviewer's claim in a mode. No subjects give it up."""
    key = f"claim/{mode}/{reviewer}"
    if subjects:
        store.put(key, {"reviewer": reviewer, "subjects": subjects, "until": time.time() + LIFETIME_S})
    elif store.get(key):
        store.query("DELETE FROM meta WHERE key = ?", key)


def claimed_by_others(store: Store, reviewer: str, mode: str) -> dict[str, str]:
    """Who has each subject that someone else has claimed in this mode."""
    claims = (
        json.loads(value) for (value,) in store.query("SELECT value FROM meta WHERE key GLOB ?", f"claim/{mode}/*")
    )
    current = (each for each in claims if each["reviewer"] != reviewer and each["until"] > time.time())
    return {subject: each["reviewer"] for each in current for subject in each["subjects"]}
