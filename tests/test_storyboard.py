"""Styles over time: their weights, their times as people type them, and their velocity."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import DEMO_PICTURE, quick

from mst_core import MSTError, Storyboard, Style
from mst_core.features.shots import read_storyboard, words_for_shots
from mst_core.sampling.velocities import along_time
from mst_core.storyboard import CURVES, parse_time, parse_times

STYLES = [Style(text) for text in "abcdef"]


@pytest.mark.parametrize(
    ("curve", "at_quarter"),
    [("auto", 0.25), ("smooth", 5 / 32), ("early", 7 / 16), ("late", 1 / 16)],
)
def test_a_morph_follows_its_curve_across_the_region(curve, at_quarter):
    weights = Storyboard(STYLES[:2], curve=curve).weights(torch.tensor([0.0, 2, 3, 6, 9]), (2, 6))
    assert weights[1].tolist() == pytest.approx([0, 0, at_quarter, 1, 1])


def test_a_shot_holds_from_its_time_until_just_before_the_next():
    time_s = torch.tensor([0, 3.4, 3.75, 4, 6.4, 7, 20])
    weights = Storyboard(STYLES[:3], [1, 4, 7]).weights(time_s, (0, 20))
    assert weights[1].tolist() == pytest.approx([0, 0, 0.5, 1, 1, 0, 0])


@quick
@given(
    st.sets(st.integers(0, 100), min_size=1, max_size=6),
    st.sampled_from(CURVES),
    st.booleans(),
)
def test_weights_are_shares_that_move_only_forwards(tenths, curve, is_timed):
    times = [tenth / 10 for tenth in sorted(tenths)]
    story = Storyboard(STYLES[: len(times)], times if is_timed else None, curve)
    weights = story.weights(torch.linspace(0, 11, 300), (0, 10))
    assert weights.min() >= 0
    torch.testing.assert_close(weights.sum(dim=0), torch.ones(300))
    assert (torch.arange(float(len(times))) @ weights).diff().min() > -1e-5
    assert weights[-1, -1] == 1


@pytest.mark.parametrize("size", [None, 500])
def test_each_style_is_asked_only_around_its_own_time(size):
    asked = []

    def constant(value):
        return lambda x, _: asked.append(x.shape[-1]) or x + value

    weights = Storyboard(STYLES, curve="cut").weights(torch.arange(6000) / 50, (0, 120))
    x = torch.rand(1, 2, 6000)
    velocity = along_time([constant(number) for number in range(6)], weights, size)(x, 0.5)
    torch.testing.assert_close(velocity, x + torch.arange(6.0) @ weights)
    assert sum(asked) < 2 * 6000
    assert all(frames == size if size else frames % 4 == 0 for frames in asked)


@pytest.mark.parametrize("text", ["90", "90.0", "90,0", "90 s", "1:30", "01:30.0", "0:01:30"])
def test_a_time_is_read_as_people_type_it(text):
    assert parse_time("start", text) == 90


@pytest.mark.parametrize("text", ["", "soon", "-3", "1:3", "1:75", "1,200", "nan"])
def test_what_is_no_time_is_named(text):
    with pytest.raises(MSTError, match="start must be a time"):
        parse_time("start", text)


@pytest.mark.parametrize("text", ["0, 4.5, 1:30", "0,4.5,90", "0; 4,5; 90", "0 s\n4.5 s\n90 s\n"])
def test_a_list_of_times_is_read_however_it_is_parted(text):
    assert parse_times(text, 3) == [0, 4.5, 90]


@pytest.mark.parametrize(
    ("times", "message"), [([0], "2 styles but 1 times"), ([3, 3], "must rise")]
)
def test_times_must_fit_their_styles(times, message):
    with pytest.raises(MSTError, match=message):
        Storyboard(STYLES[:2], times)


def test_a_videos_frames_are_read_a_few_at_a_time():
    looked = []
    story = read_storyboard(
        words_for_shots("", 100),
        lambda rows: looked.extend(rows) or [DEMO_PICTURE],
        [frame / 24 for frame in range(100)],
        encoder="vit",
        image_weight=0.5,
    )
    assert story.times_s == [0, 2, 4]
    assert looked == [8, 24, 40, 56, 72, 88, 96, 98, 99]


def test_lines_of_words_go_with_their_pictures():
    assert words_for_shots("harp\n", 2) == ["harp", "harp"]
    assert words_for_shots("\nharp", 3) == ["", "harp", ""]
    assert words_for_shots("harp\n\njazz\n", None) == ["harp", "jazz"]
    with pytest.raises(MSTError, match="3 lines of styles, but only 2"):
        words_for_shots("a\nb\nc", 2)
