"""Version 1's default model and vote among many classes, which store only the confusions that were seen."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from smallcrowd.data.arrays import Array, Floats, Ints
from smallcrowd.models.engine.problem import Problem
from smallcrowd.models.engine.scores import ListScale
from smallcrowd.models.estimator import Estimator
from smallcrowd.models.evidence import Evidence
from smallcrowd.stopping.file.v1 import kernels
from smallcrowd.stopping.file.v1.skill import refit_skill
from smallcrowd.stopping.scoring.short_list import ShortListScorer


class SparseScorer(ShortListScorer):
    """A cell is a pair of worker and given label. From its `start` it has entries: a `true` class and a `count`."""

    @cached_property
    def _stored(self) -> dict[str, Array]:
        return {name.removeprefix("sparse."): array for name, array in self.evidence.arrays.items()}

    @cached_property
    def _tables(self) -> kernels.Tables:
        from smallcrowd.stopping.file.v1.tables import make_tables  # SciPy's sparse arrays are slow to import.

        tables = make_tables(self._stored, float(self.evidence.numbers["misleading"]))
        return tables._replace(alike=tables.alike[:, :0].copy()) if self.evidence.link == "votes" else tables

    @property
    def n_slots(self) -> int:
        return kernels.LISTED + 1

    @cached_property
    def list_scale(self) -> ListScale:
        """The calibration is by slot, and only the last slot has a bias."""
        (link, weights, bias, spare), n_classes = self.scale, len(self.evidence.classes)
        return ListScale(link, weights, np.append(np.zeros(n_classes), bias[-1]), float(spare.sum()), 0.0, n_classes)

    def members(self) -> tuple[Ints, Ints]:
        return self._stored["worker"], self._stored["group"]

    def follow(self, start: Ints, code: Ints, given: Ints, every: bool = True) -> tuple[Floats, Ints]:
        return kernels.follow(self._tables, start, code, given, every, self.evidence.link == "votes")

    def prevalence(self) -> Floats:
        return self._tables.of_class[:, kernels.PREVALENCE]

    def label_rates(self, code: int, listed: Ints) -> Floats:
        return kernels.label_rates(self._tables, code, listed)

    def accuracy_of(self, code: int) -> float:
        odds = self._tables.accuracy / (1 - self._tables.accuracy) * self._tables.edge[code]
        return float(odds / (1 + odds))

    def with_gold(self, problem: Problem, model: Estimator | None) -> Evidence:
        """The counts move, and with them the crowd's matrix and the skill. Habits stay."""
        grown = replace(self, evidence=self._counted(problem))
        if self.evidence.link == "votes":
            return grown.evidence
        skill = grown.skill_of(problem.labels.per_worker > 0)
        return replace(grown.evidence, arrays={**grown.evidence.arrays, "sparse.skill": skill})

    def _counted(self, problem: Problem) -> Evidence:
        from smallcrowd.stopping.file.v1.tables import rows_of, table_of

        old, labels, gold, size = self._stored, problem.labels, problem.gold, len(self._stored["tasks"])
        truth = table_of(gold.entries.share, *np.divmod(gold.entries.key, size - 1), (gold.entries.n_rows, size))
        more, n_old = truth[gold.row[labels.task]].tocoo(), len(old["label"])
        keys = np.append(old["worker"], labels.worker).astype(np.int64) * size + np.append(old["label"], labels.label)
        cells, cell = np.unique(keys, return_inverse=True)
        row = cell[np.append(rows_of(old["start"]), n_old + more.row)]
        counts = table_of(np.append(old["count"], more.data), row, np.append(old["true"], more.col), (len(cells), size))
        habit, n_new = np.ones(len(cells), dtype=np.float32), len(labels.workers) - len(old["skill"])
        habit[cell[:n_old]] = old["habit"]
        new = old | {
            "worker": (cells // size).astype(np.int32),
            "label": (cells % size).astype(np.int32),
            "start": counts.indptr,
            "true": counts.indices,
            "count": counts.data,
            "tasks": old["tasks"] + truth[gold.row[gold.tasks]].sum(axis=0, dtype=float),
            "group": np.pad(old["group"], (0, n_new)),
            "skill": np.pad(old["skill"], (0, n_new), constant_values=old["level"][0]),
            "habit": habit,
        }
        return replace(self.evidence, workers=labels.workers, arrays={f"sparse.{name}": new[name] for name in new})

    def skill_of(self, refitted: Array) -> Floats:
        """(worker,) The skill, learned again from the counts for the `refitted` workers."""
        t, stored, n_workers = self._tables, self._stored, len(refitted)
        owner, cell = (np.repeat(np.arange(len(start) - 1), np.diff(start)) for start in (t.pair_start, t.entry_start))
        right = np.bincount(stored["worker"][cell], t.entry_count * (t.entry_true == t.cell_label[cell]), n_workers)
        odds = np.append(t.of_class[:, kernels.RIGHT] / t.of_class[:, kernels.WRONG], t.accuracy / (1 - t.accuracy))
        seen, liking, spread, _ = t.of_pair.T

        def hits(skill: Floats) -> tuple[Floats, Floats]:
            chance = 1 / (1 + spread / (odds[t.pair_true] * liking * np.exp(skill)[owner]))
            mean, variance = (np.bincount(owner, seen * chance * part, n_workers) for part in (1, 1 - chance))
            return np.asarray(mean, float), np.asarray(variance, float)

        skill = stored["skill"]
        return np.where(refitted, refit_skill(skill, stored["level"][stored["group"]], right, hits), skill)
