from dataclasses import asdict

import smallcrowd
from smallcrowd.cli.next_step import next_aggregate
from smallcrowd.cli.reading import LabelFiles, Seed
from smallcrowd.cli.run import Run, analyses


@analyses("output", "as_json", "report")
def agreement(files: LabelFiles, seed: Seed = 0, *, run: Run) -> None:
    """Measure how far workers agree, overall and per class. Needs no gold.

    With `--ordinal`, classes that are words need `--classes`.

    Example: `smallcrowd agreement experts.csv --report agreement.html`
    """
    labels, keywords = run.read()
    result = smallcrowd.agreement(labels, seed=seed, **keywords)
    overall = ("full_agreement", "pair_agreement", "fleiss_kappa", "krippendorff_alpha")
    rows = [{"measure": name, "class": None, **asdict(getattr(result, name))} for name in overall]
    rows += [
        {"measure": f"class_{name}", "class": each.label, **asdict(getattr(each, name))}
        for each in result.classes
        for name in ("agreement", "kappa")
    ]
    run.show(result, rows, [*result.tables(), " ".join(result.findings())])
    next_aggregate(*files, **run.typed())
