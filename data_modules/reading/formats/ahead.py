"""Reading the next piece of a file while the caller works on this one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    def fetch() -> T | None:
        return next(items, None)

    item = fetch()
    with ThreadPoolExecutor(1) as pool:
        while item is not None:
            coming = pool.submit(fetch)
            yield item
            item = coming.result()
