"""The site's own machine. The crowd is simulated, and so is the encoder, which sees only a photo's colour."""

import csv
import io
import json
import re
import threading

import numpy as np
import pytest
from django.db import connection
from django.urls import reverse
from django.utils import timezone
from PIL import Image
from support.cast import PLACE, SEEN_ON, Cast
from support.seasons import Season
from support.sites import SCHEME, wait_for

from smallcrowd import encoders
from smallcrowd.data.errors import InputError
from smallcrowd.data.ids import Ids
from smallcrowd.data.labels import Labels
from smallcrowd.encoders import Encoder
from smallcrowd.simulation.crowd import generator
from smallcrowd.simulation.scenarios.custom import custom
from smallcrowd.web.consensus import refitting
from smallcrowd.web.consensus.labels import add_label
from smallcrowd.web.consensus.machine import stop_waiting
from smallcrowd.web.consensus.models import Embedding, Project
from smallcrowd.web.consensus.rules import install, reads_embeddings, rules_of
from smallcrowd.web.consensus.settings import Settings
from smallcrowd.web.jobs import queue
from smallcrowd.web.jobs.models import Job
from smallcrowd.web.publishing.formats import export
from smallcrowd.web.records import actions, jobs
from smallcrowd.web.records.details import Details
from smallcrowd.web.records.editing import edit_record
from smallcrowd.web.records.personal import delete_account
from smallcrowd.web.records.photos import add_photo
from smallcrowd.web.records.public import public_records
from smallcrowd.web.records.scheme import create_scheme, current_scheme, update_scheme
from smallcrowd.web.schemes.reader import parse_scheme, with_policy
from smallcrowd.web.verification.verdicts import give_verdict, reopen

LEARNING = with_policy(SCHEME, {"machine": True, "min_labels": 0}).replace('"fox"\n', '"fox"\nsensitive = true\n')
COLOURS = {"cat": (220, 30, 30), "dog": (30, 220, 30), "fox": (30, 30, 220), "otter": (220, 220, 220)}


def picture(name, random=None):
    colour = np.add(COLOURS[name], random.integers(-25, 25, 3) if random else 0)
    Image.new("RGB", (32, 24), tuple(colour.tolist())).save(file := io.BytesIO(), "JPEG")
    return file


def colours(pictures):
    return np.array([np.asarray(each).mean(axis=(0, 1)) for each in pictures], dtype=np.float32)


@pytest.fixture(autouse=True)
def encoder(monkeypatch):
    """Call it with a function to put that in the encoder's place."""

    def use(encode):
        monkeypatch.setattr(encoders, "load_encoder", lambda name, kind: Encoder(name or "colours", encode))
        encoders.cached_encoder.cache_clear()

    use(colours)
    yield use
    encoders.cached_encoder.cache_clear()


@pytest.fixture(scope="module")
def rules():
    spec, random = parse_scheme(LEARNING), generator(0)
    names = [each.name for each in spec.classes]
    truth, task = random.integers(4, size=300), np.arange(300).repeat(5)
    label = np.where(random.random(1500) < 0.75, truth[task], random.integers(4, size=1500))
    labels = Labels(
        task, np.arange(1500) % 20, label, Ids(np.arange(300)), Ids(np.arange(20)), Ids(names), declared=True
    )
    seen = np.array(list(COLOURS.values()))[truth] + random.normal(0, 15, (300, 3))
    gold = {number: names[code] for number, code in enumerate(truth)}
    gathered = refitting.Gathered(labels, gold, list(gold), {}, {}, dict(enumerate(seen)))
    return refitting.fit(gathered, Settings(**spec.settings(dict(zip(names, names, strict=True)))).checked(names))


def warm(rules):
    cast = Cast(rules.fallback)
    update_scheme(LEARNING, by="")
    queue.run_due()
    install(current_scheme().fresh_project(), rules.main, "fitted", rules.fallback)
    return cast


@pytest.fixture
def cast(db, rules):
    return warm(rules)


def send(cast, name, embedded=True, **details):
    photo = add_photo(cast.recorder, picture(name))
    record = actions.submit_record(cast.recorder, [photo.id], seen_on=SEEN_ON, place=PLACE, **details)
    if embedded:
        queue.run_due()
    return fresh(record)


def fresh(record):
    record.refresh_from_db()
    record.task.refresh_from_db()
    return record


def public(record):
    return public_records(current_scheme()).get(id=record.id)


def let_the_wait_end():
    Job.objects.filter(name="stop_waiting").update(due_at=timezone.now())
    queue.run_due(only=stop_waiting)


def test_a_record_waits_for_the_machine_which_settles_it_and_is_named_everywhere(cast):
    record = send(cast, "cat", embedded=False)
    assert actions.next_record(cast.other) is None
    queue.run_due()
    assert (fresh(record).task.answer, record.task.n_labels) == (0, 0)
    page = reverse("record", args=[record.id])
    for client in (cast.visitor, cast.recorder.client, cast.expert.client):
        assert "Accepted by a machine" in client.get(page).text
    assert "likely from the photos alone" in cast.expert.client.get(page).text
    assert "A machine has identified it as “cat” (Felis catus). From the photos alone" in record.messages.get().body
    listed = {by: "by a machine" in cast.visitor.get("/explore/", {"by": by}).text for by in ("machine", "crowd")}
    assert listed == {"machine": True, "crowd": False}
    assert f"{record.key} 0" in cast.expert.client.get("/review/?answered&photos&what=0").text
    update_scheme(LEARNING + '[publishing]\ncrowd_status = "Accepted"\n', by="")
    send(cast, "dog", label="dog")
    rows = csv.DictReader(io.StringIO(b"".join(export("nbn", full=False, by="")).decode("utf-8-sig")))
    terms = "identifiedBy", "identificationVerificationStatus"
    assert {(*map(row.get, terms), json.loads(row["dynamicProperties"])["verifiedBy"]) for row in rows} == {
        ("A machine of Garden Visitors", "Unconfirmed - not reviewed", "machine"),
        ("Volunteers and a machine of Garden Visitors", "Accepted", "crowd"),
    }
    dashboard = cast.coordinator.client.get("/manage/").text
    assert "It has settled 1 record alone" in dashboard
    with_it, without = re.search(r"needs <b>([\d.]+) identifications.*would be ([\d.]+)", dashboard).groups()
    assert float(with_it) < 0.5 < 1 < float(without)


def test_a_machine_alone_never_gives_a_place_away(cast):
    alone, seconded, fox = send(cast, "cat"), send(cast, "dog", label="dog"), send(cast, "fox")
    assert [public(each)["coarse"] for each in (alone, seconded, fox)] == [True, False, True]
    for each in (alone, fox):
        reopen(cast.expert, each.id)
        give_verdict(cast.expert, each.id, "cat")
    assert [public(each)["coarse"] for each in (alone, fox)] == [False, True]


def test_a_rare_class_goes_to_an_expert_and_the_recorder_cannot_echo_the_hint(cast):
    record = send(cast, "otter")
    assert (record.task.answer, record.task.priority, record.task.wants_labels) == (None, 1, False)
    assert edit_record(cast.recorder, record.id, Details(SEEN_ON, PLACE, "otter")).first_vote_stands
    judged = cast.expert.client.post(reverse("review", args=[record.id]), {"label": "otter"}, follow=True)
    assert "Your verdict is saved: otter" in judged.text


def test_no_page_of_an_audited_record_depends_on_what_the_machine_thinks(cast):
    Project.objects.update(audit_share=1)
    seen = {}
    for name in ("cat", "fox", "otter"):
        record = send(cast, name)
        assert (record.task.label, record.task.answer) == (current_scheme().codes[name], None)
        own = [reverse(page, args=[record.id]) for page in ("record", "discussion", "edit")]
        searches = ["", "?photos", "?answered", "?q=cat", "?what=0", "?what=3"]
        staff = [*(f"/review/{each}" for each in searches), reverse("review", args=[record.id]), own[0]]
        pages = [(cast.recorder, [*own, "/records/mine/"]), (cast.other, ["/identify/", own[0], "/explore/", "/"])]
        texts = [user.client.get(page).text for user, some in [*pages, (cast.expert, staff)] for page in some]
        texts += [b"".join(export(form, full=True, by="")).decode() for form in ("nbn", "labels")]
        changing = r'[0-9a-f-]{36}|name="(csrfmiddlewaretoken|version|seen)" value="\w*"'
        seen[name] = [re.sub(changing, "", text) for text in texts], record.messages.count()
        actions.delete_records(cast.recorder, cast.recorder.records.all())
    assert seen["cat"] == seen["fox"] == seen["otter"]


def test_the_audit_stops_a_machine_that_has_gone_wrong(cast):
    Project.objects.update(audit_share=1)
    for _ in range(7):
        give_verdict(cast.expert, send(cast, "cat").id, "dog")
    assert not current_scheme().fresh_project().accepts
    assert send(cast, "cat").task.answer is None


def test_an_answer_that_comes_undone_goes_to_an_expert_and_not_to_those_who_saw_it(cast):
    record = send(cast, "cat")
    update_scheme(with_policy(LEARNING, {"machine": False}), by="")
    late = add_label(cast.project, record.key, "late", "dog")
    assert (late.status, late.answer, late.wants_labels, late.wants_expert) == ("ask", None, False, True)


def test_the_machine_cannot_outvote_someone_who_names_a_rare_class():
    def triage(**policy):
        spec = parse_scheme(with_policy(SCHEME, policy))
        return spec.settings({each.name: each.name for each in spec.classes})["policy"]["classes"]["otter"]["expert"]

    assert (triage(rare="consensus"), triage(rare="consensus", machine=True)) == ("consensus", "named")


@pytest.mark.parametrize("fault", [InputError("Encoders need the embed extra."), MemoryError()])
def test_without_its_encoder_the_site_decides_by_a_rule_for_the_crowd_alone(cast, rules, encoder, fault):
    def fail(_):
        raise fault

    encoder(fail)
    first = send(cast, "cat")
    assert (str(fault) or "MemoryError") in cast.coordinator.client.get("/manage/").text
    let_the_wait_end()
    record, expected = send(cast, "cat"), rules.fallback.start()
    while record.task.answer is None:
        assert record.task.wants_labels
        decision = expected.add(cast.identify(record, "dog").worker, "dog")
        assert (record.task.status, record.task.probability) == (decision.status, decision.probability)
    encoder(colours)
    send(cast, "dog")
    assert [fresh(each).task.answer for each in (first, record)] == [0, 1]
    assert "Accepted by volunteers<" in cast.visitor.get(reverse("record", args=[record.id])).text
    assert not current_scheme().fresh_project().encoder_fault


def test_the_audit_checks_the_crowds_answer_where_the_machine_came_late(cast):
    Project.objects.update(audit_share=1)
    record = send(cast, "cat", embedded=False)
    let_the_wait_end()
    while not fresh(record).task.stop_status:
        cast.identify(record, "dog")
    queue.run_due()
    cast.identify(record, "dog")
    assert (record.task.stop_status, record.task.stop_label, Embedding.objects.count()) == ("accepted", 1, 1)


@pytest.mark.django_db(transaction=True)
def test_a_slow_encoder_and_a_refit_together_hold_up_no_job_or_page(rules, encoder, monkeypatch):
    cast, stop, busy = warm(rules), threading.Event(), []
    encoder(lambda pictures: (busy.append("encoder"), stop.wait(60), colours(pictures))[-1])
    monkeypatch.setattr(refitting, "refit", lambda _: (busy.append("refit"), stop.wait(60)))
    record = send(cast, "cat", embedded=False)
    queue.enqueue("refit_project", key="refit", project=cast.project.pk)
    threads = queue.start_workers(stop)
    try:
        wait_for(lambda: len(busy) == 2, "both jobs")
        send(cast, "dog", embedded=False)
        Job.objects.filter(name="stop_waiting").update(due_at=timezone.now())
        wait_for(lambda: actions.next_record(cast.other) == record.id, "the crowd's turn", 20)
    finally:
        stop.set()
        queue.end_workers(threads, lambda: True)
        connection.close()


def test_new_photos_are_embedded_afresh_even_if_they_come_during_the_job(cast, encoder):
    def change(pictures):
        encoder(colours)
        new = add_photo(cast.recorder, picture("dog"), record)
        edit_record(cast.recorder, record.id, Details(SEEN_ON, PLACE), add=[new.id], drop=[record.photos.get().id])
        return colours(pictures)

    encoder(change)
    record = send(cast, "cat", embedded=False)
    queue.run_due()
    assert fresh(record).task.answer == 1
    more = add_photo(cast.recorder, picture("cat"), record)
    edit_record(cast.recorder, record.id, Details(SEEN_ON, PLACE), add=[more.id])
    queue.run_due()
    assert np.frombuffer(Embedding.objects.get().numbers, "<f4") == pytest.approx([125, 125, 30], abs=3)
    assert (fresh(record).task.answer, record.task.reopened) == (None, True)


def test_a_lost_file_leaves_its_record_to_the_crowd(cast, monkeypatch):
    monkeypatch.setattr(jobs, "read_file", lambda name: None)
    assert send(cast, "cat").task.wants_labels
    assert not current_scheme().fresh_project().encoder_fault


@pytest.mark.parametrize("change", [{"encoder": "reversed"}, {"machine": False}])
def test_no_rule_is_given_another_encoders_embeddings(cast, encoder, change):
    old = send(cast, "cat")
    encoder(lambda pictures: colours(pictures)[:, ::-1])
    update_scheme(with_policy(LEARNING, change), by="")
    new = send(cast, "cat")
    assert (new.task.label, new.task.wants_labels, fresh(old).task.answer) == (None, True, 0)
    assert current_scheme().fresh_project().accepts
    blue = [np.frombuffer(each.numbers, "<f4")[2] > 200 for each in Embedding.objects.all()]
    assert blue == [True, True] * ("encoder" in change)


def test_embeddings_go_with_their_account(cast):
    send(cast, "cat")
    delete_account(cast.recorder)
    assert not Embedding.objects.exists()


@pytest.mark.django_db
def test_a_site_learns_from_the_photos_that_it_had_before():
    class Coloured(Season):
        def picture(self, place):
            return picture(crowd.classes.text[self.tasks.truth[place]], random)

    policy = {"target_accuracy": 0.8, "audit_share": 0.1, "warm_up_share": 1, "min_labels": 0, "max_labels": 3}
    scheme, random = create_scheme(with_policy(SCHEME, policy)), generator(0)
    Project.objects.update(salt="fixed")
    crowd = custom(Ids(["cat", "dog", "fox"]), 10, 0.8, 0.0, random)
    season = Coloured(crowd, crowd.draw_tasks(80, random), random)
    season.day(records=60, labels=200, verdicts=60)
    update_scheme(with_policy(scheme.source, {"machine": True}), by="")
    queue.run_due()
    Job.objects.filter(name="refit_project").update(due_at=timezone.now())
    queue.run_due()
    assert reads_embeddings(rules_of(scheme.fresh_project()).main)
    season.day(records=20, labels=0, verdicts=0)
    new = season.outcome(60)
    assert new.accepted_right >= new.accepted - 1 >= 12
