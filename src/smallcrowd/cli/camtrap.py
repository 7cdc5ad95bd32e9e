from pathlib import Path

import smallcrowd
from smallcrowd.cli.output import check_output, say
from smallcrowd.cli.reading import ReportFile


def camtrap(
    species: Path,
    tasks: Path,
    deployments: Path,
    output: Path,
    format: str = "camtrap-dp",
    names: Path | None = None,
    metadata: Path | None = None,
    zone: str | None = None,
    gap: float = 0,
    report: ReportFile = None,
) -> None:
    """Turn a species table into a Camtrap DP package, or a record table for camtrapR.

    Options:
        SPECIES: `task,label`, such as the result of aggregate, verify, decide or collect.
        --tasks FOLDER|TABLE: The photos, with a folder for each deployment; or `task,deploymentID,timestamp,filePath`.
        --deployments FILE: `deploymentID,latitude,longitude,deploymentStart,deploymentEnd`, and more of Camtrap DP's.
        --output -o PATH: The package's folder, or the record table's file.
        --format NAME: camtrap-dp or camtrapr.
        --names FILE: `label,scientificName`. For a class that is no animal, write human, vehicle or blank.
        --metadata FILE.toml: What only the publisher knows, under Camtrap DP's own keys.
        --zone ZONE: That of the cameras' clocks: +01:00, or Europe/Berlin if they change for the summer.
        --gap MINUTES: A record is independent if it comes this long after the species' last picture at the station.

    Example: `smallcrowd camtrap species.csv --tasks media.csv --deployments deployments.csv -o package`
    """
    inputs = [species, tasks, deployments, names]
    for path in output.glob("*.csv") if format == "camtrap-dp" else [output]:
        check_output(path, inputs)
    check_output(report, inputs, (".htm", ".html"))
    survey = smallcrowd.camtrap(species, tasks, deployments, output, format, names, metadata, zone, gap)
    if report is not None:
        smallcrowd.write_report(survey, report, simulated=(deployments.parent / "SIMULATED.txt").exists())
    say(" ".join([*survey.findings(), f"Wrote {output}."]))
    if survey.missing and format == "camtrap-dp":
        say("\n  ".join(["Before you publish it, fill in these lines in a file for --metadata:", *survey.missing]))
