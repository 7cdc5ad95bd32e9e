"""Partitions that stay on the workers, change in place, and are made again exactly when a worker is lost.

Each call is a Dask task that depends on no earlier one and is forgotten once answered, so the scheduler holds as much
after a thousand calls as after one. The history is in a journal here instead: a lost partition is made from its source
on another worker, and put through the same changes. Results come in the partitions' order, wherever those lie, so a
loss changes no bit of their sum.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from smallcrowd.cluster import keeper
from smallcrowd.cluster.journal import Journal
from smallcrowd.cluster.link import MEMORY_ADVICE, ClusterError, Link, WorkerLost
from smallcrowd.data.errors import count
from smallcrowd.data.progress import remark

Result = TypeVar("Result")

MOST_LOSSES = 4
"""Losses in a row, without a call getting through, after which the work itself is taken to be the cause."""
_INLINE_BYTES = 1 << 18
"""A larger call is sent to each worker once, rather than within each task."""
_REPLIES_AT_ONCE = 8


class HistoryLost(Exception):
    """A partition was lost, and the disk had no room for the journal. The work must start again."""


class _Home(NamedTuple):
    worker: str
    lease: Any
    """The future that keeps the partition there."""


class Held:
    """A state for each of `sources`, which are futures that Dask can compute again: `make(source, *arguments[i])`.

    Functions must be importable on the workers, and give the same result whenever they are called on the same state.
    """

    def __init__(
        self, link: Link, sources: Sequence[Any], make: Callable[..., Any], arguments: Sequence[tuple[Any, ...]]
    ) -> None:
        self._link, self._sources, self._make, self._arguments = link, sources, make, arguments
        self._homes: dict[int, _Home] = {}
        self._journal, self._changes, self._losses = Journal(), 0, 0

    def __len__(self) -> int:
        return len(self._sources)

    def ask(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """What `function(state, *arguments)` returns for each state, which it must leave as it is."""
        return list(self.stream(function, *arguments))

    def stream(self, function: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """As `ask`, fetching a few results at a time, so that large ones can be added up as they come."""
        call, done = keeper.pack(function, *arguments), 0
        while done < len(self):
            try:
                self._restore()
                homes = {index: self._homes[index] for index in range(done, len(self))}
                for reply in self._send(homes, call, keeper.ask, self._changes):
                    done, self._losses = done + 1, 0
                    yield reply
            except WorkerLost as loss:
                self._note(loss)

    def change(self, function: Callable[..., Result], *arguments: Any, afresh: bool = False) -> list[Result]:
        """As `ask`, for a function that changes the state.

        `afresh` promises that the state ends up the same whether or not the change before was made, if that was
        `afresh` too. The journal then forgets that one.
        """
        call, number = keeper.pack(function, *arguments), self._changes + 1
        while True:
            try:
                self._restore()
                replies = list(self._send(self._homes, call, keeper.change, self._changes, number, True))
            except WorkerLost as loss:
                self._note(loss)
            else:
                self._journal.add(number, call, afresh)
                self._changes, self._losses = number, 0
                return replies

    def close(self) -> None:
        self._journal.close()
        self._homes.clear()

    def _note(self, loss: WorkerLost) -> None:
        self._losses += 1
        if self._losses >= MOST_LOSSES:
            raise ClusterError(
                f"Dask workers were lost {MOST_LOSSES} times in a row ({loss}). {MEMORY_ADVICE}"
            ) from loss
        alive = self._link.workers()
        self._homes = {index: home for index, home in self._homes.items() if home.worker in alive}
        if lost := len(self) - len(self._homes):
            remark(f"A Dask worker was lost. Recovering {lost} of {count(len(self), 'partition')}.")

    def _restore(self) -> None:
        """Makes every partition that has no home, and brings it up to date."""
        lost = [index for index in range(len(self)) if index not in self._homes]
        if not lost:
            return
        if not self._journal.complete:
            raise HistoryLost
        places, client = self._place(lost), self._link.client

        def make() -> dict[int, _Home]:
            homes = {}
            for index, worker in places.items():
                key, call = _key("keep"), keeper.pack(self._make, *self._arguments[index])
                # As bytes, since Dask would take a key among the arguments for that task's result.
                given = key.encode(), self._sources[index], self._sent(call, worker)
                homes[index] = _Home(worker, client.submit(keeper.keep, *given, key=key, workers=[worker]))
            client.gather([home.lease for home in homes.values()])
            return homes

        homes, after = self._link.watch_on(set(places.values()), make), 0
        for number, call in self._journal:
            list(self._send(homes, call, keeper.change, after, number, False))
            after = number
        self._homes = dict(sorted((self._homes | homes).items()))

    def _place(self, lost: list[int]) -> dict[int, str]:
        """Each worker gets its share by threads, and first those partitions whose source it has already."""
        threads, client = self._link.workers(), self._link.client
        holders = self._link.watch(lambda: client.who_has([self._sources[index] for index in lost]))
        load, places = Counter(home.worker for home in self._homes.values()), {}
        share = len(self) / sum(threads.values())
        for index in lost:
            for worker in holders.get(self._sources[index].key, ()):
                if index not in places and load[worker] + 1 <= share * threads.get(worker, 0):
                    places[index] = worker
                    load[worker] += 1
        for index in (index for index in lost if index not in places):
            near = holders.get(self._sources[index].key, ())
            places[index] = min(threads, key=lambda worker: (load[worker] / threads[worker], worker not in near))
            load[places[index]] += 1
        return dict(sorted(places.items()))

    def _send(self, homes: dict[int, _Home], call: bytes, action: Callable[..., Any], *terms: Any) -> Iterator[Any]:
        """The replies to `action(key, *terms, call)` at each home."""
        client, workers, indices = self._link.client, {home.worker for home in homes.values()}, list(homes)

        def submit() -> list[Any]:
            given, futures = (*terms, self._sent(call, min(workers))), dict[int, Any]()
            for worker in workers:
                own = [index for index, home in homes.items() if home.worker == worker]
                columns = zip(*((homes[index].lease.key.encode(), *given) for index in own), strict=True)
                keys = [_key(action.__name__) for _ in own]
                futures.update(zip(own, client.map(action, *columns, key=keys, workers=[worker]), strict=True))
            return [futures[index] for index in homes]

        futures = self._link.watch_on(workers, submit)
        while futures:
            replies = self._link.watch_on(workers, lambda: client.gather(futures[:_REPLIES_AT_ONCE]))
            for index, reply in zip(indices, replies, strict=False):
                if isinstance(reply, keeper.Missing):
                    worker = homes[index].worker
                    self._homes = {other: home for other, home in self._homes.items() if home.worker != worker}
                    raise WorkerLost(f"{worker} no longer has its partitions")
                yield reply
            del futures[:_REPLIES_AT_ONCE], indices[:_REPLIES_AT_ONCE]

    def _sent(self, call: bytes, worker: str) -> Any:
        """The call, or a future of it on one worker, from which the others fetch it."""
        if len(call) <= _INLINE_BYTES:
            return call
        return self._link.client.scatter([call], workers=[worker], hash=False, timeout=2 * self._link.patience)[0]


def _key(action: str) -> str:
    return f"smallcrowd-{action}-{uuid.uuid4().hex}"
