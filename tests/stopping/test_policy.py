import pytest
from support.tables import as_pandas, frame

from smallcrowd import InputError, decide, fit_rule, simulate

CLASSES = ["common", "rare", "tricky", "blank", "strict"]
LABELS, _ = as_pandas(simulate("custom", tasks=400, classes=CLASSES, accuracy=0.8))
POLICY = """
min_labels = 3
max_labels = 8
give_up = false

[classes.rare]
expert = "named"

[classes.Tricky]
expert = "consensus"

[classes.blank]
stop_at_once = true
unusable = true

[classes.strict]
threshold = 0.9999
"""


@pytest.fixture(scope="module")
def rule(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.toml"
    path.write_text(POLICY)
    return fit_rule(LABELS, threshold=0.8, policy=path)


@pytest.mark.parametrize(
    ("labels", "status", "reason"),
    [
        ("common common", "ask", "Needs at least 3 labels and has 2."),
        ("common common common", "accepted", "Sure enough: 'common' is"),
        ("common common rare", "expert", "Someone named 'rare', which an expert always checks."),
        ("tricky tricky tricky", "expert", "The crowd says 'tricky' after 3 labels"),
        ("tricky common common common common", "accepted", "Sure enough"),
        (
            "blank",
            "accepted",
            "'blank' leads after 1 label, and that class stops a task at once. The record is unusable.",
        ),
        ("strict strict strict strict", "ask", "Not sure yet. 'strict' is"),
        ("strict " * 8, "expert", "Still not sure, and no more labels are allowed."),
    ],
)
def test_decisions_and_reasons(rule, labels, status, reason):
    task = rule.start()
    for worker, label in enumerate(labels.split()):
        decision = task.add(worker, label)
    row = decide(frame(" ".join(f"t:{worker}:{label}" for worker, label in enumerate(labels.split()))), rule).iloc[0]
    assert (decision.status, decision.reason) == (row.status, row.reason)
    assert decision.status == status
    assert decision.reason.startswith(reason)
    assert decision.usable == (labels != "blank")


def test_arguments_override_the_policy():
    policy = fit_rule(LABELS, threshold=0.8, policy={"min_labels": 2, "max_labels": 8}, max_labels=5).policy
    assert (policy["min_labels"], policy["max_labels"]) == (2, 5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_policy_saved_on_windows(tmp_path, encoding, rule):
    (tmp_path / "policy.toml").write_text("# café" + POLICY, encoding=encoding, newline="\r\n")
    assert fit_rule(LABELS, threshold=0.8, policy=tmp_path / "policy.toml").policy == rule.policy


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_lables = 3", "policy.toml: The policy has no key 'max_lables'. Did you mean 'max_labels'"),
        ("min_labels = 0", "min_labels must be"),
        ("max_labels = 1000000", "from 1 to 1,000"),
        ('give_up = "no"', "true or false"),
        ("classes = 3", "a table for each class"),
        ("[classes]\nrare = true", "must be a table"),
        ("[classes.rare]\nexpert = true", '"consensus" or "named"'),
        ("[classes.rare]\nthreshold = 99", "give 0.99"),
        ("[classes.rare]\nthreshold = 0.9\nstop_at_once = true", "Keep one"),
        ("[classes.rar]\nunusable = true", "Did you mean 'rare'"),
        ("[classes.two words]", "not valid TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        fit_rule(LABELS, threshold=0.8, policy=tmp_path / "policy.toml")
