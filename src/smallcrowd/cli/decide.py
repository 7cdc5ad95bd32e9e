"""`smallcrowd decide`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smallcrowd.cli.console import say
from smallcrowd.cli.options import UnusedSeed
from smallcrowd.cli.output import Output, check_output, emit
from smallcrowd.cli.reading import LabelFiles, Reading, reads_labels
from smallcrowd.data.errors import InputError, count, overlap_not_needed

if TYPE_CHECKING:
    from smallcrowd.stopping.decisions import Decided
    from smallcrowd.stopping.rule import Rule


@reads_labels
def decide(
    files: LabelFiles,
    rule: Annotated[Path, typer.Option(metavar="RULE.npz", readable=False, help="A rule from `smallcrowd fit`.")],
    output: Output = None,
    stop_early: Annotated[
        bool, typer.Option("--stop-early", help="Take each task's labels in order, and stop at the first decision.")
    ] = False,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", readable=False, help="Write the standing after every label here.")
    ] = None,
    gold: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", readable=False, help="Check the accepted labels against this. It decides nothing."
        ),
    ] = None,
    seed: UnusedSeed = 0,
    *,
    reading: Reading,
) -> None:
    """Decide each task under a rule: accepted, ask one more person, or expert.

    Example: `smallcrowd decide new.csv --rule rule.npz -o decisions.csv`
    """
    from smallcrowd.stopping.decisions import Decided
    from smallcrowd.stopping.rule import load_rule

    for path in (output, trace):
        check_output(path, [*files, rule, gold])
    if trace is not None and trace.resolve() == (output or Path("-")).resolve():
        raise InputError("--trace needs a file of its own.")
    loaded = load_rule(rule)
    with overlap_not_needed():
        decided = Decided.of(reading.read(files), loaded, stop_early)
    summary = _summary(decided, loaded, gold)
    if trace is not None:
        emit(decided.trace(), trace)
    emit(decided.table(), output, spare=("n_labels", "probability"), wrap=("label", "reason"))
    say(summary)


def _summary(decided: "Decided", rule: "Rule", gold: Path | None) -> str:
    outcomes, available = decided.outcomes, len(decided.labels)
    used, each = int(outcomes.n_labels.sum()), outcomes.n_labels.mean()
    lines = [f"Labels used: {used:,} of {available:,} available ({used / available:.0%}), {each:.1f} a task."]
    expert = ~outcomes.accepted & ~outcomes.open
    for title, tasks in (
        ("Accepted", outcomes.accepted),
        ("Left for experts", expert),
        ("Need another label", outcomes.open),
    ):
        lines.append(f"{title}: {count(int(tasks.sum()), 'task')} ({tasks.mean():.0%}).")
    right, checked = (0, 0) if gold is None else decided.checked(gold)
    if checked:
        target = f", against a target of {100 * rule.target_accuracy:g}%" if rule.target_accuracy else ""
        lines.append(f"Accuracy: {right / checked:.1%} of {count(checked, 'accepted task')} with gold{target}.")
    elif gold is not None:
        lines.append("Accuracy: no accepted task has gold.")
    if not rule.certified:
        lines.append("The rule is uncertified: no accuracy is promised.")
    return "\n".join(lines)
