"""A tune with nothing under it gets a key and chords, and is told from an accompanied one."""

from dataclasses import replace
from itertools import pairwise, product

import known_songs as songs
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from mst_core import Corrections, LeadSheet, hear, read_song
from mst_core.chords import PITCH_CLASSES, parse_chord
from mst_core.features.hearing.bare import harmonise, without_ghosts
from mst_core.features.hearing.harmoniser import TRIADS, Harmoniser, key_evidence
from mst_core.features.hearing.networks import SHIPPED, load_harmoniser
from mst_core.leadsheet import NO_CHORD, Arrangement, Beat, Note, Track
from mst_core.midi.write import write_midi

# Each note is a letter, small if sharp, and its length in beats.
TWINKLE = "C1 C1 G1 G1 A1 A1 G2 F1 F1 E1 E1 D1 D1 C2"
BIRTHDAY = (
    "G.75 G.25 A1 G1 C1 B2 G.75 G.25 A1 G1 D1 C2 G.75 G.25 G1 E1 C1 B1 A1 F.75 F.25 E1 C1 D1 C3"
)
GREENSLEEVES = (
    "A1 C2 D1 E1.5 F.5 E1 D2 B1 G1.5 A.5 B1 C2 A1 A1.5 g.5 A1 B2 g1 E2 "
    "A1 C2 D1 E1.5 F.5 E1 D2 B1 G1.5 A.5 B1 C1.5 B.5 A1 g1.5 f.5 g1 A3"
)


def written(text, bar=4, pickup=0, beat_s=0.6, shift=0):
    notes, at = [], 0.0
    for word in text.split():
        start, at = at, at + float(word[1:])
        pitch = 60 + shift + "CcDdEFfGgAaB".index(word[0])
        notes.append(Note(start * beat_s, at * beat_s - 0.04, pitch, 0.8))
    beats = [Beat(n * beat_s, (n - pickup) % bar + 1, f"{bar}/4") for n in range(int(at) + 1)]
    return LeadSheet(at * beat_s + 1, tuple(notes), beats=tuple(beats))


def chords_of(sheet, key=None):
    key, _, chords = harmonise(load_harmoniser(SHIPPED), sheet, key)
    return key, chords


def under(notes, chords):
    return [next(c.symbol for c in chords if c.end_s > note.start_s + 0.1) for note in notes]


def fit(notes, chords):
    fits = [
        note.pitch % 12 in parse_chord(symbol).pitch_classes
        for note, symbol in zip(notes, under(notes, chords), strict=True)
    ]
    return np.average(fits, weights=[note.end_s - note.start_s for note in notes])


def test_a_song_that_everyone_knows_gets_the_chords_that_everyone_plays():
    key, chords = chords_of(written(BIRTHDAY, 3, 1))
    assert key == "C major"
    assert [chord.symbol.rstrip("7") for chord in chords] == ["C", "G", "C", "F", "G", "C"]


def test_a_minor_tune_closes_through_its_major_dominant():
    key, chords = chords_of(written(GREENSLEEVES, 3, 1, 0.45))
    assert key == "A minor"
    assert [chord.symbol for chord in (chords[0], *chords[-2:])] == ["Am", "E", "Am"]


@pytest.mark.parametrize("shift", range(12))
def test_every_key_has_the_same_cadence(shift):
    key, chords = chords_of(written(TWINKLE, shift=shift))
    assert key == f"{PITCH_CLASSES[shift]} major"
    roots = [(parse_chord(chord.symbol).root - shift) % 12 for chord in chords]
    assert (roots[0], *roots[-2:]) == (0, 7, 0)


@pytest.mark.parametrize(("bar", "pickup"), [(4, 1), (4, 2), (4, 3), (3, 0), (2, 1), (None, 0)])
def test_wrong_bars_or_none_still_give_the_key_and_fitting_chords(bar, pickup):
    sheet = written(f"{TWINKLE} {TWINKLE}", bar or 4, pickup)
    key, chords = chords_of(sheet if bar else replace(sheet, beats=()))
    assert (key, chords[-1].symbol) == ("C major", "C")
    assert (
        fit(sheet.melody, chords) > 0.6
    )  # bars that are a beat out cut every pair of notes in two


def test_notes_sung_a_semitone_off_do_not_move_the_chords_out_of_the_key():
    sheet = written(f"{TWINKLE} {TWINKLE}")
    off = {3: -1, 10: -1, 19: 1, 25: 1}
    sung = [n._replace(pitch=n.pitch + off.get(i, 0)) for i, n in enumerate(sheet.melody)]
    key, chords = chords_of(replace(sheet, melody=tuple(sung)))
    assert key == "C major"
    assert {chord.symbol for chord in chords} <= {"C", "Dm", "Em", "F", "G", "G7", "Am"}


def test_the_chords_follow_a_singer_who_sinks_unless_the_key_is_given():
    sheet = written(" ".join([TWINKLE] * 5))
    sung = [n._replace(pitch=n.pitch - (i >= 42)) for i, n in enumerate(sheet.melody)]
    key, chords = chords_of(sheet := replace(sheet, melody=tuple(sung)))
    assert (key, chords[-1].symbol) == ("C major", "B")
    assert fit(sung, chords) > 0.85
    assert chords_of(sheet, "E minor")[0] == "E minor"


@quick
@given(seed=st.integers(0, 10**6), count=st.integers(1, 40), bar=st.integers(0, 7))
def test_any_line_has_a_chord_under_every_note(seed, count, bar):
    rng = np.random.default_rng(seed)
    times_s = np.cumsum(
        rng.choice([0.03, 0.2, 0.5, 2, 9], 2 * count, p=[0.2, 0.4, 0.3, 0.06, 0.04])
    )
    notes = [Note(a, b, int(rng.integers(40, 90)), 0.7) for a, b in times_s.reshape(-1, 2).tolist()]
    beats_s = np.arange(*np.sort(rng.uniform(0, times_s[-1], 2)), rng.uniform(0.28, 1.5))
    beats = [Beat(at_s, n % bar + 1, f"{bar}/4") for n, at_s in enumerate(beats_s.tolist()) if bar]
    sheet = LeadSheet(times_s[-1] + rng.choice([0, 5]), tuple(notes), beats=tuple(beats))
    _, chords = chords_of(sheet)
    assert (chords[0].start_s, chords[-1].end_s) == (0, sheet.duration_s)
    assert all(a.start_s < a.end_s == b.start_s for a, b in pairwise(chords))
    for rest in (chord for chord in chords if chord.symbol == NO_CHORD):
        assert all(n.end_s <= rest.start_s or n.start_s >= rest.end_s for n in notes)


def test_the_evidence_for_a_key_is_the_sum_over_every_path():
    generator, states = torch.Generator().manual_seed(0), 2 * len(TRIADS)
    model = Harmoniser().requires_grad_(False)
    model.changes.normal_(std=0.3, generator=generator)
    gains, moves = torch.randn(1, 1, 2, 3, states, generator=generator), model.moves()
    a, b, c = torch.tensor(list(product(range(states), repeat=3))).T
    own = gains[0, 0, 1]
    paths = own[0, a] + moves[1, b, a] + own[1, b] + moves[1, c, b] + own[2, c]
    assert torch.isclose(key_evidence(gains, moves)[0, 0, 1].sum(), paths.logsumexp(0))


def test_overtones_echoes_and_stray_hits_go_and_a_missed_note_joins_the_tune():
    whole = written(TWINKLE)
    tune, missed = whole.melody[:8] + whole.melody[9:], whole.melody[8]._replace(pitch=62)
    ghosts = [n._replace(pitch=n.pitch + step) for n in tune for step in (12, 19)]
    ghosts += [n._replace(start_s=n.end_s, end_s=n.end_s + 0.4) for n in tune]
    heard = replace(whole, melody=tune, accompaniment=(*ghosts, missed), drums=tune[:2])
    assert without_ghosts(heard, may_add=False) == replace(whole, melody=tune)
    assert without_ghosts(heard, may_add=True).melody == tuple(sorted((*tune, missed)))
    assert without_ghosts(replace(heard, drums=tune), may_add=False).drums == tune


@pytest.mark.parametrize(
    "backing",
    [
        [Note(2.4 * bar, 2.4 * bar + 0.2, 43, 0.6) for bar in range(4)],  # a short note in each bar
        [Note(0, 9, 48, 0.4)],  # a drone an octave under the first note
        [note._replace(pitch=note.pitch + 4) for note in written(TWINKLE).melody],  # a descant
    ],
)
def test_even_a_thin_accompaniment_is_kept(backing):
    sheet = replace(written(TWINKLE), accompaniment=tuple(backing))
    assert without_ghosts(sheet, may_add=True) == sheet


def test_a_recorded_line_is_bare_and_its_chords_are_marked_as_a_guess():
    pitches = [note.pitch + 7 for note in written(TWINKLE).melody]
    sheet = hear(songs.line(pitches * 2, 110).audio)
    assert sheet.is_bare
    assert (sheet.key, sheet.chords[-1].symbol) == ("G major", "G")
    assert "chords" in sheet.doubtful


def test_a_midi_file_of_one_line_gets_chords(tmp_path):
    tune = written(BIRTHDAY, 3, 1, shift=5)
    write_midi(Arrangement(tune, (Track("melody", "piano", 0, tune.melody),)), tmp_path / "a.mid")
    audio, given = read_song(tmp_path / "a.mid")
    sheet = hear(audio, Corrections(lead_sheet=given))
    assert sheet.is_bare
    assert {chord.symbol.rstrip("7") for chord in sheet.chords} == {"F", "Bb", "C"}
