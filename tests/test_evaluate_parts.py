"""The pairs, the intervals, the verdict and the bookkeeping of an evaluation."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from mst_core import EditSettings, MSTError
from mst_core.cache import content_digest
from mst_core.data.dataset import Triplet
from mst_core.evaluate.baselines import verdict
from mst_core.evaluate.estimates import Estimate, difference, estimate
from mst_core.evaluate.pairs import Split, TransferPair
from mst_core.evaluate.restyles import Arm, ArmResults, PairResult
from mst_core.evaluate.tasks import Task, TaskRunner


def clip(number, genre="jazz", song="", split="test"):
    return Triplet(str(number), Path(), Path(), "words", genre, split, song=song)


@quick
@given(st.lists(st.sampled_from("abcd"), min_size=2, max_size=30), st.integers(0, 2**64 - 1))
def test_every_test_clip_is_asked_for_other_genres_whatever_the_order(genres, seed):
    clips = [clip(n, genre) for n, genre in enumerate(genres)] + [clip(99, "z", split="train")]
    pairs = Split(clips, "test", seed).pairs(2)
    assert all(pair.target.genre not in (pair.source.genre, "z") for pair in pairs)
    assert len({(pair.source.id, pair.target.genre) for pair in pairs}) == len(pairs)
    assert len(pairs) == len(genres) * min(2, len(set(genres)) - 1)
    assert Split(clips[::-1], "test", seed).pairs(2, most=3) == pairs[:3]


def test_a_few_pairs_span_songs_and_genres_and_follow_the_seed():
    clips = [clip(n, "abcd"[n // 10], f"song {n // 5}") for n in range(40)]
    pairs = Split(clips, "test", 0).pairs()
    assert len({pair.song for pair in pairs[:8]}) == 8
    assert set(Counter(pair.target.genre for pair in pairs).values()) <= {9, 10, 11}
    assert pairs != Split(clips, "test", 1).pairs()


def test_the_interval_is_the_normal_one_and_copies_of_a_song_do_not_narrow_it():
    values, songs = np.random.default_rng(0).normal(size=400).tolist(), list(map(str, range(400)))
    found = estimate(values, songs)
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.std(values) / 20, rel=0.08)
    assert estimate(values * 5, songs * 5)[:3] == pytest.approx(found[:3])


def test_a_difference_is_paired_and_what_is_undefined_is_never_0():
    assert difference([1.5, 9.5, 5, None], [1, 9, None, 3], "abcd") == (0.5, 0.5, 0.5, 2)
    assert estimate([1, 2], "aa") == Estimate(1.5, None, None, 2)
    assert estimate([None], "a") == Estimate(None, None, None, 0)


def runs(strength, style, melodies):
    records = [
        {"error": "x"}
        if melody is None
        else {"scores": {"style_gained": style, "melody_kept": melody}}
        for melody in melodies
    ]
    each = [
        PairResult(TransferPair(clip(n), clip(9), 0), record, None)
        for n, record in enumerate(records)
    ]
    return ArmResults(Arm(EditSettings(strength=strength)), each)


OURS, CODEC = runs(0.85, 0.2, [0.8] * 4), runs(0, 0, [0.9] * 4)


@pytest.mark.parametrize(
    ("melodies", "checks"),
    [
        ([0.6] * 4, [True, True, True, True]),
        ([0.72] * 4, [True, False, True, True]),
        ([0.78] * 4, [True, False, False, True]),
        ([0.85, 0.85, 0.85, 0.0], [True, True, True, False]),
    ],
)
def test_the_verdict_is_against_the_best_point_that_reaches_our_style(melodies, checks):
    rival = [runs(0.2, 0.17, [0.9] * 4), runs(0.4, 0.19, melodies), runs(0.6, 0.3, [0.3] * 4)]
    judged = verdict(OURS, CODEC, {"weak": [runs(1, 0.2, [0.1] * 4)], "rival": rival})
    best = judged["baselines"][judged["best_baseline"]]
    assert (best["strength"], best["reaching_strengths"]) == (0.4, [0.4, 0.6])
    assert best["loss"].mean == pytest.approx(0.9 - np.mean(melodies))
    assert best["melody_at_threshold"] == pytest.approx((0.9 + np.mean(melodies)) / 2)
    assert (list(judged["checks"].values()), judged["met"]) == (checks, all(checks))


def test_a_baseline_that_falls_short_fails_or_cannot_run_is_no_win():
    for curve in ([runs(1, 0.1, [0.1] * 4)], [runs(1, 0.5, [0.1, None, None, None])]):
        judged = verdict(OURS, CODEC, {"only": curve})
        assert (judged["met"], judged["best_baseline"]) == (False, None)
    assert not verdict(OURS, CODEC, {"only": [runs(1, 0.2, [0.1] * 4)]}, ["other"])["met"]


def test_work_is_redone_only_if_it_failed_or_lost_its_record_or_file(tmp_path):
    made, file = [], tmp_path / "c.flac"

    def task(key, *files):
        def make():
            made.append(key)
            if key == "dd":
                raise RuntimeError("out of memory")
            file.touch()
            return {"value": key}

        return Task(key, key, make, "one", files)

    tasks = [task("aa"), task("bb"), task("cc"), task("cc", file), task("dd"), task("aa")]
    runner = TaskRunner(tmp_path)
    assert [record.get("value") for record in runner.run(tasks)] == [
        "aa",
        "bb",
        "cc",
        "cc",
        None,
        "aa",
    ]
    runner.run(tasks)
    assert sorted(made) == ["aa", "bb", "cc", "dd"]
    assert runner.failures == {"dd": ("dd", "RuntimeError: out of memory")}
    made.clear()
    file.unlink()
    runner.path("bb", ".pt").write_text('{"val')
    TaskRunner(tmp_path).run(tasks)
    assert sorted(made) == ["bb", "cc", "dd"]


def test_a_folder_is_known_by_its_bytes_and_not_by_their_date(tmp_path):
    (weights := tmp_path / "band.safetensors").write_bytes(b"one")
    before, written = content_digest(tmp_path), weights.stat().st_mtime_ns
    os.utime(weights, (0, 0))
    assert content_digest(tmp_path) == before
    weights.write_bytes(b"two")
    os.utime(weights, ns=(written, written))
    assert content_digest(tmp_path) != before
    with pytest.raises(MSTError, match="does not exist"):
        content_digest(tmp_path / "gone")
