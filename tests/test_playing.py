"""What the starter plays for notes that are known: one line, its curves, and exactly its tracks."""

import math
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
import scipy.signal
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from known_tunes import block_chords, ode, roots
from support import quick

from mst_core.backbones.starter.backbone import SHIPPED, load_part
from mst_core.backbones.starter.decoder import play_tracks
from mst_core.backbones.starter.encoder import as_played
from mst_core.backbones.starter.latent import Sheet, trait_vector
from mst_core.backbones.starter.orchestra import Orchestra
from mst_core.backbones.starter.palette import (
    DRUMS,
    INSTRUMENTS,
    TRAITS,
    midi_program,
    nearest_drum,
    nearest_instrument,
)
from mst_core.backbones.starter.performance import Performance
from mst_core.leadsheet import Note, Track

RATE = 44_100
DRY = torch.tensor([0.0, 0.1, 0.0])[:, None]


@cache
def orchestra():
    return Orchestra(load_part(SHIPPED, "voices"))


def rolls(melody, chords=(), bass=(), traits=({},)):
    """A latent's sheet for these notes. Several choices of traits share it equally."""
    frames = 10 + math.ceil(50 * max(note.end_s for note in (*melody, *chords, *bass)))
    notes = torch.zeros(3, 84, frames)
    for role, part in ((0, chords), (-1, bass), (1, melody)):
        for note in part:
            row, start = note.pitch - 24 - 12 * (note.pitch > 107), round(50 * note.start_s)
            span = slice(start, max(start + 1, round(50 * note.end_s)))
            notes[0, row, span], notes[1, row, start], notes[2, row, span] = note.level, 1, role
    weights = torch.stack([trait_vector(choice) for choice in traits]).mean(dim=0)
    silent = torch.zeros(len(DRUMS), frames)
    return Sheet(notes, silent[:5], as_played(notes), silent, weights[:, None].repeat(1, frames))


def tracks_of(sheet, written=()):
    frames = sheet.notes.shape[-1]
    return Performance(orchestra(), sheet, torch.zeros(frames), written).tracks(
        sheet.played[-1], frames / 50
    )


def part(tracks, name, is_double=False):
    return sorted(n for t in tracks if (t.part, t.is_double) == (name, is_double) for n in t.notes)


def moved(notes, semitones):
    return [note._replace(pitch=note.pitch + semitones) for note in notes]


@st.composite
def tunes(draw):
    pitch, time_s, notes = draw(st.integers(28, 108)), draw(st.floats(0, 0.3)), []
    for _ in range(draw(st.integers(1, 12))):
        pitch = min(108, max(28, pitch + draw(st.integers(-14, 14))))
        notes.append(Note(time_s, time_s + draw(st.floats(0.025, 0.6)), pitch, 0.7))
        time_s = notes[-1].end_s + draw(st.sampled_from([0, 0, 0.013, 0.4]))
    return notes


styles = st.fixed_dictionaries(
    {
        trait: st.sampled_from(TRAITS[trait])
        for trait in ("lead", "double", "lead_manner", "register")
    }
)


@settings(quick, max_examples=60)
@given(tunes(), st.lists(styles, min_size=1, max_size=3))
def test_any_tune_in_any_mixture_of_styles_is_one_line_moved_as_a_whole(tune, traits):
    sheet = rolls(tune, traits=traits)
    sheet.played[[0, 3]] = sheet.played[[0, 3]].roll(12, dims=1) / 2  # a band that is undecided
    played = part(tracks_of(sheet, tune), "melody")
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
        (0, "piano", "middle", 0),
        (-12, "piano", "middle", 12),  # or it would lie inside the chords
        (-36, "piano", "low", 0),  # already under C3
        (-44, "piano", "as played", 0),  # down to MIDI 28
        (29, "glockenspiel", "as played", 0),  # up to 108, a semitone past its range
        (-36, "flute", "as played", 24),
        (0, "tuba", "as played", -24),
    ],
)
def test_the_register_and_the_instrument_choose_the_octave(semitones, lead, register, shift):
    tune = moved(ode(), semitones)
    tracks = tracks_of(rolls(tune, traits=[{"lead": lead, "register": register}]), tune)
    assert [n.pitch for n in part(tracks, "melody")] == [n.pitch + shift for n in tune]


def test_legato_closes_short_rests_and_detached_opens_them():
    tune = [Note(0, 0.4, 60, 1), Note(0.5, 1.5, 62, 1), Note(3, 3.08, 64, 1)]

    def ends_s(manner):
        tracks = tracks_of(rolls(tune, traits=[{"lead_manner": manner}]), tune)
        return [note.end_s for note in part(tracks, "melody")]

    assert ends_s("as played") == [0.4, 1.5, 3.08]
    assert ends_s("legato")[:2] == pytest.approx([0.5, 1.74])
    assert ends_s("detached") == pytest.approx([0.32, 1.3, 3.08])


def test_the_latent_decides_which_notes_play_whatever_the_lead_sheet_says():
    tune = ode()
    damaged = [*tune[:5], tune[5]._replace(pitch=78), *tune[8:]]
    played = part(tracks_of(rolls(damaged), tune), "melody")
    assert [note.pitch for note in played] == [note.pitch for note in damaged]


def test_a_layered_note_belongs_to_the_louder_instrument_even_as_they_change_places():
    sheet = rolls(ode(), block_chords())
    ends = (trait_vector({"lead": name, "chords": name})[:, None] for name in ("harp", "strings"))
    sheet.traits[:] = torch.lerp(*ends, torch.linspace(0, 1, sheet.traits.shape[1]))
    tracks = tracks_of(sheet, ode())
    for name, written in (("melody", ode()), ("chords", block_chords())):
        own = {(note.start_s, note.pitch): note.level for note in part(tracks, name)}
        assert len(own) == len(part(tracks, name)) == len(written)
        doubles = part(tracks, name, is_double=True)
        assert len(doubles) > len(written) / 2
        assert all(note.level <= own[note.start_s, note.pitch] for note in doubles)
    assert {t.program for t in tracks if not t.is_double} == {46, 48}


def test_backing_notes_are_written_where_they_sound_and_no_key_is_held_twice():
    chords = [Note(0, 1, 36, 0.5), Note(0, 0.6, 48, 0.5), Note(0.5, 0.8, 60, 0.5)]
    (track,) = tracks_of(rolls([], chords, traits=[{"chords": "flute"}]))
    assert [note[:3] for note in track.notes] == [(0, 0.5, 60), (0.5, 1, 60)]


@pytest.mark.parametrize("balance", TRAITS["balance"])
def test_a_quiet_tune_is_brought_in_front_of_loud_chords(balance):
    tune = [note._replace(level=0.3) for note in ode()[:8]]
    traits = dict.fromkeys(("lead", "chords", "bass"), "strings") | {"balance": balance}
    tracks = tracks_of(rolls(tune, block_chords()[:6], roots()[:4], [traits]), tune)
    _, stems = play_tracks(orchestra(), tracks, 0.0, DRY.expand(-1, 200), stems=True)
    assert stems["melody"].norm() > 0.8 * stems["chords"].norm()


def pitch_of(wave, pitch):
    """Semitones from `pitch` at each sample, by the phase of the fundamental."""
    hertz = 440 * 2 ** ((pitch - 69) / 12)
    band = scipy.signal.butter(2, [0.75 * hertz, 1.35 * hertz], "band", fs=RATE, output="sos")
    phase = np.unwrap(np.angle(scipy.signal.hilbert(scipy.signal.sosfiltfilt(band, wave))))
    turns = np.convolve(np.gradient(phase), np.ones(441) / 441, "same") * RATE / (2 * np.pi)
    return 12 * np.log2(turns.clip(min=1) / hertz)


@pytest.mark.parametrize(("lead", "bends"), [("clarinet", True), ("electric piano", False)])
def test_a_slide_into_vibrato_is_played_by_an_instrument_that_can_bend(lead, bends):
    times_s = np.arange(50) * 0.02
    curve = np.minimum(0, 8 * times_s - 2) + 0.8 * np.sin(2 * np.pi * 5 * times_s) * (times_s > 0.4)
    tune = [Note(0.107, 1.107, 69, 1.0, tuple(curve.tolist()))]
    (track,) = tracks_of(rolls(tune, traits=[{"lead": lead}]), tune)
    assert track.notes[0].curve == (tune[0].curve if bends else ())
    mix, _ = play_tracks(orchestra(), [track], -0.3, DRY.expand(-1, 70))
    heard = pitch_of(mix[0].numpy(), 69)[((0.107 + times_s) * RATE).astype(int)]
    assert heard[3:] == pytest.approx((curve * bends - 0.3)[3:], abs=0.2)


@pytest.mark.parametrize(("lead", "pitch"), [("piano", 108), ("flute", 40), ("tuba", 76)])
def test_a_note_outside_an_instruments_range_sounds_in_its_own_octave(lead, pitch):
    track = Track("melody", lead, 0, (Note(0.0, 0.5, pitch, 1.0),))
    mix, _ = play_tracks(orchestra(), [track], 0.0, DRY.expand(-1, 50))
    spectrum = np.abs(np.fft.rfft(mix[0].numpy()))  # one bin a hertz

    def peak(pitch):
        hertz = 440 * 2 ** ((pitch - 69) / 12)
        return spectrum[int(0.97 * hertz) : int(1.03 * hertz) + 1].max()

    assert peak(pitch) > max(0.1 * spectrum.max(), 5 * peak(pitch - 12))


def test_a_drone_is_struck_again_only_every_half_minute():
    tune = [Note(0, 29, 60, 1), Note(30, 100, 62, 1)]
    played = part(tracks_of(rolls(tune), tune), "melody")
    assert [note.start_s for note in played] == pytest.approx([0, 30, 53.333, 76.667], abs=0.01)


def test_general_midi_maps_to_our_instruments_and_back():
    assert all(
        midi_program(nearest_instrument(midi_program(n))) == midi_program(n) for n in INSTRUMENTS
    )
    assert [nearest_instrument(program) for program in (1, 41, 65)] == [
        "piano",
        "violin",
        "saxophone",
    ]
    assert [nearest_drum(key) for key in DRUMS.values()] == list(DRUMS)
    assert [nearest_drum(key) for key in (35, 40, 49, 54)] == [
        "kick",
        "snare",
        "open hat",
        "shaker",
    ]
