"""The library's form of `smallcrowd agreement`: how far workers agree, with no gold and no model."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from smallcrowd.data import Bools, Classes, Floats, InputError, Labels, TextTable, count, is_given, some, warn
from smallcrowd.data.display import Displayed, Part
from smallcrowd.data.ids import natural_key
from smallcrowd.data.labels import one_per_row
from smallcrowd.data.progress import steps
from smallcrowd.data.votes import Patterns, Sparse, agreeing_pairs
from smallcrowd.io.read import as_labels
from smallcrowd.io.side.scale import on_scale
from smallcrowd.models import Inputs, fine_labels
from smallcrowd.quality.assumptions import FEW_TASKS
from smallcrowd.quality.intervals import middle, wilson
from smallcrowd.quality.wording import by_class, paragraphs, span
from smallcrowd.simulation.crowd import generator

LANDIS_KOCH = ((0.2, "slight"), (0.4, "fair"), (0.6, "moderate"), (0.8, "substantial"), (1.0, "almost perfect"))

_NO_PAIRS = "no task has two labels, so there is nothing to compare"
_ONE_CLASS = "all the labels compared are the same, so agreement cannot be told from chance"
_LONE_LABELS = "chance comes from all tasks, and those with one label are too unlike those that can be compared"


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. Where it is undefined all three are None, and `why` says why."""

    value: float | None
    low: float | None
    high: float | None
    why: str | None = None

    def text(self, form: str = ".2f") -> str:
        return f"undefined: {self.why}" if self.value is None else span(self.value, self.low, self.high, form)


@dataclass(frozen=True)
class ClassAgreement:
    label: str
    n_labels: int
    n_tasks: int
    """Tasks with two labels or more, on which somebody gave this class."""
    agreement: Estimate
    """When one worker gives this class, the chance that another does too."""
    kappa: Estimate
    """Fleiss's kappa for this class against all the others."""
    few_tasks: bool
    """Whether those are fewer than 30."""


@dataclass(frozen=True, repr=False)
class Agreement(Displayed):
    """What `agreement` returns. `krippendorff_alpha` is ordinal if that was asked for."""

    RESAMPLES: ClassVar = 1000

    full_agreement: Estimate
    """The share of tasks with two labels or more on which all labels agree."""
    pair_agreement: Estimate
    """The chance that two labels of one task agree."""
    fleiss_kappa: Estimate
    """Fleiss's kappa, in Gwet's form for unequal numbers of labels."""
    reading: str | None
    """Landis and Koch's word for the kappa."""
    krippendorff_alpha: Estimate
    """Nominal, or ordinal if that was asked for."""
    nominal_alpha: Estimate
    """Krippendorff's alpha, always nominal."""
    ordinal: bool
    scale: tuple[str, ...]
    """The classes in the order that an ordinal alpha takes."""
    classes: tuple[ClassAgreement, ...]
    """The figures for each class."""
    n_tasks: int
    """Tasks with two labels or more."""
    data: str
    seed: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"findings": self.findings()}

    def _display(self) -> Iterator[Part]:
        yield from self.tables()
        yield " ".join(self.findings())

    def tables(self) -> tuple[TextTable, TextTable]:
        overall = [
            ("All labels of a task agree", self.full_agreement.text(".1%")),
            ("Two labels of a task agree", self.pair_agreement.text(".1%")),
            (f"Fleiss's kappa{f' ({self.reading})' if self.reading else ''}", self.fleiss_kappa.text(".3f")),
            ("Krippendorff's alpha, nominal", self.nominal_alpha.text(".3f")),
            *[("Krippendorff's alpha, ordinal", self.krippendorff_alpha.text(".3f"))] * self.ordinal,
        ]
        rows = [
            (each.label, f"{each.n_tasks:,}{' (few)' * each.few_tasks}", each.agreement.text(".0%"), each.kappa.text())
            for each in self.classes
        ]
        classes = TextTable("Agreement by class", ("Class", "Tasks", "Another worker agrees", "Kappa"), rows)
        sizes = [each.n_labels for each in self.classes]
        return TextTable("Agreement", ("Measure", "Value (95% interval)"), overall), by_class(classes, sizes)

    def findings(self) -> list[str]:
        """The result in plain sentences."""
        return paragraphs("agreement.txt", result=self)


def agreement(
    labels: Any, *, ordinal: bool = False, off_scale: Any = (), taxonomy: Any = None, seed: int = 0
) -> Agreement:
    """Full agreement, Fleiss's kappa, Krippendorff's alpha and agreement per class, each with a 95% interval.

    With `ordinal`, alpha gives credit for near misses, in the order of the classes. It then leaves out any that are
    `off_scale`. Labels that name a group of the `taxonomy` are left out of all figures. `seed` fixes the resampling.
    """
    source, random = as_labels(Inputs.among(locals()).read(labels)), generator(seed)
    table, is_group = one_per_row(fine_labels(source)), Classes.of(source.classes).is_group
    if n_coarse := int(np.bincount(source.label, source.weight, len(is_group))[is_group].sum()):
        warn(f"Agreement leaves out the {count(n_coarse, 'label')} with a group's name.")
    if not len(table):
        raise InputError("There are no labels to work with.")
    table = table.compact().with_classes(table.classes.take(~is_group))
    _check_labels(table, ordinal and not is_given(off_scale), counted=source.weight is not None)
    patterns = Patterns.of(table)
    ordered = on_scale(table, off_scale).ranks() >= 0 if is_given(off_scale) else np.ones(len(table.classes), bool)
    sums = _Sums(patterns.votes, ordered)
    n_tasks = int(patterns.times @ sums.paired)
    found, draws = sums.figures(patterns.times.astype(float)), []
    with steps("Resampling tasks", Agreement.RESAMPLES) as advance:
        for _ in range(Agreement.RESAMPLES):
            weight = random.gamma(patterns.times)
            # Alpha depends on the number of labels, so a resampling must not shrink it.
            draws.append(sums.figures(weight * max(n_tasks, 1) / ((weight @ sums.paired) or 1)))
            advance()
    bounds = {name: middle(np.array([draw[name] for draw in draws])) for name in found}

    def estimate(name: str, tasks: int, why: str, place: int = 0, chance: float = 0.0) -> Estimate:
        value, low, high = (float(each[place]) for each in (found[name], *bounds[name]))
        if not np.isfinite(value):
            return Estimate(None, None, None, why if n_tasks else _NO_PAIRS)
        if value < -1 - 1e-9:
            return Estimate(None, None, None, _LONE_LABELS)
        if name == "full" or not high - low > 1e-9:
            # Resampling cannot invent a disagreement that was never seen, and Wilson's interval can.
            share = min(max(chance + value * (1 - chance), 0.0), 1.0)
            low, high = ((float(end) - chance) / (1 - chance) for end in wilson(share * tasks, tasks))
        return Estimate(value, min(max(low, -1.0), value), max(high, value))

    shares = found["shares"]
    chance = float(shares @ shares)
    naming = (patterns.times * sums.paired) @ (patterns.votes > 0)
    given = np.bincount(table.label, minlength=len(table.classes))
    classes = []
    for code, name in enumerate(table.classes.text):
        tasks = int(naming[code])
        why = _ONE_CLASS if tasks else "it was never given on a task with two labels"
        both = estimate("class", tasks, why, code), estimate("class_kappa", tasks, why, code, float(shares[code]))
        classes.append(ClassAgreement(name, int(given[code]), tasks, *both, tasks < FEW_TASKS))
    kappa, nominal, ranked = (
        estimate(name, n_tasks, _ONE_CLASS, 0, chance) for name in ("kappa", "nominal", "ordinal")
    )
    return Agreement(
        estimate("full", n_tasks, _NO_PAIRS),
        estimate("pair", n_tasks, _NO_PAIRS),
        kappa,
        None if kappa.value is None else landis_koch(kappa.value),
        ranked if ordinal else nominal,
        nominal,
        ordinal,
        tuple(table.classes.take(ordered).text) * ordinal,
        tuple(classes),
        n_tasks,
        table.describe(),
        seed,
    )


def landis_koch(kappa: float) -> str:
    """Their bands are stated to two decimals, such as 0.41 to 0.60."""
    kappa = min(round(kappa, 2), 1.0)
    return "poor" if kappa < 0 else next(word for top, word in LANDIS_KOCH if kappa <= top)


class _Sums:
    """Every coefficient is a function of weighted sums over patterns of votes."""

    def __init__(self, votes: Sparse, ordered: Bools) -> None:
        self.ranked, self.size = votes[:, ordered], votes.sum(axis=1)
        self.n_ranked = self.ranked.sum(axis=1)
        self.paired = self.size > 1
        self.unanimous = np.diff(votes.indptr) == 1
        self.shares, self.pairs = csr_array(votes.multiply(1 / self.size[:, None]).T), agreeing_pairs(votes).T.tocsr()

    def figures(self, weight: Floats) -> dict[str, Floats]:
        """Kappa is Gwet's form for unequal counts: chance comes from all tasks, and each task counts once.

        Alpha counts each label once, and only those with another on the same task. Undefined figures are NaN.
        """
        paired = weight * self.paired
        shares = self.shares @ weight / weight.sum()
        values = self.shares @ (paired * self.size)
        total, varied = values.sum(), np.nan if np.count_nonzero(values) < 2 else 1.0
        with np.errstate(invalid="ignore", divide="ignore"):
            both, either = self.pairs @ paired / paired.sum(), self.shares @ paired / paired.sum()
            differing = total - (self.pairs @ (paired * self.size)).sum()
            # The ordinal distance between two classes is the squared difference of their mid-ranks.
            ranked = self.ranked.T @ (weight * (self.n_ranked > 1))
            rank, size = np.cumsum(ranked) - (ranked + (n_ranked := ranked.sum())) / 2, self.n_ranked
            within = (size * (self.ranked @ rank**2) - (self.ranked @ rank) ** 2) / np.maximum(size - 1, 1)
            figures = {
                "full": paired @ self.unanimous / paired.sum(),
                "pair": both.sum(),
                "kappa": varied * (both.sum() - shares @ shares) / (1 - shares @ shares),
                "nominal": varied * (1 - (total - 1) * differing / (total**2 - values @ values)),
                "ordinal": varied * (1 - (n_ranked - 1) * (paired @ within) / (n_ranked * (ranked @ rank**2))),
                "class": both / either,
                "class_kappa": np.where(either > 0, varied * (1 - (either - both) / (shares * (1 - shares))), np.nan),
                "shares": shares,
            }
        return {name: np.atleast_1d(value) for name, value in figures.items()}


def _check_labels(table: Labels, ordinal: bool, *, counted: bool) -> None:
    names = table.classes.text
    if ordinal and not table.declared and len(names) > 2 and any(natural_key(name)[0] for name in names):
        raise InputError(f"--ordinal needs --classes with {some(names, 30)} in order, from the lowest to the highest.")
    repeats = len(table) - len(np.unique(table.task.astype(np.int64) * len(table.workers) + table.worker))
    if repeats and not counted:
        warn(
            f"Agreement is flattered by {count(repeats, 'repeated label')} of a worker for one task. "
            "Use --duplicates first."
        )
