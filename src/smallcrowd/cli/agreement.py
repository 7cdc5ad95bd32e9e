"""`smallcrowd agreement`"""

from dataclasses import asdict

from smallcrowd.cli.modelling import Modelling, models_labels
from smallcrowd.cli.nested import AsJson, check_nested_output, emit_nested
from smallcrowd.cli.next_step import next_aggregate
from smallcrowd.cli.options import Seed
from smallcrowd.cli.output import Output
from smallcrowd.cli.reading import LabelFiles, Reading, reads_labels
from smallcrowd.cli.report import Report, ReportFile


@reads_labels
@models_labels
def agreement(
    files: LabelFiles,
    output: Output = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    seed: Seed = 0,
    *,
    modelling: Modelling,
    reading: Reading,
) -> None:
    """Measure how far workers agree, overall and per class. Needs no gold.

    With `--ordinal`, classes that are words need `--classes`.

    Example: `smallcrowd agreement experts.csv --report agreement.html`
    """
    from smallcrowd.quality.agreement import agreement, agreement_tables

    check_nested_output(output, as_json, paths := [*files, *modelling.files])
    page = Report(report, paths, reading)
    labels, keywords = modelling.read(reading, files)
    result = agreement(labels, seed=seed, **keywords)
    overall = ("full_agreement", "pair_agreement", "fleiss_kappa", "krippendorff_alpha")
    rows = [{"measure": name, "class": None, **asdict(getattr(result, name))} for name in overall]
    rows += [
        {"measure": f"class_{name}", "class": each.label, **asdict(getattr(each, name))}
        for each in result.classes
        for name in ("agreement", "kappa")
    ]
    emit_nested(result.to_dict(), rows, [*agreement_tables(result), " ".join(result.findings())], output, as_json)
    page.write(result)
    next_aggregate(*files, **modelling.typed(), **reading.typed())
