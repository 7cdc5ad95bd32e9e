"""What a model has learned. Each family of models has its own form of it, and `Fit` hides which.

Wherever workers are given by code, -1 - g is a newcomer to group g.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from smallcrowd.data.arrays import Array, Floats, Ints
from smallcrowd.data.errors import count
from smallcrowd.data.ids import Ids
from smallcrowd.data.memory import require_bytes
from smallcrowd.models.calibration import Calibration
from smallcrowd.models.consensus import Consensus
from smallcrowd.models.engine.counts import Counts
from smallcrowd.models.engine.problem import Problem
from smallcrowd.simulation.crowd import Crowd

_BLOCK = 1 << 22
"""Numbers computed at a time."""


class Stored(NamedTuple):
    """The last three fields of an `Evidence`."""

    kind: str
    arrays: Mapping[str, Array]
    numbers: Mapping[str, Any]


class Estimates(ABC):
    prevalence: Floats
    """(class,)"""

    @abstractmethod
    def confusion(self) -> Floats:
        """(true class, given label) for the crowd as a whole."""

    @abstractmethod
    def matrices(self, worker: Ints) -> Floats:
        """(worker, kind of task, true class, given label)"""

    @abstractmethod
    def predict(self, problem: Problem, worker: Ints) -> Consensus:
        """The consensus of new tasks. `worker` is the fitted code of each of the problem's workers."""

    @abstractmethod
    def stored(self) -> Stored:
        """What a rule keeps."""

    @abstractmethod
    def marks(self, n_workers: int) -> tuple[Floats, Floats]:
        """(worker,) The expected number of right labels, and the number of labels that the model learned from."""

    def posterior(self, problem: Problem) -> Consensus | None:
        """For the fitted tasks, what the model believes before it allows for its own faults. None if it does not."""
        return None

    def class_prior(self) -> Floats:
        """(class,) What is believed of a task without labels."""
        return self.prevalence

    def copiers(self) -> Ints | None:
        """(worker,) The same number for workers who copy each other, and -1 for the others. None if there are none."""
        return None

    def sparse_confusion(self) -> Any:
        """`confusion` as a SciPy sparse array, which may leave out the mistakes that were never seen."""
        from scipy.sparse import csr_array

        return csr_array(self.confusion())

    def kinds(self) -> Floats:
        """The share of tasks of each hidden kind."""
        return np.ones(1)

    def calibration(self, depth: int) -> Calibration | None:
        """For up to `depth` labels. None where the evidence is reported as it is."""
        return None

    def crowd(self, classes: Ids, workers: Ids, activity: Ints) -> Crowd:
        return Crowd(classes, workers, self.prevalence, activity, self.matrices, self.kinds())

    def attributes(self) -> dict[str, Any]:
        """The learned values that the model shows its users."""
        return {"prevalence_": self.prevalence}


@dataclass(frozen=True, eq=False)
class TableEstimates(Estimates):
    """Learned from full counts. A rule keeps the evidence as a table, and so needs none of the model's code."""

    counts: Counts
    tasks: Floats
    """(state,) The expected number of tasks counted."""
    prevalence: Floats

    @abstractmethod
    def log_evidence(self, worker: Ints, label: Ints) -> Floats:
        """(pair, state) What each label adds to a task's log score."""

    def log_prior(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.prevalence, 1e-300)))

    def confusion(self) -> Floats:
        return self.counts.crowd()

    def matrices(self, worker: Ints) -> Floats:
        return np.tile(self.confusion(), (len(worker), 1, 1, 1))

    def marks(self, n_workers: int) -> tuple[Floats, Floats]:
        return self.counts.right, self.counts.seen.sum(axis=1)

    def stored(self) -> Stored:
        numbers = {"misleading": 0.0, "pull": 0.0, "n_groups": self.counts.n_groups}
        return Stored("table", self.counted() | self._tabulated(), numbers)

    def counted(self) -> dict[str, Array]:
        names = ("worker", "label", "times", "by_kind", "group")
        return {f"counts.{name}": getattr(self.counts, name) for name in names} | {
            "evidence.tasks": self.tasks,
            "evidence.log_prior": self.log_prior(),
            "evidence.log_kinds": np.log(np.maximum(self.kinds(), 1e-300)),
            "evidence.lure": np.zeros((0, self.counts.n_classes)),
        }

    def _tabulated(self) -> dict[str, Array]:
        """The log evidence (row, given label, state), and each worker code's row. Workers who are alike share one."""
        n_workers, n_classes, n_states = self.counts.n_workers, self.counts.n_classes, len(self.tasks)
        codes = np.r_[0:n_workers, -self.counts.n_groups : 0].astype(np.int32)
        distinct: dict[bytes, int] = {}
        row: list[int] = []
        for block in np.array_split(codes, min(len(codes), 1 + len(codes) * n_classes * n_states // _BLOCK)):
            matrices = np.ascontiguousarray(self.log_evidence(*every_label(block, n_classes)), dtype=float)
            row += [distinct.setdefault(each.tobytes(), len(distinct)) for each in matrices.reshape(len(block), -1)]
            needed = 16.0 * n_classes * n_states * len(distinct) / len(row) * len(codes)
            require_bytes(needed, f"A rule of this model for {count(n_workers, 'worker')}", "Use the default model.")
        table = np.frombuffer(bytearray().join(distinct)).reshape(len(distinct), n_classes, n_states)
        return {"evidence.table": table, "evidence.row": np.array(row, dtype=np.int32)}


def every_label(worker: Ints, n_classes: int) -> tuple[Ints, Ints]:
    """The pairs of each worker with each label."""
    return np.repeat(worker, n_classes), np.tile(np.arange(n_classes, dtype=np.int32), len(worker))
