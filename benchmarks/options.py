"""What each command and option costs beside plain `aggregate`, as whole processes on simulated labels.

python benchmarks/options.py [--tasks 40000] [--classes 400] [--only evaluate plan] [--folder FOLDER]
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import print_table, whole_command

import smallcrowd

PER_TASK, WORKERS, FEW_CLASSES, GROUP_SIZE, FEATURES = 5, 1000, 10, 10, 64


def write_crowd(folder, name, tasks, classes):
    """The labels, gold for a fifth of the tasks, and three experts who are right nine times in ten."""
    settings = {"tasks": tasks, "labels_per_task": PER_TASK, "workers": WORKERS, "classes": classes}
    simulation, random = smallcrowd.simulate("custom", accuracy=0.7, **settings), np.random.default_rng(0)
    labels, truth = simulation.labels, simulation.truth
    experts = pl.concat([truth.with_columns(worker=pl.lit(expert)) for expert in "abc"])
    slip = pl.when(pl.Series(random.random(len(experts)) < 0.1)).then(pl.col("label").shuffle(0)).otherwise("label")
    for suffix, table in {"": labels, "-gold": truth[::5], "-experts": experts.with_columns(label=slip)}.items():
        table.write_csv(folder / f"{name}{suffix}.csv")
    return labels, truth


def write_data(folder, tasks, many):
    random = np.random.default_rng(1)
    labels, truth = write_crowd(folder, "plain", tasks, FEW_CLASSES)
    once = labels.with_columns(worker=pl.int_range(pl.len()), label=pl.col("label").rank("dense"))
    once.write_csv(folder / "once.csv")
    centres = random.normal(0, 0.3, (FEW_CLASSES + 1, FEATURES))[truth["label"].rank("dense")]
    features = pl.DataFrame((centres + random.normal(size=centres.shape)).round(4))
    features.with_columns(truth["task"]).write_csv(folder / "embeddings.csv")

    labels, truth = write_crowd(folder, "tree", tasks, many)
    parent = {name: f"group {place // GROUP_SIZE}" for place, name in enumerate(labels["label"].unique().sort())}
    pl.DataFrame({"class": list(parent), "parent": list(parent.values())}).write_csv(folder / "taxonomy.csv")
    vague = pl.when(pl.Series(random.random(len(labels)) < 1 / 7)).then(pl.col("label").replace_strict(parent))
    labels.with_columns(label=vague.otherwise("label")).write_csv(folder / "tree.csv")
    for name, classes in (("few", FEW_CLASSES), ("many", many)):
        write_crowd(folder, name, tasks // 10, classes)


def cases(many):
    """The title, the command, and the title of the case that it is measured against."""
    gold = "plain.csv --gold plain-gold.csv"
    yield "aggregate", "aggregate plain.csv", "aggregate"
    yield "--ordinal, one label a worker", "aggregate once.csv --ordinal", "aggregate"
    yield f"--taxonomy, {many} classes", "aggregate tree.csv --taxonomy taxonomy.csv", "aggregate"
    yield "--embeddings", "aggregate plain.csv --embeddings embeddings.csv", "aggregate"
    yield "--random-sample", f"aggregate {gold} --random-sample", "aggregate"
    yield "fit", f"fit {gold} --target-accuracy 0.9", "aggregate"
    yield "plan", f"plan {gold}", "aggregate"
    yield "evaluate", f"evaluate {gold}", "aggregate"
    for command, truth in (("compare", "--reference {}-experts.csv"), ("plan", "--gold {}-gold.csv")):
        few = f"{command}, a tenth of the labels"
        yield few, f"{command} few.csv {truth.format('few')}", "aggregate"
        yield f"{command}, those in {many} classes", f"{command} many.csv {truth.format('many')}", few


def measure(folder, command, repeats):
    """The least CPU seconds, wall seconds and peak GiB of some runs."""
    words, runs = [folder / word if word.endswith(".csv") else word for word in command.split()], []
    output = folder / ("out.npz" if words[0] == "fit" else "out.csv")
    for _ in range(repeats):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, peak = whole_command(*words, "-o", output)
        runs.append([sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, seconds, peak])
    return np.min(runs, axis=0).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=40_000)
    parser.add_argument("--classes", type=int, default=400, help="where there are many")
    parser.add_argument("--repeats", type=int, default=2, help="the first run may have to compile")
    parser.add_argument("--only", nargs="*", default=[""], help="words, one of which a case's title must hold")
    parser.add_argument("--folder", type=Path, help="keeps the simulated files")
    given, found, rows = parser.parse_args(), {}, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        write_data(folder, given.tasks, given.classes)
        for title, command, against in cases(given.classes):
            if title == "aggregate" or (against in found and any(word in title for word in given.only)):
                cpu, wall, peak = found[title] = measure(folder, command, max(given.repeats, 3 * (title == against)))
                rows.append([title, cpu, against, cpu / found[against][0], wall / found[against][1], peak])
    print_table(["Command", "CPU seconds", "Against", "Times the CPU", "Times the wall", "Peak GiB"], rows, 2)


if __name__ == "__main__":
    main()
