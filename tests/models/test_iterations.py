import pytest

from smallcrowd.data.errors import ConvergenceWarning
from smallcrowd.models.engine.iterations import Iterations


def test_it_stops_at_the_first_small_step():
    assert Iterations("halving", 10, 0.2).run(lambda number: 0.5**number) == (3, True)


def test_without_a_tolerance_all_iterations_run_and_nothing_is_said(recwarn):
    assert Iterations("still", 4, 0).run(lambda number: 0.0) == (4, False)
    assert not recwarn


def test_the_cap_is_not_convergence_and_the_warning_names_the_caller():
    with pytest.warns(ConvergenceWarning, match="restless stopped at its cap of 3") as caught:
        assert Iterations("restless", 3, 0.1).run(lambda number: 1.0) == (3, False)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("max_iter", "tol", "events"), [(9, 1, [1, "mend", 2]), (4, 0, [1, 2, 3, "mend", 4]), (1, 1, [1])]
)
def test_mending_happens_once_and_is_followed_by_a_step(max_iter, tol, events):
    seen = []
    Iterations("mended", max_iter, tol).run(lambda number: seen.append(number) or 0.0, lambda: not seen.append("mend"))
    assert seen == events
