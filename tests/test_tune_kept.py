"""The score that a broken tune cannot pass."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from known_tunes import block_chords, ode
from support import noise

from mst_core import Audio, Pair, compare, score_set
from mst_core.corrections import Corrections
from mst_core.leadsheet import LeadSheet
from mst_core.metrics.takes import Take, ranked
from mst_core.metrics.tune import match_tunes, tune_of
from mst_core.types import Score

RATE, BEAT_S, LENGTH_S = 22_050, 0.35, 11.5
TUNE = ode(BEAT_S, start_s=0.2)
LOST = [note for index, note in enumerate(TUNE) if index % 5 not in (1, 3)]


def moved(notes, semitones=0, late_s=0.0):
    return [
        n._replace(pitch=n.pitch + semitones, start_s=n.start_s + late_s, end_s=n.end_s + late_s)
        for n in notes
    ]


def played(tune, harmonics=4, decay=3.0):
    """A tune over quiet chords."""
    wave = np.zeros(round(LENGTH_S * RATE), np.float32)
    for notes, gain in ((tune, 0.2), (block_chords(BEAT_S, 0.2), 0.05)):
        for note in notes:
            time_s = np.arange(round((note.end_s - note.start_s) * RATE)) / RATE
            hertz, partials = 440 * 2 ** ((note.pitch - 69) / 12), np.arange(1, harmonics + 1)
            tone = (np.sin(2 * np.pi * hertz * np.outer(time_s, partials)) / partials**1.5).sum(1)
            edges = np.minimum(1, np.minimum(time_s, time_s[::-1]) / 0.008)
            first = round(note.start_s * RATE)
            wave[first : first + len(tone)] += gain * tone * edges * np.exp(-decay * time_s)
    return Audio(torch.from_numpy(wave)[None], RATE)


@pytest.fixture(scope="module")
def source():
    return played(TUNE)


@pytest.fixture(scope="module")
def whole_and_lost(source):
    return [compare(source, played(notes, harmonics=2, decay=0)) for notes in (TUNE, LOST)]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (TUNE, 1),
        (moved(TUNE, -24, late_s=0.07), 1),
        (moved(TUNE, late_s=0.09), 0),
        (moved(TUNE, 1), 0),
        (LOST, 2 * 18 / (30 + 18)),
        (sorted(TUNE + moved(TUNE, late_s=0.05)), 2 * 30 / (30 + 60)),
        (TUNE[:10] + moved(TUNE[10:], 12), 20 / 30),
        ([], 0),
    ],
)
def test_the_score_is_the_f_measure_of_the_notes_in_their_best_octave(result, expected):
    tunes = (tune_of(LeadSheet(LENGTH_S, melody=tuple(notes))) for notes in (TUNE, result))
    assert match_tunes(*tunes, (0, LENGTH_S)).score(0, LENGTH_S).value == pytest.approx(expected)


def test_a_note_on_the_edge_of_a_span_keeps_its_partner_outside():
    source, result = np.array([[1.001, 60.0]]), np.array([[0.99, 60.0]])
    assert match_tunes(source, result, (1, 2)).score(1, 2).value == 1


def test_a_tune_that_lost_12_of_its_30_notes_scores_clearly_lower(whole_and_lost):
    whole, lost = (comparison.scores["tune_kept"] for comparison in whole_and_lost)
    assert whole.value > 0.9 > 0.3 > whole.shuffled
    assert lost.value < min(0.78, whole.value - 0.15)
    assert str(whole_and_lost[1]).startswith(f"tune kept: {lost.value:.2f}")
    assert next(iter(whole_and_lost[1].as_dict())) == "tune_kept"


def test_takes_rank_by_tune_kept_times_style_gained(source, whole_and_lost):
    def take(seed, comparison, gained):
        scores = {"style_gained": Score("style_gained", gained), "melody_kept": Score("", seed)}
        scores["copy_likeness"] = Score("copy_likeness", 0.0)
        return Take(source, replace(comparison, scores=comparison.scores | scores), seed)

    whole, lost = take(0, whole_and_lost[0], 0.10), take(1, whole_and_lost[1], 0.11)
    assert [one.seed for one in ranked([lost, whole])] == [0, 1]
    assert whole.merit == pytest.approx(0.1 * whole_and_lost[0].scores["tune_kept"].value)
    assert str(whole).startswith("seed 0: tune kept ")


def test_a_source_without_a_tune_has_no_score_and_chroma_stands_in(source):
    comparison = compare(noise(1, 2 * RATE, RATE), source)
    assert comparison.as_dict()["undefined"]["tune_kept"] == "the source has no tune"
    assert comparison.main_scores == ("melody_kept", "style_gained")


def test_a_corrected_lead_sheet_is_the_sources_tune(source):
    meant = moved(TUNE, 2)
    corrections = Corrections(lead_sheet=LeadSheet(LENGTH_S, melody=tuple(meant)))
    for region_s in (None, (4.0, 8.0)):
        right, wrong = (
            compare(source, result, corrections=corrections, region_s=region_s).scores["tune_kept"]
            for result in (played(meant), source)
        )
        assert right.value > 0.9 > 0.1 > wrong.value


@pytest.mark.parametrize(("semitones", "low", "high"), [(12, 0.85, 1), (1, 0, 0.15)])
def test_a_region_is_scored_alone_and_in_its_own_octave(semitones, low, high, source):
    first, wave = round(8.58 * RATE), source.waveform.clone()
    wave[:, first:] = played(moved(TUNE, semitones), harmonics=3).waveform[:, first:]
    whole = compare(source, Audio(wave, RATE))
    part = compare(source, Audio(wave, RATE), region_s=(8.58, None))
    assert low <= whole.scores["tune_kept"].value == part.scores["tune_kept"].value <= high
    assert whole.sections[0].scores["tune_kept"].value == 1
    assert "Tune kept is of that part" in str(whole)


def test_a_set_has_the_scores_of_its_pairs(source, whole_and_lost):
    pairs = [Pair(source, played(notes, harmonics=2, decay=0)) for notes in (TUNE, LOST)]
    found = [row["tune_kept"] for row in score_set(pairs).per_pair]
    assert found == [comparison.scores["tune_kept"].value for comparison in whole_and_lost]
