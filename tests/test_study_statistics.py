"""A study's statistics and its design, against known answers."""

from collections import Counter
from itertools import pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from mst_core.study.analysis import analyse
from mst_core.study.design import Design
from mst_core.study.questionnaire import Question
from mst_core.study.statistics import bonferroni, cohens_d, krippendorff_alpha, margin, wilcoxon
from mst_core.study.store import Rating

RATERS = ("123321412...", "1233224125.3", ".3332342251.", "12332441251.")
SLIDER = Question("q", "", "", "slider", 0, 10, 1)


def test_wilcoxon_and_bonferroni_give_the_known_answers():
    p = wilcoxon([1, 2, 3, 4, 5, 6], [0] * 6).value
    assert (p, bonferroni(p, 3), bonferroni(p, 40)) == (0.03125, 0.09375, 1)
    assert wilcoxon([0] * 6, [1, 2, 3, 4, 5, 6]).value == p
    assert wilcoxon([1, 2, 3, 4, 5], [0] * 5).value == 0.0625  # the least for five raters
    assert wilcoxon([1, 2, 3, 4, 5, 6, 0, 0], [0] * 8).value == p  # zeros are dropped
    assert wilcoxon(range(1, 51), [0] * 50).value == pytest.approx(2 / 2**50)  # still exact


def test_differences_that_are_equal_on_paper_stay_tied():
    first, second = [0.3, 0.1, 0.7, 0.9, 0.1 + 0.2], [0.2, 0.2, 0.5, 0.6, 0.3]
    # Ranks 1.5, -1.5, 3 and 4: three of the 16 signings have a negative sum of 1.5 or less.
    assert wilcoxon(first, second).value == 2 * 3 / 16


@pytest.mark.parametrize("raters", [0, 5, 15])
def test_a_test_with_no_differences_is_undefined(raters):
    score = wilcoxon([3] * raters, [3] * raters)
    assert score.value is None
    assert score.note == ("No rater tells them apart." if raters else "Nobody has rated both.")


def test_cohens_d_gives_the_known_answers_or_a_reason():
    both = cohens_d([2, 4, 6, 8], [1, 2, 3, 4])
    assert [d.value for d in both] == pytest.approx([1.9365, 1.2247], abs=5e-5)
    d_z, d_av = cohens_d([1.1, 2.1, 3.1], [1, 2, 3])
    assert (d_z.value, d_z.note) == (None, "Every rater gives the same difference.")
    assert d_av.value == pytest.approx(0.1)
    for undefined in (*cohens_d([2], [1]), *cohens_d([2, 2], [1, 1])):
        assert undefined.value is None
        assert undefined.note


def test_the_margin_is_students():
    assert margin([1, 2, 3]).value == pytest.approx(4.3027 / 3**0.5, abs=1e-4)
    assert margin([1]).value is None


@pytest.mark.parametrize(
    ("level", "known"), [("nominal", 0.7434), ("ordinal", 0.8154), ("interval", 0.8491)]
)
def test_alpha_gives_the_known_answers(level, known):
    units = [[int(mark) for mark in unit if mark != "."] for unit in zip(*RATERS, strict=True)]
    alpha = krippendorff_alpha(units, level)
    assert (alpha.value, alpha.size) == (pytest.approx(known, abs=5e-5), 11)
    assert krippendorff_alpha([[1, 1], [2, 2, 2]], level).value == 1
    assert krippendorff_alpha([[4, 4], [4, 4], [1]], level).note == "All ratings are equal."
    assert krippendorff_alpha([[1], [2]], level).note == "Nothing was rated twice."


@quick
@given(st.lists(st.lists(st.integers(0, 10), min_size=2, max_size=5), max_size=6))
def test_alpha_equals_its_definition_over_all_pairs(units):
    units = [*units, [0, 1]]

    def spread(values):
        return sum((a - b) ** 2 for a, b in permutations(values, 2)) / (len(values) - 1)

    known = 1 - sum(map(spread, units)) / spread(np.concatenate(units))
    assert krippendorff_alpha(units, "interval").value == pytest.approx(known)


def rating(rater, item, system, value, other=None, session="text"):
    return Rating(rater, 0, session, item, "", system, other, "q", value, *[None] * 6)


def test_tests_take_one_mean_from_each_rater_and_count_every_baseline():
    ratings = [
        rating(rater, item, system, value)
        for rater in range(1, 7)
        for item in "xy"
        for system, value in {"a": 1, "ours": 1 + rater, "b": 1 + rater, "c": 0}.items()
    ]
    ratings.append(rating(1, "z", "ours", 8))  # and then rater 1 stopped
    systems = {"text": ["a", "ours", "b", "c"]}
    tables = analyse(ratings, [SLIDER], systems, against="ours")
    a, b, _ = tables["tests"]
    assert (a["system"], a["other"], a["raters"], a["difference"]) == ("ours", "a", 6, 3.5)
    assert (a["p"], a["tests"], a["p_bonferroni"]) == (0.03125, 3, 0.09375)
    assert "Too few raters" in a["note"]
    assert (b["p"], b["p_bonferroni"], b["d_z"]) == (None, None, None)
    ours = tables["means"][1]
    assert (ours["ratings"], ours["mean"]) == (13, pytest.approx((4 + 3 + 4 + 5 + 6 + 7) / 6))
    assert [row["tests"] for row in analyse(ratings, [SLIDER], systems)["tests"]] == [6] * 6


def test_sessions_are_compared_and_what_nobody_rated_is_undefined():
    ratings = [rating(rater, "x", "a", 2) for rater in range(1, 7)]
    ratings += [rating(rater, "x", "a", 2 + rater, session="both") for rater in range(1, 7)]
    tables = analyse(ratings, [SLIDER], {"text": ["a", "b"], "both": ["a"]})
    (row,) = tables["sessions"]
    assert (row["session"], row["difference"], row["p_bonferroni"]) == ("both", 3.5, 0.03125)
    assert (tables["means"][1]["mean"], tables["means"][1]["note"]) == (
        None,
        "Nobody has rated it.",
    )
    assert tables["tests"][0]["note"] == "Nobody has rated both."


def test_a_choice_means_the_same_on_either_side():
    ratings = [rating(1, "x", "a", 1, "b"), rating(2, "x", "b", 0, "a")]
    ratings += [rating(1, "y", "a", 0.5, "b"), rating(2, "y", "b", 0.5, "a")]
    tables = analyse(ratings, [Question("q", "", "", "choice")], {"text": ["a", "b"]})
    assert [row["mean"] for row in tables["means"]] == [0.75, 0.25]
    assert tables["agreement"][0]["alpha"] == 1


def planned(design, items, systems, overlap=3):
    """One session, in which result 100 * item + system is that system's."""
    names = design.choose([str(item) for item in range(items)], systems, overlap)
    return {int(name): [100 * int(name) + system for system in range(systems)] for name in names}


@quick
@given(st.integers(1, 60), st.integers(2, 7), st.integers(3, 20), st.integers(1, 40), st.booleans())
def test_each_rater_gets_every_system_equally_and_each_trial_has_three_raters(
    items, systems, people, wanted, is_pairwise
):
    design = Design(items, people, wanted, is_pairwise)
    session, raters = planned(design, items, systems), Counter()
    for number in range(1, people + 1):
        trials = design.trials_of(number, [session])
        assert len(trials) <= max(wanted, systems)
        sides = [Counter(shown[side] % 100 for _, shown in trials) for side in (0, -1)]
        assert len(sides[0] + sides[1]) == systems
        assert len(set((sides[0] + sides[1]).values())) == 1
        assert all(abs(sides[0][system] - sides[1][system]) <= 1 for system in range(systems))
        if len({item for item, _ in trials}) > 1:
            assert all(a != b for (a, _), (b, _) in pairwise(trials))
        units = {frozenset(shown) for _, shown in trials}
        assert len(units) == len(trials)
        raters.update(units)
    assert {min(unit) // 100 for unit in raters} == set(session)
    assert min(raters.values()) >= 3


def test_the_papers_study_has_40_trials_whose_order_says_nothing_of_the_system():
    design = Design(0, 15, 20, False)
    first = planned(design, 1000, 5)
    second = {1000 + item: [10**5 + r for r in results] for item, results in first.items()}
    orders = [design.trials_of(number, [first, second]) for number in range(1, 301)]
    assert (len(first), len(orders[0])) == (20, 40)
    assert [order[0][0] in first for order in orders[:4]] == [True, False, True, False]
    assert set(orders[0]) & set(orders[1])  # agreement is known after two participants
    systems = np.array([[result % 100 for _, (result,) in order] for order in orders])
    shares = (systems[..., None] == np.arange(5)).mean(axis=0)  # by place and system
    assert abs(shares - 0.2).max() < 0.09
    assert (systems[:, 1:] == systems[:, :-1]).mean() == pytest.approx(0.2, abs=0.03)
