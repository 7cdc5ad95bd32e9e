"""How an API project is doing, in a few numbers for the API, and in lines of text for `project show`."""

from smallcrowd.data import stated
from smallcrowd.io.values import NOTHING_HERE
from smallcrowd.stopping.rule import known_workers
from smallcrowd.web.api.caesar import shadow_of, tally_unusable
from smallcrowd.web.api.extracts import EMPTY_OR_UNSEEN
from smallcrowd.web.api.models import Source
from smallcrowd.web.api.schemas import Drift, Summary
from smallcrowd.web.base.texts import Texts
from smallcrowd.web.consensus import Label, Project
from smallcrowd.web.consensus.drift import doubted_tasks, finding, latest_drift
from smallcrowd.web.consensus.figures import figures
from smallcrowd.web.consensus.rules import forecast_of, gold_still_needed, is_certified, rule_of, what_counts


def summary_of(project: Project) -> Summary:
    seen, certified, drift = figures(project), project.finished or is_certified(project), latest_drift(project)
    own, overall = forecast_of(rule_of(project)) if project.accepts else project.outlook, seen.overall
    derived = {
        "classes": project.plain_classes,
        "target_accuracy": None if project.overall else project.target_accuracy,
        "overall_accuracy": project.target_accuracy if project.overall else None,
        "dominant_class": own.get("dominant_class"),
        "counting": what_counts(project),
        "certified": certified,
        "gold_needed": 0 if certified else gold_still_needed(project),
        "answered": overall.answered,
        "drift": drift and Drift(**vars(drift), finding=finding(drift), doubted=doubted_tasks(project).count()),
    }
    audit = {f"audit_{name}": n for name, n in vars(overall.accuracy).items()}
    recent = {f"recent_{name}": n for name, n in vars(overall.recent).items()}
    # The other fields are the project's, the policy's or the figures', under the same names.
    return Summary(**project.policy | vars(project) | vars(seen) | audit | recent | derived)


def recognised_workers(project: Project) -> tuple[int, int]:
    """How many of the project's workers the rule knows, and how many there are. None known hints at other ids."""
    workers = set(Label.objects.filter(task__project=project).values_list("worker", flat=True).distinct())
    return len(workers.intersection(known_workers(rule_of(project)))), len(workers)


_FIGURES = summary_of, recognised_workers, shadow_of, tally_unusable, stated
_CONSTANTS = {"NOTHING_HERE": NOTHING_HERE, "EMPTY_OR_UNSEEN": EMPTY_OR_UNSEEN, "number": "{:,}".format}
_WORDS = Texts("api/summary.jinja", *_FIGURES, **_CONSTANTS)


def describe(source: Source, part: str = "project") -> list[str]:
    """`part` names a macro of the template."""
    return [*filter(None, getattr(_WORDS, part)(source).split("\n\n"))]
