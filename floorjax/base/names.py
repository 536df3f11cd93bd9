"""Names of people and recordings, which must match however a keyboard or a file system spelled them."""

import unicodedata
from collections.abc import Iterable


def clean_name(name: str) -> str:
    """The name with its accents composed and its spaces plain, and with none at either end."""
    return unicodedata.normalize("NFC", name).replace("\u200b", "").replace("\xa0", " ").strip()


def spelled_as(name: str, known: Iterable[str]) -> str:
    """The spelling that `name` has among the `known` names, or `name` itself if it is not one of them."""
    known, wanted = list(known), clean_name(name)
    return name if name in known else next((each for each in known if clean_name(each) == wanted), name)


def look_alikes(names: Iterable[str]) -> tuple[str, str] | None:
    """Two of the names that differ only in letter case, width, spaces or a last full stop, if there are any."""
    seen: dict[str, str] = {}
    for name in names:
        key = "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        if seen.setdefault(key, name) != name:
            return seen[key], name
    return None
