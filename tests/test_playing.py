"""From a chart to notes: the tune, each instrument's limits, and the leading of voices."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from charts import arranged, encoded, in_beats, part, sheet_of
from hypothesis import given, settings
from hypothesis import strategies as st
from support import quick

from mst_core import Style
from mst_core.backbones.starter.hands import playable
from mst_core.backbones.starter.latent import trait_vector, unpack
from mst_core.backbones.starter.palette import (
    FRETTED,
    INSTRUMENTS,
    ONE_NOTE,
    TRAITS,
    midi_program,
    nearest_instrument,
)
from mst_core.backbones.starter.performance import Performance
from mst_core.features.genres import GENRES
from mst_core.leadsheet import LeadSheet, Note, Track

SONG = sheet_of()


def as_played(sheet, *choices):
    """The source's own notes under some traits. Several choices of them share the band equally."""
    source = encoded(sheet)
    chart = unpack(source.latent)
    chart.traits[:] = torch.stack([trait_vector(own) for own in choices or [{}]]).mean(0)[:, None]
    return source.song, chart


def played_tune(tune, *choices):
    sheet = LeadSheet(tune[-1].end_s + 0.3, tuple(tune))
    return part(Performance(*as_played(sheet, *choices)).tracks(), "melody")


def moved(notes, semitones):
    return tuple(note._replace(pitch=note.pitch + semitones) for note in notes)


def keys_held(notes):
    """At the start of each note, the pitches that are held."""
    return [sorted(n.pitch for n in notes if n.start_s <= at.start_s < n.end_s) for at in notes]


@st.composite
def tunes(draw):
    pitch, time_s, notes = draw(st.integers(28, 108)), draw(st.floats(0, 0.3)), []
    for _ in range(draw(st.integers(1, 12))):
        pitch = min(108, max(28, pitch + draw(st.integers(-14, 14))))
        notes.append(Note(time_s, time_s + draw(st.floats(0.025, 0.6)), pitch, 0.7))
        time_s = notes[-1].end_s + draw(st.sampled_from([0, 0, 0.013, 0.4]))
    return notes


styles = st.fixed_dictionaries(
    {t: st.sampled_from(TRAITS[t]) for t in ("lead", "double", "lead_manner", "register")}
)


@settings(quick, max_examples=40)
@given(tunes(), st.lists(styles, min_size=1, max_size=3))
def test_any_tune_in_any_mixture_of_styles_is_one_line_moved_as_a_whole(tune, traits):
    played = played_tune(tune, *traits)
    assert [note.start_s for note in played] == [note.start_s for note in tune]
    (shift,) = {ours.pitch - note.pitch for ours, note in zip(played, tune, strict=True)}
    assert shift % 12 == 0
    assert all(note.start_s < note.end_s <= after.start_s for note, after in pairwise(played))


@pytest.mark.parametrize(
    ("semitones", "lead", "register", "shift"),
    [
        (0, "piano", "as played", 0),
        (0, "piano", "high", 12),
        (0, "piano", "low", -12),
        (-12, "piano", "low", 0),
        (-44, "piano", "as played", 0),  # down to MIDI 28
        (29, "glockenspiel", "as played", 0),  # up to 108, a semitone past its range
        (-36, "flute", "as played", 24),
        (0, "tuba", "as played", -24),
    ],
)
def test_the_register_and_the_instrument_choose_the_octave(semitones, lead, register, shift):
    tune = moved(SONG.melody, semitones)
    played = played_tune(tune, {"lead": lead, "register": register})
    assert [note.pitch for note in played] == [note.pitch + shift for note in tune]


@pytest.mark.parametrize("style", ["rock", "reggae", "a jazz trio", "solo piano"])
def test_a_low_tune_is_lifted_over_its_chords(style):
    tracks = arranged(replace(SONG, melody=moved(SONG.melody, -24)), style)
    tune, chords = ([note.pitch for note in part(tracks, name)] for name in ("melody", "chords"))
    assert np.median(tune) > np.percentile(chords, 90)


def test_legato_closes_short_rests_and_detached_opens_them():
    tune = [Note(0, 0.4, 60, 1), Note(0.5, 1.5, 62, 1), Note(3, 3.08, 64, 1)]

    def ends_s(manner):
        return [note.end_s for note in played_tune(tune, {"lead_manner": manner})]

    assert ends_s("as played") == [0.4, 1.5, 3.08]
    assert ends_s("legato")[:2] == pytest.approx([0.5, 1.74])
    assert ends_s("detached") == pytest.approx([0.32, 1.3, 3.08])


def test_the_latent_decides_which_notes_play_whatever_the_lead_sheet_says():
    song, chart = as_played(SONG)
    chart.tune[:, 5:8] = 0
    chart.tune[6, 5] = 1
    written = [note.pitch for note in SONG.melody]
    played = part(Performance(song, chart).tracks(), "melody")
    assert [note.pitch for note in played] == [*written[:5], 66, *written[8:]]


def test_a_layered_note_belongs_to_the_louder_instrument_even_as_they_change_places():
    song, chart = as_played(SONG)
    ends = (trait_vector({"lead": name, "chords": name})[:, None] for name in ("harp", "strings"))
    chart.traits[:] = torch.lerp(*ends, torch.linspace(0, 1, chart.traits.shape[1]))
    tracks = Performance(song, chart).tracks()
    for name, written in (("melody", SONG.melody), ("chords", SONG.accompaniment)):
        own = {(note.start_s, note.pitch): note.level for note in part(tracks, name)}
        assert len(own) == len(part(tracks, name)) == len(written)
        doubles = part(tracks, name, is_double=True)
        assert len(doubles) > len(written) / 2
        assert all(note.level <= own[note.start_s, note.pitch] for note in doubles)
    assert {t.program for t in tracks if not t.is_double and t.part != "bass"} == {46, 48}


@pytest.mark.parametrize(("lead", "bends"), [("clarinet", True), ("electric piano", False)])
def test_a_pitch_curve_goes_to_an_instrument_that_can_bend(lead, bends):
    tune = [Note(0.1, 0.18, 69, 1.0, (-2.0, -1.0, 0.0, 0.5))]
    assert played_tune(tune, {"lead": lead})[0].curve == (tune[0].curve if bends else ())


def test_a_drone_is_struck_again_only_every_half_minute():
    played = played_tune([Note(0, 29, 60, 1), Note(30, 100, 62, 1)])
    assert [note.start_s for note in played] == pytest.approx([0, 30, 53.333, 76.667], abs=0.01)


@settings(quick, max_examples=40)
@given(
    st.sampled_from(GENRES),
    st.sampled_from(sorted(INSTRUMENTS)),
    st.sampled_from(sorted(INSTRUMENTS)),
    st.sampled_from(["2/4", "3/4", "4/4", "6/8"]),
)
def test_any_instrument_backs_any_genre_in_its_range_and_its_number_of_notes(
    genre, chords, bass, metre
):
    sheet = sheet_of(4, metre=metre)
    tracks = arranged(sheet, Style(genre, band=f"chords={chords}, bass={bass}"))
    assert {"melody", "chords", "bass"} <= {track.part for track in tracks}
    for track in (track for track in tracks if track.part in ("chords", "bass")):
        _, low, high, _ = INSTRUMENTS[track.instrument]
        assert all(low <= note.pitch <= high for note in track.notes)
        assert all(0 <= note.start_s < note.end_s <= sheet.duration_s for note in track.notes)
        most = 1 if track.instrument in ONE_NOTE else 6 if track.instrument in FRETTED else 10
        assert all(len(set(keys)) == len(keys) <= most for keys in keys_held(track.notes))


@quick
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 8), st.integers(30, 95)), max_size=40))
def test_two_hands_hold_what_is_left_of_any_piano_part_and_the_tune_is_whole(rows):
    chords = tuple(Note(at / 4, (at + length) / 4, pitch, 0.6) for at, length, pitch in rows)
    written = [Track("melody", "piano", 0, SONG.melody[:8]), Track("chords", "piano", 0, chords)]
    tracks = playable(written, 10)
    assert tracks[0] == written[0]
    for keys in keys_held([note for track in tracks for note in track.notes]):
        splits = [(keys[:cut], keys[cut:]) for cut in range(len(keys) + 1)]
        assert any(all(len(h) <= 5 and np.ptp(h or [0]) <= 16 for h in two) for two in splits)


@pytest.mark.parametrize("style", ["pop", "ambient", "R&B", "a hymn for choir"])
def test_voices_move_by_small_steps(style):
    chords = in_beats(SONG, part(arranged(SONG, style), "chords"))
    bars = [
        np.unique(chords[(chords[:, 0] < at) & (chords[:, 0] + chords[:, 1] > at - 3), 2])
        for at in range(3, 32, 4)
    ]
    moves = [abs(new[:, None] - old).min(axis=1).mean() for old, new in pairwise(bars)]
    assert np.mean(moves) < 2.2


@pytest.mark.parametrize(
    "style", ["rock", "reggae", "solo piano", "strings", "a music box", "techno"]
)
def test_no_note_lies_outside_the_key(style):
    tracks = arranged(SONG, style)
    pitches = {note.pitch % 12 for t in tracks if t.part != "drums" for note in t.notes}
    assert pitches <= {0, 2, 4, 5, 7, 9, 11}


def test_general_midi_maps_to_our_instruments_and_back():
    assert all(
        midi_program(nearest_instrument(midi_program(n))) == midi_program(n) for n in INSTRUMENTS
    )
    assert [nearest_instrument(number) for number in (1, 41, 65)] == [
        "piano",
        "violin",
        "saxophone",
    ]
