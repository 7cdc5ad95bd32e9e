from pathlib import Path
from typing import TYPE_CHECKING

import smallcrowd
from smallcrowd.cli.next_step import next_step, unused
from smallcrowd.cli.output import check_output, emit, say
from smallcrowd.cli.reading import KeepFields, OptionalLabelFiles
from smallcrowd.cli.run import Run, analyses
from smallcrowd.data import InputError, as_lines, count
from smallcrowd.data.errors import overlap_not_needed

if TYPE_CHECKING:
    from smallcrowd.stopping.decisions import Decided
    from smallcrowd.stopping.forecast import Forecast


@analyses("output")
def decide(
    files: OptionalLabelFiles = None,
    *,
    rule: Path,
    stop_early: bool = False,
    trace: Path | None = None,
    gold: Path | None = None,
    proba: bool = False,
    by_gain: bool = False,
    keep: KeepFields = "",
    run: Run,
) -> None:
    """Decide each task under a rule: accepted, ask one more person, or expert.

    The result is `task,status,label,probability,n_labels,reason`. `label` is the best guess so far, whatever the
    status. A tie is never accepted. Without `--stop-early` all labels count, so a late label can reopen a task.

    Options:
        --rule RULE.npz: A rule from `smallcrowd fit`.
        --stop-early: Take each task's labels in order, and stop at the first decision. This shows how many labels could
            be saved.
        --trace FILE: Write `task,n_labels,worker,given,label,probability` after every label, also those past the stop.
        --gold FILE: Score the accepted labels against these true classes. This changes no decision.
        --proba: Add each class's probability, as a column `p_CLASS`.
        --by-gain: Put the `ask` rows first, by `gain`: the bits of information that a typical worker's label would add.

    Example: `smallcrowd decide new.csv --rule rule.npz -o decisions.csv`
    """
    from smallcrowd.models import Inputs
    from smallcrowd.stopping.decisions import Decided

    check_output(trace, run.inputs)
    if trace is not None and trace.resolve() == (run.output or Path("-")).resolve():
        raise InputError("--trace needs a file of its own.")
    loaded = smallcrowd.load_rule(rule)
    with overlap_not_needed():
        labels, keywords = run.read(keep, loaded.parts.tree)
        decided = Decided(labels, loaded, stop_early, Inputs.among(keywords))
    summary = _summary(decided, loaded, gold)
    if trace is not None:
        emit(decided.trace(), trace)
    emit(decided.table(proba, by_gain), run.output, spare=("n_labels", "probability"), wrap=("label", "reason"))
    say(summary)
    if loaded.accepts_nothing:
        return
    same = {"rule": rule, "gold": gold, **run.typed()}
    if not by_gain and decided.outcomes.open.any():
        purpose = "to list first the tasks that one more label would help most"
        next_step(purpose, "decide", *run.files, **same, stop_early=stop_early, keep=keep, by_gain=True)
    elif files and not stop_early:
        next_step("to see how many labels stopping early would have saved", "decide", *files, **same, stop_early=True)
    elif files and trace is None:
        purpose = "to follow each task label by label"
        next_step(purpose, "decide", *files, **same, stop_early=True, trace=unused("trace.csv"))


def _checked(found: "Forecast", rule: "smallcrowd.Rule") -> list[str]:
    from smallcrowd.data import stated
    from smallcrowd.stopping.dominance import coverage
    from smallcrowd.stopping.forecast import class_table

    def against(target: float | None) -> str:
        return f", against a target of {stated(target)}" if target else ""

    counted = coverage(found.dominant_class)
    lines = [f"Accuracy: no accepted task has gold{counted}."]
    if found.accuracy is not None:
        accepted = "accepted tasks" if counted else count(round(found.accepted * found.n_gold), "accepted task")
        lines = [f"Accuracy: {found.accuracy:.1%} of {accepted} with gold{counted}{against(rule.target_accuracy)}."]
    if found.overall is not None:
        tasks = "tasks" if counted else count(found.n_gold, "task")
        overall = f"{found.overall:.1%} of {tasks} with gold{counted}{against(rule.overall_accuracy)}"
        lines.append(f"If experts decide the rest: {overall}.")
    return [*lines, *(line for table in class_table(found) for line in as_lines(table))]


def _summary(decided: "Decided", rule: "smallcrowd.Rule", gold: Path | None) -> str:
    outcomes, available = decided.outcomes, len(decided.labels)
    used, each = int(outcomes.n_labels.sum()), outcomes.n_labels.mean()
    lines = [f"Labels used: {used:,} of {available:,} available ({used / max(available, 1):.0%}), {each:.1f} a task."]
    expert = ~outcomes.accepted & ~outcomes.open
    for title, tasks in (
        ("Accepted", outcomes.accepted),
        *[("Of those, by the machine alone", outcomes.accepted & (outcomes.n_labels == 0))] * bool(rule.machines),
        *[("Of those, only as a group", outcomes.coarse)] * decided.rule.conditions.accepts_groups,
        ("Left for experts", expert),
        ("Need another label", outcomes.open),
    ):
        lines.append(f"{title}: {count(int(tasks.sum()), 'task')} ({tasks.mean():.0%}).")
    if n_unlabelled := len(decided.labels.unlabelled):
        lines.append(f"Need a first label, and are not counted above: {count(n_unlabelled, 'task')}.")
    if gold is not None:
        lines += _checked(decided.check(gold), rule)
    if rule.accepts_nothing:
        lines.append("This rule accepts nothing, whatever the labels. Fit it again with a promise that is in reach.")
    elif not rule.certified:
        lines.append("The rule is uncertified: no accuracy is promised.")
    elif rule.dominant_class is not None:
        lines.append(rule.describe().splitlines()[0])
    return "\n".join(lines)
