"""`camtrap`: from a species table to a Camtrap DP package, or to camtrapR's records."""

import io
import json
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
from PIL import ExifTags, Image

from smallcrowd import DataWarning, InputError, aggregate, camtrap


def table(text):
    return pl.read_csv(io.StringIO("\n".join(line.strip() for line in text.splitlines())), infer_schema=False)


PLACES = table("""deploymentID,latitude,longitude,deploymentStart,deploymentEnd
    A,51.5,-0.1,2024-01-01T00:00:00+01:00,2024-12-31T00:00:00+01:00
    B,52,0.2,2024-01-01T00:00:00+01:00,2024-12-31T00:00:00+01:00""")


def pictures(*times, camera="A"):
    names = [f"p{number}" for number in range(len(times))]
    files = [f"{name}.jpg" for name in names]
    return pl.DataFrame({"task": names, "deploymentID": camera, "timestamp": times, "filePath": files})


def foxes(media):
    return media.select("task", label=pl.lit("fox"))


def observed(species, *columns, **options):
    survey = camtrap(table(species), pictures(*["2024-02-01T10:00:00+01:00"] * 6), PLACES, **options)
    return survey.observations.join(survey.media.select("mediaID", "filePublic"), "mediaID").select(columns).rows()


@pytest.fixture
def simulated(run, tmp_path):
    run("simulate", "camera-traps", "--tasks", "200", "-o", tmp_path)
    with (tmp_path / "truth.csv").open("a") as truth:
        truth.write("t001,human\n")
    files = {"tasks": "media.csv", "deployments": "deployments.csv", "names": "names.csv"}
    return "camtrap", tmp_path / "truth.csv", *(f"--{flag}={tmp_path / name}" for flag, name in files.items())


def test_the_package_is_valid_once_the_publisher_has_filled_it_in(shared, simulated, run, tmp_path):
    frictionless, standard, folder = pytest.importorskip("frictionless"), shared / "camtrap-dp", tmp_path / "package"
    from jsonschema import Draft4Validator

    # The profile extends two remote schemas. frictionless checks the first of them itself.
    profile = json.loads((standard / "camtrap-dp-profile.json").read_text())
    profile["allOf"].pop(0)
    del profile["allOf"][0]["properties"]["spatial"]["$ref"]
    told = run(*simulated, "-o", folder).err
    package = json.loads((folder / "datapackage.json").read_text())
    lacking = [error.message.split("'")[1] for error in Draft4Validator(profile).iter_errors(package)]
    assert lacking == ["contributors", "title", "samplingDesign", "captureMethod", "individualAnimals"]
    assert all(f"{name} = " in told for name in lacking)

    assert "publish" not in run(*simulated, "--metadata", tmp_path / "metadata.toml", "-o", folder).err
    package = json.loads((folder / "datapackage.json").read_text())
    Draft4Validator(profile).validate(package)
    assert package["temporal"] == {"start": "2024-05-31", "end": "2024-07-31"}
    assert package["spatial"]["bbox"] == [34.8, -2.42, 34.88, -2.4]
    assert {"scientificName": "Equus quagga", "vernacularNames": {"und": "ZEBRA"}} in package["taxonomic"]
    for resource in package["resources"]:
        resource["schema"] = json.loads((standard / resource["schema"].rpartition("/")[2]).read_text())
    del package["profile"]
    report = frictionless.Package(package, basepath=str(folder)).validate()
    assert report.valid, report.flatten(["type", "message"])
    assert [task.stats["rows"] for task in report.tasks] == [10, 200, len(pl.read_csv(tmp_path / "truth.csv"))]


def test_the_command_reports_and_replaces_no_input(simulated, run, tmp_path):
    run(*simulated, "--format", "camtrapr", "--report", tmp_path / "r.html", "-o", tmp_path / "records.csv")
    page = (tmp_path / "r.html").read_text()
    assert all(text in page for text in ("Species by camera", "Activity by hour", "Equus quagga", "simulated"))
    assert "replace an input" in run(*simulated, "-o", tmp_path, code=2).err
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "media.csv").write_text("mine")
    assert "would replace" in run(*simulated, "-o", tmp_path / "other", code=2).err
    (tmp_path / "metadata.toml").write_text('project.samplingDesign = "a grid"\nproject.individualAnimals = true')
    told = run(*simulated, "--metadata", tmp_path / "metadata.toml", "-o", tmp_path / "package").err
    assert ("samplingDesign" in told, "individualAnimals" in told) == (True, False)


def test_decisions_say_who_decided_and_hide_what_may_show_a_person():
    species = """task,status,label,probability,n_labels,HOWMANY
        p0,accepted,fox,0.97,0,
        p1,accepted,deer,0.9,3,11-50
        p1,accepted,Human,0.9,3,1
        p2,expert,deer,0.6,10,2
        p3,ask,nothing here,0.7,1,
        p4,accepted,nothing here,0.99,1,"""
    names = "observationType", "scientificName", "count", "classificationMethod", "classificationProbability"
    assert observed(species, *names, "filePublic") == [
        ("animal", "fox", None, "machine", 0.97, True),
        ("animal", "deer", 11, "human", 0.9, False),
        ("human", None, 1, "human", 0.9, False),
        *[("unclassified", None, None, None, None, False)] * 2,
        ("blank", None, None, "human", 0.99, True),
        ("unclassified", None, None, None, None, False),
    ]
    assert observed(species, "observationTags")[1] == ("label:deer|count:11-50",)


@pytest.mark.filterwarnings("ignore:.*probably absent")
def test_verdicts_lists_ties_and_classes_that_are_probably_absent():
    species = """task,label,probability,source,tied,n_labels
        p0,fox;deer,1,expert,,0
        p1,fox,0.8,check,,
        p2,,,unlabelled,,
        p3,fox,0.5,consensus,true,
        p4,fox,0.4,consensus,false,
        p4,deer,0.1,consensus,false,
        p5,?,1,expert,,"""
    assert observed(species, "mediaID", "observationType", "scientificName", "classificationMethod") == [
        ("p0", "animal", "fox", "human"),
        ("p0", "animal", "deer", "human"),
        *[(task, "unclassified", None, None) for task in ("p1", "p2", "p3")],
        ("p4", "animal", "fox", "human"),
        ("p5", "unknown", None, "human"),
    ]
    assert observed("task,label\np0,fox", "classificationMethod", "classificationProbability")[0] == (None, None)


def test_a_set_is_kept_whole_and_a_picture_that_may_show_a_person_is_private():
    species = """task,label,probability,n_labels,present
        p0,fox,0.99,7,true
        p0,human,0.47,7,true
        p1,fox,0.99,7,true
        p1,Human,0.01,7,false
        p2,nothing here,0.45,7,true
        p3,fox,0.46,0,true
        p4,fox,0.9,7,true
        p4,deer,0.45,7,true
        p5,fox,0.9,7,true
        p5,deer,0.55,7,false"""
    assert observed(species, "mediaID", "observationType", "filePublic") == [
        *[("p0", "animal", False), ("p0", "human", False), ("p1", "animal", False), ("p2", "blank", False)],
        *[("p3", "unclassified", False), ("p4", "animal", True), ("p4", "animal", True), ("p5", "animal", True)],
    ]


@pytest.mark.filterwarnings("ignore:.*probably absent")
@pytest.mark.parametrize(("person", "listed"), [("human", False), ("Homo sapiens", False), ("warden", True)])
def test_a_picture_that_may_show_a_person_is_private_whatever_people_are_called(person, listed):
    species = f"""task,label,probability,n_labels,present
        p0,fox,0.99,7,true
        p0,{person},0.01,7,false
        p1,fox,0.45,7,true
        p2,fox,0.99,7,true"""
    names = table("label,scientificName\nfox,Vulpes vulpes\nWarden,Homo sapiens") if listed else None
    expected = [("p0", "animal", False), ("p1", "animal", False), ("p2", "animal", True)]
    assert observed(species, "mediaID", "observationType", "filePublic", names=names)[:3] == expected


@pytest.mark.parametrize("proba", [False, True])
def test_the_records_are_the_sets_of_aggregate(proba, run, tmp_path):
    run("simulate", "camera-traps", "--tasks", "400", "--labels-per-task", "3", "-o", tmp_path)
    labels, media, places = (tmp_path / f"{name}.csv" for name in ("labels", "media", "deployments"))
    species = aggregate(labels).filter(pl.col("label") != "nothing here")
    assert species.filter(pl.col("probability") < 0.5, pl.len().over("task") > 1).height
    seen = camtrap(aggregate(labels, proba=proba), media, places).observations.filter(observationType="animal")
    assert sorted(seen.select("mediaID", "scientificName").rows()) == sorted(species.select("task", "label").rows())
    with pytest.raises(InputError, match="raw labels"):
        camtrap(labels, media, places)


def test_scientific_names():
    species = "task,label\np0,RED FOX\np1,bird\np2,warden\np3,fire\np4,nothing here\np5,animal"
    names = table("label,scientificName\nred_fox,Vulpes vulpes\nbird,\nwarden,Homo sapiens\nfire,blank")
    kinds = ["animal", "animal", "human", "blank", "blank", "animal"]
    expected = list(zip(kinds, ["Vulpes vulpes", *[None] * 5], strict=True))
    assert observed(species, "observationType", "scientificName", names=names) == expected
    with pytest.raises(InputError, match="lacks 'RED FOX'"):
        observed(species, "mediaID", names=names.tail(3))
    with pytest.raises(InputError, match="'bird' has two names"):
        observed(species, "mediaID", names=pl.concat([names, table("label,scientificName\nbird,Aves")]))


@pytest.mark.parametrize(("gap", "sizes"), [(0, [2, 1, 1, 1]), (20, [2, 1, 1, 1]), (21, [4, 1]), (120, [5])])
def test_records_are_independent_after_the_gap(gap, sizes):
    media = pictures(*(f"2024-02-01T{time}:00+01:00" for time in ("10:40", "10:00", "10:00", "10:20", "12:00")))
    other = pictures("2024-02-01T10:01:00+01:00", camera="B").with_columns(task=pl.lit("q"))
    species = pl.concat([foxes(media), table("task,label\np3,deer\nq,fox")])
    records = camtrap(species, pl.concat([media, other]), PLACES, gap=gap).records
    assert records.filter(Station="A", Species="fox")["n_images"].to_list() == sizes
    assert records.filter(Station="A", Species="fox")["DateTimeOriginal"][0] == "2024-02-01 10:00:00"
    assert len(records) == len(sizes) + 2


@pytest.mark.filterwarnings("ignore:Clocks in")
@pytest.mark.parametrize(
    ("given", "zone", "written"),
    [
        ("2024-07-20T05:30:00.7+03:00", None, "2024-07-20T05:30:00+03:00"),
        ("2024-07-20 05:30:00 UTC", "-04:00", "2024-07-20T01:30:00-04:00"),
        ("2024:07:20 05:30:00", "Europe/Berlin", "2024-07-20T05:30:00+02:00"),
        ("2024-01-20 05:30", "Europe/Berlin", "2024-01-20T05:30:00+01:00"),
        ("20/07/2024 5:30 PM", "UTC+01:00", "2024-07-20T17:30:00+01:00"),
        ("2024-03-31 02:30:00", "+01:00", "2024-03-31T02:30:00+01:00"),
        (datetime(2024, 7, 20, 5, 30), "+01:00", "2024-07-20T05:30:00+01:00"),
        (datetime(2024, 7, 20, 5, 30, tzinfo=UTC), "+01:00", "2024-07-20T06:30:00+01:00"),
    ],
)
def test_times_keep_the_local_hour(given, zone, written, tmp_path):
    media = pictures(given)
    media.write_parquet(tmp_path / "media.parquet")
    for source in (media, pd.DataFrame(media.to_dicts()), tmp_path / "media.parquet"):
        assert camtrap(foxes(media), source, PLACES, zone=zone).media["timestamp"][0] == written


@pytest.mark.parametrize(
    ("given", "zone", "cause"),
    [
        ("2024-07-20 05:30:00", None, "--zone"),
        ("2024-07-20 05:30:00 CEST", "+01:00", "needs an offset"),
        ("2024-03-31 02:30:00", "Europe/Berlin", "skipped by summer time"),
        ("01/02/2024 05:30", "+01:00", "year first"),
        ("2024-07-20", "+01:00", "a date and a time"),
        ("2024-07-20 05:30:00", "Europe/Nowhere", "--zone takes"),
        (None, "+01:00", "has no timestamp"),
    ],
)
def test_times_that_could_be_misread_are_refused(given, zone, cause):
    with pytest.raises(InputError, match=cause):
        camtrap(foxes(pictures(given)), pictures(given), PLACES, zone=zone)


def test_doubtful_clocks_are_warned_of():
    media = pictures("2024-07-20 05:30:00")
    with pytest.warns(DataWarning, match="Clocks in Europe/Berlin changed"):
        camtrap(foxes(media), media, PLACES, zone="Europe/Berlin")
    with pytest.warns(DataWarning, match="outside their deployment's dates: 'p0'"):
        camtrap(foxes(media), pictures("2000-01-01T00:00:00Z"), PLACES)


def test_a_folder_gives_deployments_and_times(tmp_path):
    for camera, offset in (("A", None), ("B", "-05:00")):
        (tmp_path / camera / "DCIM").mkdir(parents=True)
        tags = Image.Exif()
        own = {ExifTags.Base.DateTimeOriginal: "2024:02:01 10:00:00", ExifTags.Base.OffsetTimeOriginal: offset}
        tags[ExifTags.IFD.Exif] = {tag: value for tag, value in own.items() if value}
        Image.new("RGB", (4, 4)).save(tmp_path / camera / "DCIM" / "1.JPG", exif=tags)
    survey = camtrap(table("task,label\nB/DCIM/1.JPG,fox\nA/DCIM/1.JPG,deer"), tmp_path, PLACES, zone="+01:00")
    assert survey.observations["deploymentID", "eventStart", "scientificName"].rows() == [
        ("A", "2024-02-01T10:00:00+01:00", "deer"),
        ("B", "2024-02-01T16:00:00+01:00", "fox"),
    ]


def test_camtrap_dp_columns_and_a_task_of_several_pictures():
    media = table(r"""task,mediaID,deploymentID,timestamp,filePath,filePublic,captureMethod
        7,m1,A,2024-02-01T10:00:00Z,C:\Users\ana\A\1.JPG,true,timeLapse
        7,m2,A,2024-02-01T10:00:01Z,https://example.org/2.mp4,FALSE,timeLapse""")
    expected = [("m1", "A/1.JPG", True, "image/jpeg"), ("m2", "https://example.org/2.mp4", False, "video/mp4")]
    for species, source in (("7,fox", media), ("m1,fox\nm2,fox", media.drop("task"))):
        survey = camtrap(table(f"task,label\n{species}"), source, PLACES)
        assert survey.media["mediaID", "filePath", "filePublic", "fileMediatype"].rows() == expected
        assert survey.media["captureMethod"][0] == "timeLapse"
        assert survey.observations["scientificName"].to_list() == ["fox", "fox"]


def test_decimal_commas_and_days_without_a_time():
    places = table('site,lat,lon,start,end,cameraHeight\nA,"51,5",2,13/01/2024,2024-02-01,"0,5"')
    media = pictures("2024-02-01 22:00:00")
    written = camtrap(foxes(media), media, places, zone="+01:00").deployments
    expected = 51.5, 0.5, "2024-01-13T00:00:00+01:00", "2024-02-01T23:59:59+01:00"
    assert written["latitude", "cameraHeight", "deploymentStart", "deploymentEnd"].row(0) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"species": table("task,label\nzz,fox")}, "the task 'zz' is not among the pictures"),
        ({"tasks": pictures("2024-02-01T10:00:00Z", camera="C")}, "'C' is none of 'A', 'B'"),
        ({"deployments": PLACES.drop("latitude")}, "need a column latitude"),
        ({"deployments": PLACES.with_columns(latitude=pl.lit("512345"))}, "not a number from -90 to 90"),
        ({"deployments": pl.concat([PLACES, PLACES])}, "'A' comes twice"),
        ({"format": "csv"}, "--format"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    media = pictures("2024-02-01T10:00:00Z")
    with pytest.raises(InputError, match=cause):
        camtrap(**{"species": foxes(media), "tasks": media, "deployments": PLACES} | change)
