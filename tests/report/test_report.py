import io
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from support.tables import as_pandas, frame

import smallcrowd
from smallcrowd import InputError, plot, simulate, write_report
from smallcrowd.quality.wording import part
from smallcrowd.report import plots

NAMES = ["$a_b$ \\frac{", "<script>alert(1)</script>", "マルハナバチ", "x" * 150 + "1"]


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def study():
    labels, truth = as_pandas(simulate("custom", classes=NAMES, tasks=120, workers=8))
    return labels.assign(worker="<iframe>$" + labels.worker + "$"), truth


@pytest.fixture(scope="module")
def results(study):
    labels, truth = study
    crowds = {"<img src=x>$^$": labels[::2]}
    return {
        "review": smallcrowd.review(labels, truth[:60]),
        "agreement": smallcrowd.agreement(labels),
        "compare": smallcrowd.compare(labels[1::2], crowds),
        "plan": smallcrowd.plan(crowds, truth, labels_per_task=[1, 3], tasks=50, models=(), target_accuracy=0.8),
        "evaluate": smallcrowd.evaluate(labels, truth, folds=2, models=["beewatch-users", "one-coin"]),
    }


@pytest.mark.parametrize("kind", ["review", "agreement", "compare", "plan", "evaluate"])
def test_a_report_stands_alone_and_users_text_stays_text(results, tmp_path, kind):
    write_report(results[kind], path := tmp_path / "report.html", title="<u>Bees</u>")
    page = Parsed(path)
    assert "svg" in page.tags
    assert not page.tags & {"script", "img", "iframe", "link", "u"}
    assert all(value.startswith("#") for name, value in page.attributes if name.endswith(("href", "src")))
    assert not re.search(r"https?:|@import", path.read_text(encoding="utf-8"))
    assert not re.search(r"\b(nan|inf|None)\b", page.text)
    assert (
        page.text.index("Findings") < page.text.index(f"smallcrowd {smallcrowd.__version__}") < page.text.index("seed")
    )
    for name in ["<img src=x>$^$"] if kind == "plan" else NAMES[:3]:
        assert name in page.text
    assert not re.search(r"&(lt|#39|#34);|\{[{%]", page.text), "nothing is escaped twice"


def test_the_parts_that_few_reports_have_are_filled_in(study, tmp_path):
    labels, truth = study
    bees, scale = simulate("bumblebees", tasks=60, coarse=0.2), simulate("custom", tasks=60, ordinal=True)
    sites = truth.reset_index().assign(site=["<b>", "east"] * 60)[["task", "site"]]
    by_site = smallcrowd.prevalence(labels, truth[:60], random_sample=True, by=sites)
    for result, focus, expected in (
        (smallcrowd.review(bees.labels, taxonomy=bees.taxonomy), None, "How far each group is resolved"),
        (smallcrowd.review(scale.labels, ordinal=True), None, "Membership of each class"),
        (smallcrowd.review(labels), "workers", "checked labels or more, accuracy runs from"),
        (by_site, None, "Each class by site Bars are 95% intervals."),
    ):
        write_report(result, path := tmp_path / "report.html", focus=focus)
        assert expected in Parsed(path).text


def test_a_report_is_repeatable_and_leaves_matplotlib_alone(results, tmp_path):
    write_report(results["compare"], tmp_path / "one.html")
    with matplotlib.rc_context({"text.color": "red", "font.size": 30}):
        write_report(results["compare"], tmp_path / "other.html")
        assert (matplotlib.rcParams["text.color"], matplotlib.rcParams["svg.fonttype"]) == ("red", "path")
    assert (tmp_path / "one.html").read_bytes() == (tmp_path / "other.html").read_bytes()


def test_drawing_needs_no_pyplot():
    code = (
        "import sys, io, smallcrowd as s;"
        "s.plot(s.agreement(s.simulate('custom', tasks=20).labels)).savefig(io.BytesIO());"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_plot_is_a_figure_with_the_results_numbers(results):
    figure = plot(results["compare"], "reference")
    assert isinstance(figure, Figure)
    figure.savefig(io.BytesIO(), format="png")
    cells = {text.get_position()[::-1]: text.get_text() for text in figure.axes[0].texts}
    rates = results["compare"].reference.confusion
    assert cells == {place: f"{100 * rate:.0f}" for place, rate in np.ndenumerate(rates) if rate >= 0.005}
    vote = plot(results["plan"]).axes[0].lines[0]
    assert list(vote.get_ydata()) == [point.accuracy for point in results["plan"].curves]
    with pytest.raises(InputError, match="Did you mean 'reliability'"):
        plot(results["evaluate"], "reliable")
    with pytest.raises(InputError, match="call review"):
        plot(smallcrowd.MajorityVote())


def test_a_heat_map_of_many_classes_keeps_the_commonest_at_reading_size():
    figure = plots.heat_map([f"species number {code}" for code in range(40)], np.eye(40), np.arange(40) + 1)
    figure.draw_without_rendering()
    names = figure.axes[0].get_yticklabels()
    assert [len(names), names[0].get_text()] == [30, "species number 39"]
    assert not names[0].get_window_extent().overlaps(names[1].get_window_extent())


def test_a_few_classes_with_long_names_fit_a_phone():
    names = [f"Bombus terrestris or lucorum {code}" for code in range(6)]
    assert plots.heat_map(names, np.eye(6), np.ones(6)).get_figwidth() <= 5.4


def test_a_right_to_left_name_does_not_turn_round_what_follows(tmp_path):
    bee, wasp = "\u05d3\u05d1\u05d5\u05e8\u05d4", "\u05e6\u05e8\u05e2\u05d4"
    write_report(smallcrowd.review(frame(f"1:a:{bee} 1:b:{wasp}")), path := tmp_path / "report.html")
    assert f"{bee}\u200e \u00d71" in Parsed(path).text


def test_a_review_scores_only_gold_that_the_fit_did_not_see(study, results):
    labels, truth = study
    shuffled = truth.sample(frac=1, random_state=0).set_axis(truth.index)
    assert smallcrowd.review(labels, shuffled).held_out.tradeoff[0].accuracy < 0.5
    review = results["review"]
    assert review.held_out.tradeoff[0].accuracy > 0.75
    open_tasks = review.consensus().set_index("task").drop(truth.index[:60])
    assert review.doubtful[0].task == open_tasks.probability.idxmin()
    assert review.doubtful[0].votes == labels.label[labels.task == review.doubtful[0].task].value_counts().to_dict()


def test_a_report_owns_up_to_the_machine_that_helped(study, tmp_path):
    labels, truth = study
    write_report(smallcrowd.review(labels, predictions=truth), path := tmp_path / "report.html")
    assert "Predictions changed the crowd's label on" in Parsed(path).text
    assert "combined with a machine's predictions" in Parsed(path).text


def test_settings_are_shown_in_words(results, tmp_path):
    write_report(results["review"], path := tmp_path / "report.html", settings={"off scale": (), "order": ("a", "b")})
    assert "off scale" not in path.read_text()
    assert "<dd>a, b</dd>" in path.read_text()


def test_nearly_all_is_not_rounded_to_all():
    assert [*map(part, (0, 0.005, 0.5, 4983 / 5000, 1))] == ["0%", "under 1%", "50%", "over 99%", "100%"]


@pytest.mark.parametrize("text", ["1:a:x", "1:a:x 1:b:x"])
@pytest.mark.parametrize("analysis", [smallcrowd.review, smallcrowd.agreement])
def test_the_least_data_still_gives_a_page(tmp_path, analysis, text):
    write_report(analysis(frame(text)), path := tmp_path / "report.html")
    assert "on 1 task" in Parsed(path).text
    assert not re.search(r"\b(nan|inf|None)\b", Parsed(path).text)


@pytest.fixture
def folder(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("simulate", "custom", "--tasks", 40, "-o", ".")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "title"),
    [
        ("aggregate --proba", "What did the crowd decide?"),
        ("workers", "How well does each worker label?"),
        ("agreement", "How far do the workers agree?"),
        ("compare --reference labels.csv", "How do the crowds compare?"),
        ("plan --model majority --no-stopping --labels-per-task 3 --tasks 50", "How many labels are needed?"),
        ("evaluate --gold truth.csv --model majority --folds 2 --no-sweep", "How accurate is the consensus"),
    ],
)
def test_each_command_writes_a_report_beside_its_usual_output(run, folder, command, title):
    arguments = [*command.split(), folder / "labels.csv", "--duplicates", "last", "--seed", 7]
    assert run(*arguments, "--report", "report.html").out == run(*arguments).out
    text = Parsed(folder / "report.html").text
    for expected in (title, "These labels are simulated", "duplicates last", "seed 7"):
        assert expected in text
    assert str(folder) not in text


@pytest.mark.parametrize(("path", "cause"), [("report.pdf", "ends in .html"), ("absent/report.html", "does not exist")])
def test_a_report_that_cannot_be_written_is_refused_before_any_work(run, folder, path, cause):
    outcome = run("aggregate", "labels.csv", "-o", "out.csv", "--report", path, code=2)
    assert cause in outcome.err
    assert "Read" not in outcome.err
    assert not (folder / "out.csv").exists()
