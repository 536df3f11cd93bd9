"""Makes an iterator's next items in a thread, while the caller works on the last."""

import collections
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
_END: Any = object()


def read_ahead(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The same items and errors in the same order, at most `count` of them before they are asked for."""
    source, pool = iter(items), ThreadPoolExecutor(1)
    try:
        ahead = collections.deque(pool.submit(next, source, _END) for _ in range(count))
        while (item := ahead.popleft().result()) is not _END:
            ahead.append(pool.submit(next, source, _END))
            yield item
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
