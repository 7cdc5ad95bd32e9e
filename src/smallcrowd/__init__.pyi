# The exported names. Type checkers read this file, and so does `lazy_loader`.

from .data.errors import ConvergenceWarning as ConvergenceWarning
from .data.errors import DataWarning as DataWarning
from .data.errors import InputError as InputError
from .data.labels import Labels as Labels
from .data.progress import show_progress as show_progress
from .data.tasks import Tasks as Tasks
from .io.read import read_labels as read_labels
from .io.side.gold import read_gold as read_gold
from .io.side.tasks import read_tasks as read_tasks
from .models.beewatch import BeeWatchSpecies as BeeWatchSpecies
from .models.beewatch import BeeWatchUsers as BeeWatchUsers
from .models.dawid_skene import DawidSkene as DawidSkene
from .models.engine.counts import Counts as Counts
from .models.hierarchical import Hierarchical as Hierarchical
from .models.majority import MajorityVote as MajorityVote
from .models.model import Model as Model
from .models.multinomial import Multinomial as Multinomial
from .models.multiple.presence import aggregate_multiple as aggregate_multiple
from .models.naive_bayes import NaiveBayes as NaiveBayes
from .models.one_coin import OneCoin as OneCoin
from .models.ordinal import Ordinal as Ordinal
from .quality.aggregation import aggregate as aggregate
from .quality.agreement import agreement as agreement
from .quality.compare.comparison import compare as compare
from .quality.evaluate.evaluation import evaluate as evaluate
from .quality.plan.planning import plan as plan
from .quality.prevalence import prevalence as prevalence
from .quality.review import review as review
from .quality.verify.verifying import verify as verify
from .quality.workers import rate_workers as rate_workers
from .report.writing import plot as plot
from .report.writing import write_report as write_report
from .simulation.crowd import Simulation as Simulation
from .simulation.simulate import simulate as simulate
from .stopping.decisions import check_rule as check_rule
from .stopping.decisions import decide as decide
from .stopping.decisions import trace_decisions as trace_decisions
from .stopping.file.model import load_model as load_model
from .stopping.file.model import save_model as save_model
from .stopping.fitting.fit import fit_rule as fit_rule
from .stopping.rule import Rule as Rule
from .stopping.rule import load_rule as load_rule
from .stopping.task import Decision as Decision
from .stopping.task import Task as Task

__version__: str
