"""Labels that name a group, in a project and on a site. All labels are simulated."""

import email
from email.policy import default

import pytest
from django.urls import reverse
from support.api import Api, as_frame, assert_same_decisions
from support.sites import SCHEME

from smallcrowd import InputError, decide, fit_rule
from smallcrowd.web.api import projects
from smallcrowd.web.consensus.past import import_past
from smallcrowd.web.consensus.projects import create_project
from smallcrowd.web.consensus.refitting import refit
from smallcrowd.web.consensus.rules import rule_of
from smallcrowd.web.learning.feedback import draft_for
from smallcrowd.web.learning.outcomes import mail_summary
from smallcrowd.web.learning.practice import identified
from smallcrowd.web.records.models import Record
from smallcrowd.web.records.public import public_records
from smallcrowd.web.records.scheme import current_scheme, update_scheme
from smallcrowd.web.schemes.reader import parse_scheme
from smallcrowd.web.verification.accuracy import work_of
from smallcrowd.web.verification.verdicts import give_verdict

pytestmark = pytest.mark.django_db
TAXONOMY = {"cat": None, "dog": "canid", "fox": "canid"}
WITH_GROUP = SCHEME.replace('"dog"', '"dog"\nparent = "canid"').replace('"fox"', '"fox"\nparent = "canid"')
WITH_GROUP += '[[classes]]\nname = "canid"\n'


@pytest.fixture
def coarse(crowd):
    rows = enumerate(crowd[0])
    return [(task, worker, (place % 4 == 0 and TAXONOMY[label]) or label) for place, (task, worker, label) in rows]


def test_a_project_decides_as_its_rule_does_and_takes_no_group_as_gold(coarse):
    rule = fit_rule(as_frame(coarse), taxonomy=TAXONOMY, threshold=0.9)
    api = Api("p", projects.create("p", rule=rule, audit_share=0))
    latest = {each["task"]: each for each in api.post(coarse[:200])}
    assert_same_decisions(latest.values(), decide(as_frame(coarse[:200]), rule))
    assert api("GET", "")["parents"] == {"dog": "canid", "fox": "canid"}
    assert "must name a class" in str(api("PUT", f"tasks/{coarse[0][0]}/gold", {"label": "canid"}, code=422))


def test_a_project_learns_from_cold_what_a_group_says(coarse, crowd):
    api = Api("p", projects.create("p", classes=list(TAXONOMY), taxonomy=TAXONOMY, audit_share=0, warm_up_share=0))
    import_past(project := projects.find("p").project, coarse, crowd[1], random_sample=True, by="e")
    assert rule_of(refit(project)).certified
    unsure = api.agree("new", "canid", 3)
    assert unsure["status"] != "accepted"
    assert unsure["label"] in ("dog", "fox")
    assert api.agree("other", "fox")["status"] == "accepted"


def test_a_project_cannot_accept_groups(coarse):
    rule = fit_rule(as_frame(coarse), taxonomy=TAXONOMY, threshold=0.9, policy={"accept_groups": ["canid"]})
    with pytest.raises(InputError, match="cannot have accept_groups"):
        create_project("p", rule=rule)


def test_a_volunteer_may_name_a_group_and_an_expert_may_not(cast):
    update_scheme(WITH_GROUP, by="c")
    assert (project := current_scheme().fresh_project()).accepts
    record, offered = cast.record(), 'value="canid"'
    assert offered in cast.other.client.get(reverse("identify"), follow=True).text
    cast.identify(record, "canid", cast.other)
    assert offered not in cast.expert.client.get(reverse("review", args=[record.id])).text
    assert f"{record.task.key} {project.groups[0]}" not in cast.expert.client.get(reverse("queue")).text
    with pytest.raises(InputError, match="must name a class"):
        give_verdict(cast.expert, record.id, "canid")
    give_verdict(cast.expert, record.id, "fox")
    page = cast.other.client.get(reverse("outcomes")).text
    assert "does belong to that group" in page
    assert "You agreed" in page
    assert identified(current_scheme(), cast.other) == []
    assert work_of(project, cast.other) == (1, 0, 0)
    assert cast.record(label="canid").task.n_labels == 1


def test_a_class_becomes_a_group_only_while_it_is_no_answer_and_stops_the_rule(cast):
    cast.accepted("cat")
    with pytest.raises(InputError, match="cannot become a group"):
        update_scheme(SCHEME.replace('"fox"', '"fox"\nparent = "cat"'), by="c")
    update_scheme(SCHEME.replace('"fox"', '"fox"\nparent = "dog"'), by="c")
    assert not current_scheme().fresh_project().accepts


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('name = "canid"', 'name = "canine"', "'canid' is not"),
        ('name = "canid"', 'name = "canid"\nparent = "fox"', "its own ancestor"),
        ('name = "canid"', 'name = "canid"\nrank = 1', "Give rank to the members of 'canid'"),
        ('name = "canid"', 'name = "canid"\ntarget_accuracy = 0.95', "Give target_accuracy to the members"),
    ],
)
def test_a_scheme_with_a_broken_taxonomy_is_refused(old, new, words):
    with pytest.raises(InputError, match=words):
        parse_scheme(WITH_GROUP.replace(old, new))


@pytest.mark.parametrize("mark", ["sensitive = true", "rare = true", 'expert = "named"', "months = [5]"])
def test_a_mark_on_a_group_holds_for_all_within_it(mark):
    spec, name = parse_scheme(f'{WITH_GROUP}parent = "wild"\n[[classes]]\nname = "wild"\n{mark}'), mark.split()[0]
    assert {each.name for each in spec.classes if getattr(each, name)} - {"otter"} == {"wild", "canid", "dog", "fox"}


def test_the_places_of_a_sensitive_group_are_blurred_whichever_name_is_used(cast):
    fox = cast.record()
    give_verdict(cast.expert, fox.id, "fox")
    update_scheme(WITH_GROUP + "sensitive = true", by="c")
    assert public_records(current_scheme()).get(id=fox.id)["coarse"]
    members = WITH_GROUP.replace('parent = "canid"', 'parent = "canid"\nsensitive = true', 1)
    assert not update_scheme(members, by="c").classes["canid"].sensitive
    update_scheme(WITH_GROUP.replace('parent = "canid"', 'parent = "canid"\nsensitive = true'), by="c")
    give_verdict(cast.expert, (other := cast.record(label="canid")).id, "cat")
    assert public_records(current_scheme()).get(id=other.id)["coarse"]


def test_a_group_stands_for_its_members_on_pages_and_in_mail(cast, settings, tmp_path):
    scheme = update_scheme(WITH_GROUP + "[feedback]\ncountable = true", by="c")
    code, (fox, cat) = scheme.codes["canid"], (cast.record(), cast.record(label="canid"))
    assert "Any of: dog, fox" in cast.other.client.get(reverse("identify")).text
    cast.identify(fox, "canid", cast.other)
    give_verdict(cast.expert, fox.id, "fox")
    assert "most often of a fox (1)" in cast.recorder.client.get(reverse("record", args=[cat.id])).text
    give_verdict(cast.expert, cat.id, "cat")
    assert (
        "You said “canid”, but it does not belong to that group."
        in draft_for(scheme, Record.objects.get(pk=cat.id)).body
    )
    for query in ({"what": code}, {"q": "Canid"}, {"q": "cani"}):
        found = cast.expert.client.get(reverse("queue"), {"answered": "", **query}).text
        assert (fox.key in found, cat.key in found) == (True, False)
    assert cast.other.client.get(reverse("species", args=[code])).status_code == 404
    settings.EMAIL_FILE_PATH = tmp_path
    mail_summary(cast.other.pk, [fox.task_id], fox.id.hex)
    assert (
        "You agreed on 1 and differed on 0."
        in email.message_from_bytes(next(tmp_path.glob("*.eml")).read_bytes(), policy=default).get_content()
    )
    assert "none checked since rule version" in cast.coordinator.client.get(reverse("dashboard")).text
