"""Values to the cluster and back."""

import warnings
from collections.abc import Iterator
from typing import Any


def upload(client: Any, value: object) -> Any:
    """A future of a value. Unlike one that is scattered, it outlives its worker, since the scheduler has a copy."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_same, value, pure=False)


def in_turn(futures: list[Any]) -> Iterator[Any]:
    """The results one at a time, each let go once it is here. Empties the list."""
    futures.reverse()
    while futures:
        yield futures.pop().result()


def _same(value: object) -> object:
    return value
