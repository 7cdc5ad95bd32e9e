import csv
import io
import json
import math
import zipfile
from dataclasses import replace

import pytest
from dwca.darwincore.utils import qualname
from dwca.read import DwCAReader
from support.guide import FEATURED

from smallcrowd import read_gold, read_labels
from smallcrowd.web.accounts.models import User
from smallcrowd.web.consensus.labels import add_label
from smallcrowd.web.consensus.models import Event
from smallcrowd.web.consensus.past import import_past
from smallcrowd.web.publishing import darwin_core, labels
from smallcrowd.web.publishing.formats import export, shortcomings
from smallcrowd.web.publishing.streams import csv_stream, zip_stream
from smallcrowd.web.records.places import grid_reference, read_place
from smallcrowd.web.records.scheme import current_scheme, update_scheme

REQUIRED = ("occurrenceID", "basisOfRecord", "scientificName", "eventDate")
RECOMMENDED = ("taxonRank", "kingdom", "countryCode", "decimalLatitude", "decimalLongitude", "geodeticDatum")
PUBLISHING = '[publishing]\npublisher = "A & <B>"\nkingdom = "Animalia"\ncountry_code = "GB"\n'


def save(name, path, full=False):
    path.write_bytes(b"".join(export(name, full=full, by="")))
    return path


def table(name, full=False):
    return list(csv.DictReader(io.StringIO(b"".join(export(name, full=full, by="")).decode("utf-8-sig"))))


def test_an_empty_site_exports_valid_empty_files(cast, tmp_path):
    with DwCAReader(str(save("dwca", tmp_path / "empty.zip"))) as archive:
        assert archive.rows == []
        assert set(map(qualname, REQUIRED)) <= archive.descriptor.core.terms
        assert archive.metadata.find("dataset/title").text == "Garden Visitors"
    assert table("nbn") == table("labels") == []
    assert save("labels", tmp_path / "labels.csv").read_text("utf-8-sig").startswith("task,worker,label,gold,")


def test_the_archive_has_the_terms_and_says_how_each_record_was_verified(cast, tmp_path, settings, monkeypatch):
    monkeypatch.setattr(darwin_core, "_BATCH", 1)
    settings.SITE = replace(settings.SITE, url="https://records.example.org")
    update_scheme(FEATURED + PUBLISHING, by="")
    User.objects.filter(pk=cast.recorder.pk).update(name='Zoë "Z", \n\x0bZed')
    cat, otter = cast.accepted("cat", licence="CC-BY-NC-4.0"), cast.verified("otter", "fox", notes="By the weir")
    cast.record(label="fox"), cast.verified("too blurred")

    def read(full):
        with DwCAReader(str(save("dwca", tmp_path / "records.zip", full))) as archive:
            assert archive.metadata.find("dataset/creator/organizationName").text == "A & <B>"
            assert "by-nc" in archive.metadata.find("dataset/intellectualRights/para/ulink").get("url")
            rows = {row.id: {term.rpartition("/")[2]: text for term, text in row.data.items()} for row in archive}
        assert set(rows) == {cat.id.urn, otter.id.urn}
        assert "weir" not in str(rows)
        return rows[cat.id.urn], rows[otter.id.urn]

    crowd, expert = read(full=False)
    assert all(crowd[term] for term in REQUIRED + RECOMMENDED)
    assert all(expert[term] for term in (*REQUIRED, "informationWithheld", "dataGeneralizations"))
    assert json.loads(crowd["dynamicProperties"]) == {
        "verifiedBy": "crowd",
        "probability": pytest.approx(cat.task.probability, rel=1e-5),
        "labels": cat.task.n_labels,
    }
    assert json.loads(expert["dynamicProperties"]) == {"verifiedBy": "expert", "probability": None, "labels": 1}
    terms = "eventDate", "coordinateUncertaintyInMeters", "recordedBy", "identificationVerificationStatus"
    assert [crowd[term] for term in terms] == ["2024-06-17", "707.1", 'Zoë "Z", Zed', "Unconfirmed - plausible"]
    assert [expert[term] for term in terms] == ["2024-06", "7071.1", "Withheld", "Accepted - correct"]
    assert crowd["associatedMedia"] == f"https://records.example.org/photos/{cat.photos.get().id}/full.jpg"
    _, exact = read(full=True)
    assert (exact["decimalLatitude"], exact["eventDate"], exact["informationWithheld"]) == (
        "57.165430",
        "2024-06-17",
        "",
    )
    assert Event.objects.filter(action="exported at full resolution").count() == 1


def test_the_nbn_table(cast):
    update_scheme(FEATURED + PUBLISHING + 'crowd_status = "Accepted"', by="")
    User.objects.filter(pk=cast.recorder.pk).update(name="=1+1")
    cast.accepted("cat", place="nj 90", licence="CC0-1.0")
    (public,), (full,) = table("nbn"), table("nbn", full=True)
    terms = "license", "identificationVerificationStatus", "recordedBy", "rightsHolder", "taxonID", "datasetName"
    assert [public[term] for term in terms] == ["CC0", "Accepted", "'=1+1", "'=1+1", "", "Garden Visitors"]
    assert float(public["decimalLongitude"]) < 0
    assert (public["gridReference"], public["coordinateUncertaintyInMeters"]) == ("", "7807.1")
    assert (full["gridReference"], full["coordinateUncertaintyInMeters"]) == ("NJ90", "7071.1")
    assert public["occurrenceID"] == full["occurrenceID"]


@pytest.mark.parametrize("full", [False, True])
def test_the_analysis_commands_read_labels_and_gold_from_one_file(cast, tmp_path, full, monkeypatch, run):
    monkeypatch.setattr(labels, "_BATCH", 1)
    accepted, fox, _ = cast.accepted("cat"), cast.verified("fox", "dog"), cast.record(label="fox")
    add_label(cast.project, fox.key, cast.other.worker, "fox")
    path = save("labels", tmp_path / "labels.csv", full)
    read, gold = read_labels(path), read_gold(path)
    assert len(read) == accepted.task.n_labels + 2 + full
    assert (list(gold.tasks.text), list(gold.classes.text)) == ([fox.key], ["fox"])
    assert (cast.recorder.worker in read.workers.text) == full
    run("aggregate", path, "--gold", path, "--model", "majority", "-o", tmp_path / "out.csv")
    assert f"{accepted.key},cat," in (tmp_path / "out.csv").read_text()


def test_imported_names_do_not_run_in_a_spreadsheet_and_are_read_back_whole(cast, tmp_path):
    import_past(cast.project, [("=1+1", "@sum", "cat"), ("=1+1", "'+x", "dog")], {}, random_sample=False, by="")
    assert [row["task"] + row["worker"] for row in table("labels", full=True)] == ["'=1+1'@sum", "'=1+1''+x"]
    read = read_labels(save("labels", tmp_path / "labels.csv", full=True))
    assert (list(read.tasks.text), sorted(read.workers.text)) == (["=1+1"], ["'+x", "@sum"])


def test_a_british_scheme_does_not_put_dublin_jersey_or_douglas_in_britain(cast):
    update_scheme(FEATURED + PUBLISHING, by="")
    places = {"HU396753": "GB", "O159346": "", "WV655485": "", "SC380760": "", "48.85, 2.35": ""}
    expected = {cast.verified("fox", place=place).id.urn: code for place, code in places.items()}
    for full in (False, True):
        assert {row["occurrenceID"]: row["countryCode"] for row in table("nbn", full)} == expected


def test_a_missing_address_and_contact_are_pointed_out(cast, settings):
    page = cast.coordinator.client.get("/manage/export/").text
    assert (page.count("has no url"), page.count("has no contact")) == (1, 1)
    settings.SITE = replace(settings.SITE, url="https://records.example.org", contact="data@example.org")
    assert not [remark for remark in shortcomings(current_scheme(), "dwca") if "site.toml" in remark]


def test_public_labels_link_nobody_to_a_coarse_record(cast):
    records = []
    for label in ("cat", "cat", "otter"):
        records.append(record := cast.record(label=label))
        add_label(cast.project, record.key, cast.other.worker, "cat")
        cast.expert.client.post(f"/review/{record.id}/", {"label": "cat"})
    rows = table("labels")
    first, second, coarse = ({row["worker"] for row in rows if row["task"] == record.key} for record in records)
    assert first == second
    assert len(coarse - first) == 2
    assert "time" not in rows[0]


def test_a_download_streams(cast):
    cast.verified("fox")
    reply = cast.coordinator.client.post("/manage/export/", {"format": "dwca", "resolution": "full"})
    assert 'filename="dwca-full.zip"' in reply["Content-Disposition"]
    assert b"57.165430" in zipfile.ZipFile(io.BytesIO(b"".join(reply.streaming_content))).read("occurrence.txt")
    endless = ({"n": hash(str(number))} for number in range(10**12))
    pieces = zip_stream({"rows": csv_stream(["n"], endless)})
    assert all(len(next(pieces)) < 2**17 for _ in range(10))


@pytest.mark.parametrize(
    ("place", "reference"),
    [
        ("51.506381, 0.078666", "TQ4435980653"),  # Published with Chris Veness's geodesy library.
        ("53.34979538, -6.2602533", "O1590434671"),  # The Spire of Dublin, by Fielden Maps' converter.
    ],
)
def test_grid_references_match_published_examples(place, reference):
    """Tools differ by a metre or two in how they shift the datum."""
    assert grid_reference(place) == reference[:-7] + reference[-5:-2]
    ours, theirs = read_place(grid_reference(f"{place} ±1 m")), read_place(reference)
    assert math.dist((ours.latitude, ours.longitude), (theirs.latitude, theirs.longitude)) * 111_320 < 5


@pytest.mark.parametrize(
    "reference",
    [
        "NN166712",
        "SU387148",
        "HU396753",
        "SV905105",
        "NR595075",
        "D145515",
        "J338740",
        "V803844",
        "WV655485",
        "WA575075",
        "TR365425",
    ],
)
def test_coordinates_fall_on_the_grid_of_their_island(reference):
    place = read_place(reference)
    assert grid_reference(f"{place.latitude:.6f}, {place.longitude:.6f}") == reference


@pytest.mark.parametrize(
    ("place", "reference"),
    [("56.79685, -5.00351", "NN166712"), ("56.79685, -5.00351 ±800 m", "NN1671"), ("sp 46q", "SP46Q")]
    + [(abroad, "") for abroad in ("50.95, 1.85", "49.63, -1.62", "41.3, 19.8", "-33.9, 151.2", "57, -2 ±50000 m")],
)
def test_a_reference_is_no_finer_than_the_place_and_only_for_the_isles(place, reference):
    assert grid_reference(place) == reference


def test_the_command(new_site, tmp_path):
    site, path = new_site(), tmp_path / "bees.zip"
    made = site.run("init", site.folder, "--scheme", "bumblebees")
    assert "cannot always tell buff-tailed bumblebee (worker)" in " ".join(made.stderr.split())
    site.run("export", site.folder, "--format", "dwca", "-o", path)
    refused = site.run("export", site.folder, "--format", "nbn", "-o", path, code=2)
    assert "is a .csv file" in " ".join(refused.stderr.split())
    with DwCAReader(str(path)) as archive:
        assert (archive.rows, archive.metadata.find("dataset/title").text) == ([], "Bumblebee Records")
    piped = site.run("export", site.folder, "--format", "labels", "--full")
    assert piped.stdout == "\ufeff" + ",".join([*labels.COLUMNS, "time", *labels.VERDICT_COLUMNS]) + "\n"
