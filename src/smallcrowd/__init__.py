"""Reliable labels from a handful of people.

Names load on first use, so that importing the package, and the command's help, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

from smallcrowd.data import forks as _forks  # noqa: F401 (it must be watching before any fork)

if TYPE_CHECKING:
    from smallcrowd.data.errors import ConvergenceWarning as ConvergenceWarning
    from smallcrowd.data.errors import DataWarning as DataWarning
    from smallcrowd.data.errors import InputError as InputError
    from smallcrowd.data.labels import Labels as Labels
    from smallcrowd.data.progress import show_progress as show_progress
    from smallcrowd.io.read import read_labels as read_labels
    from smallcrowd.io.side.gold import read_gold as read_gold
    from smallcrowd.models.aggregation import aggregate as aggregate
    from smallcrowd.models.beewatch import BeeWatchSpecies as BeeWatchSpecies
    from smallcrowd.models.beewatch import BeeWatchUsers as BeeWatchUsers
    from smallcrowd.models.dawid_skene import DawidSkene as DawidSkene
    from smallcrowd.models.em import Model as Model
    from smallcrowd.models.engine.counts import Counts as Counts
    from smallcrowd.models.hierarchical.model import Hierarchical as Hierarchical
    from smallcrowd.models.majority import MajorityVote as MajorityVote
    from smallcrowd.models.multinomial import Multinomial as Multinomial
    from smallcrowd.models.naive_bayes import NaiveBayes as NaiveBayes
    from smallcrowd.models.one_coin import OneCoin as OneCoin
    from smallcrowd.quality.agreement import agreement as agreement
    from smallcrowd.quality.compare.comparison import compare as compare
    from smallcrowd.quality.evaluate.evaluation import evaluate as evaluate
    from smallcrowd.quality.plan.planning import plan as plan
    from smallcrowd.quality.review import review as review
    from smallcrowd.quality.workers import rate_workers as rate_workers
    from smallcrowd.report.writing import plot as plot
    from smallcrowd.report.writing import write_report as write_report
    from smallcrowd.simulation.crowd import Simulation as Simulation
    from smallcrowd.simulation.simulate import simulate as simulate
    from smallcrowd.stopping.decisions import decide as decide
    from smallcrowd.stopping.decisions import trace_decisions as trace_decisions
    from smallcrowd.stopping.fitting.fit import fit_rule as fit_rule
    from smallcrowd.stopping.rule import Rule as Rule
    from smallcrowd.stopping.rule import load_rule as load_rule
    from smallcrowd.stopping.task import Decision as Decision
    from smallcrowd.stopping.task import Task as Task

_HOMES = {
    "BeeWatchSpecies": "models.beewatch",
    "BeeWatchUsers": "models.beewatch",
    "ConvergenceWarning": "data.errors",
    "Counts": "models.engine.counts",
    "DataWarning": "data.errors",
    "DawidSkene": "models.dawid_skene",
    "Decision": "stopping.task",
    "Hierarchical": "models.hierarchical.model",
    "InputError": "data.errors",
    "Labels": "data.labels",
    "MajorityVote": "models.majority",
    "Model": "models.em",
    "Multinomial": "models.multinomial",
    "NaiveBayes": "models.naive_bayes",
    "OneCoin": "models.one_coin",
    "Rule": "stopping.rule",
    "Simulation": "simulation.crowd",
    "Task": "stopping.task",
    "aggregate": "models.aggregation",
    "agreement": "quality.agreement",
    "compare": "quality.compare.comparison",
    "decide": "stopping.decisions",
    "evaluate": "quality.evaluate.evaluation",
    "fit_rule": "stopping.fitting.fit",
    "load_rule": "stopping.rule",
    "plan": "quality.plan.planning",
    "plot": "report.writing",
    "rate_workers": "quality.workers",
    "read_gold": "io.side.gold",
    "read_labels": "io.read",
    "review": "quality.review",
    "show_progress": "data.progress",
    "simulate": "simulation.simulate",
    "trace_decisions": "stopping.decisions",
    "write_report": "report.writing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'smallcrowd' has no attribute {name!r}")
    return getattr(import_module(f"smallcrowd.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
