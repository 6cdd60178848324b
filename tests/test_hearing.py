"""The lead sheet of songs whose answers are known, the user's corrections, and the band on it."""

import json
from dataclasses import replace
from functools import cache
from itertools import pairwise, product

import known_songs as songs
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from known_songs import RATE, share_near
from support import C_MAJOR_SCALE, SHARED, needs_shared, quick

from mst_core import (
    Audio,
    Corrections,
    LeadSheet,
    MSTError,
    describe_audio,
    hear,
    read_audio,
    read_lead_sheet,
    restyle,
    write_audio,
)
from mst_core.chords import parse_chord
from mst_core.features import hearing
from mst_core.features.hearing.beats import Pulse, count_bars, track_beats
from mst_core.features.hearing.paths import best_path, best_runs
from mst_core.features.hearing.tracker import PLACES, TEMPOS_BPM
from mst_core.leadsheet import CURVE_STEP_S, Beat, Chord, Note

LOW_TUNE = (43, 43, 50, 50, 52, 52, 50, 48, 48, 47, 47, 45, 45, 43)
KICKS, SNARES = (35, 36), (37, 38, 39, 40)
SONGS = {
    "piano": songs.ode,
    "band": lambda: songs.ode(drum_bars=range(8), is_sung=True),
    "waltz": songs.waltz,
    "offbeats": songs.offbeat_chords,
    "shuffle": songs.shuffle,
    "drums": songs.drums_alone,
    "faster": lambda: songs.ode(
        np.r_[songs.steady(90, 32), songs.steady(140, 32, 0.25 + 64 / 3)[1:]], repeats=2
    ),
    "rubato": lambda: songs.ode(np.cumsum(0.62 + 0.11 * np.sin(np.arange(33) * np.pi / 8))),
}


@cache
def known(name):
    song = SONGS[name]()
    return song, hear(song.audio)


def pitches(notes):
    return [note.pitch for note in notes]


def symbols_at(sheet, times_s):
    return [next(c.symbol for c in sheet.chords if c.end_s > time_s + 0.2) for time_s in times_s]


def played(result, part, keys=range(128)):
    tracks = [t for t in result.arrangement.tracks if t.part == part and not t.is_double]
    return sorted(note for track in tracks for note in track.notes if note.pitch in keys)


@pytest.mark.parametrize("name", SONGS)
def test_beats_and_bars_are_the_players(name):
    song, sheet = known(name)
    for true_s, heard_s in ((song.beats_s, sheet.beats_s), (song.downbeats_s, sheet.downbeats_s)):
        inside_s = [time_s for time_s in heard_s if time_s < song.beats_s[-1] + 0.1]
        assert share_near(true_s, inside_s) > 0.85
        assert share_near(inside_s, true_s) > 0.85
    assert sheet.time_signature == ("3/4" if name == "waltz" else "4/4")
    assert sheet.swing == (pytest.approx(2 / 3, abs=0.03) if name == "shuffle" else 0.5)


@pytest.mark.parametrize(
    "name", ["band", "waltz", "offbeats", "shuffle", "drums", "faster", "rubato"]
)
def test_rock_has_its_kick_on_one_and_its_snare_on_the_backbeats(name):
    song, _ = known(name)
    result = restyle(song.audio, "rock")
    kicks_s, snares_s = (
        [n.start_s for n in played(result, "drums", keys)] for keys in (KICKS, SNARES)
    )
    backbeats_s = song.beats_s[2::3] if name == "waltz" else song.beats_s[1::2]
    assert share_near(song.downbeats_s, kicks_s) > 0.85
    assert share_near(backbeats_s, snares_s) > 0.85
    assert share_near(song.downbeats_s, snares_s) < 0.15
    assert share_near(snares_s, song.beats_s) > 0.85
    assert share_near(kicks_s, song.beats_s) > 0.6


@pytest.mark.parametrize("name", ["piano", "band"])
def test_the_tune_key_chords_and_bass_of_a_song(name):
    song, sheet = known(name)
    assert pitches(sheet.melody) == [pitch for _, pitch in song.melody]
    assert [n.start_s for n in sheet.melody] == pytest.approx([s for s, _ in song.melody], abs=0.04)
    assert sheet.key == "C major"
    assert [parse_chord(s).root for s in symbols_at(sheet, song.downbeats_s)] == [
        0,
        7,
        0,
        7,
        0,
        7,
        0,
        0,
    ]
    roots = [songs.TRIADS[symbol][0] - 12 for symbol in songs.ODE_CHORDS]
    held = [
        n.pitch
        for time_s in song.downbeats_s + 0.4
        for n in sheet.bass
        if n.start_s < time_s < n.end_s
    ]
    assert held == roots
    assert not sheet.doubtful


def test_a_piano_tune_as_a_jazz_trio_is_one_line_in_one_octave():
    song, _ = known("piano")
    melody = played(restyle(song.audio, "jazz trio"), "melody")
    assert (
        len({note.pitch - pitch for note, (_, pitch) in zip(melody, song.melody, strict=True)}) == 1
    )
    assert all(a.end_s <= b.start_s + 1e-3 for a, b in pairwise(melody))


def test_vibrato_is_one_note_with_its_pitch_curve():
    sheet = hear(songs.line([69], bpm=15, decay=0, vibrato=1).audio)
    (note,) = sheet.melody
    assert (note.pitch, sheet.accompaniment, sheet.beats) == (69, (), ())
    true = np.sin(35 * (note.start_s - 0.25 + CURVE_STEP_S * np.arange(len(note.curve))))
    assert abs(true - note.curve)[3:-3].max() < 0.3


def test_a_flat_piano_in_a_hall_has_no_ghost_notes():
    sheet = hear(songs.line(C_MAJOR_SCALE * 2, 120, tuning=-0.35, reverb_s=2.5).audio)
    assert pitches(sheet.melody) == [*C_MAJOR_SCALE] * 2
    assert not sheet.accompaniment + sheet.bass
    assert sheet.tuning == pytest.approx(-0.35, abs=0.05)
    assert not any(note.curve for note in sheet.melody)


def test_a_low_hum_is_all_melody_and_is_all_played():
    song = songs.line(LOW_TUNE, decay=0, vibrato=0.2, rolloff=2)
    assert pitches(hear(song.audio).melody) == [*LOW_TUNE]
    melody = played(restyle(song.audio, "solo piano"), "melody")
    assert list(np.diff(pitches(melody))) == list(np.diff(LOW_TUNE))


def test_notes_from_a_basss_lowest_to_a_pianos_highest_are_in_their_own_octave():
    for first in range(28, 108, 20):
        tune = list(range(first, first + 21))
        assert pitches(hear(songs.line(tune).audio).melody) == tune


def test_drums_alone_have_a_tempo_and_no_key():
    song, sheet = known("drums")
    assert (sheet.has_notes, sheet.key, sheet.chords) == (False, None, ())
    read = describe_audio(song.audio)
    assert (read.instruments, read.key) == (("drums",), None)
    assert read.tempo_bpm == sheet.tempo_bpm == pytest.approx(95, abs=0.5)


@pytest.mark.parametrize("wave", [songs.hiss(8), songs.applause(8), torch.zeros(1, 8 * RATE)])
def test_noise_applause_and_silence_are_not_notes(wave):
    sheet = hear(Audio(0.1 * wave, RATE))
    assert (sheet.has_notes, sheet.drums, sheet.beats, sheet.key) == (False, (), (), None)
    assert {"melody", "tempo_bpm", "key"} <= set(sheet.doubtful)
    if wave.any():
        with pytest.raises(MSTError, match="No notes or drums were heard"):
            restyle(Audio(0.1 * wave, RATE), "rock")


def test_hiss_between_two_songs_stays_a_quiet_gap():
    first, second = (known(name)[0].audio.waveform for name in ("band", "waltz"))
    audio = Audio(torch.cat([first, 0.01 * songs.hiss(12), second], dim=1), RATE)
    result, start_s = restyle(audio, "rock"), first.shape[1] / RATE
    notes = [note for track in result.arrangement.tracks for note in track.notes]
    assert not [note for note in notes if start_s + 0.5 < note.start_s < start_s + 11.8]
    assert result.audio.waveform[0, round((start_s + 2) * RATE) :][: 9 * RATE].std() < 0.01
    assert {beat.metre for beat in hear(audio).beats if beat.time_s > start_s} == {"3/4"}


def test_sections_follow_the_drums_and_repeat_their_letters():
    song = songs.ode(drum_bars=(4, 5, 6, 7, 12, 13, 14, 15), is_sung=True, repeats=2)
    sections = hear(song.audio).sections
    assert [(s.label, s.has_drums) for s in sections] == [("A", False), ("B", True)] * 2
    assert [s.start_s for s in sections[1:]] == pytest.approx(song.downbeats_s[4::4], abs=0.07)


def test_two_tempos_make_the_tempo_doubtful():
    assert "tempo_bpm" in known("faster")[1].doubtful
    assert "tempo_bpm" not in known("band")[1].doubtful


@needs_shared
@pytest.mark.parametrize(
    ("name", "bpm", "notes"),
    [
        ("offbeat_80", 80, None),
        ("shuffle_blues", 120, None),
        ("intro_and_stop", 120, None),
        ("drums_only", 95, 0),
        ("vibrato", None, 1),
        ("hall_piano", 120, 16),
        ("low_hum", 96, 21),
        ("ode_on_piano", 110, 30),
    ],
)
def test_the_recordings_that_were_misheard(name, bpm, notes):
    sheet = hear(read_audio(SHARED / "faults" / f"{name}.ogg"))
    assert sheet.tempo_bpm == (bpm and pytest.approx(bpm, abs=1))
    assert notes in (None, len(sheet.melody))


@needs_shared
@pytest.mark.parametrize("name", ["rubato", "tempo_change"])
def test_the_beat_stays_with_a_player_whose_tempo_moves(name):
    sheet = hear(read_audio(SHARED / "faults" / f"{name}.ogg"))
    assert share_near([note.start_s for note in sheet.melody], sheet.beats_s) > 0.9


def test_a_given_tempo_guides_the_beats_and_stretches_nothing():
    song, heard = known("band")
    sheet = hear(song.audio, Corrections(bpm=56))
    assert sheet.tempo_bpm == pytest.approx(55, abs=0.3)
    assert share_near(sheet.beats_s[:-1], song.beats_s) == 1
    assert sheet.melody == heard.melody


@pytest.mark.parametrize("beat", [1, 6, 10.5])
def test_a_given_downbeat_and_metre_set_every_bar(beat):
    song, _ = known("band")
    downbeat_s = 0.25 + beat * 60 / 110
    sheet = hear(song.audio, Corrections(time_signature="3/4", downbeat=downbeat_s))
    bars = (np.array(sheet.downbeats_s) - downbeat_s) / (3 * 60 / 110)
    assert bars == pytest.approx(np.arange(len(bars)) + round(bars[0]), abs=0.03)
    assert {beat.metre for beat in sheet.beats} == {"3/4"}
    assert "time_signature" not in sheet.doubtful


def test_a_waltz_given_as_six_eight_keeps_its_eighths():
    song, _ = known("waltz")
    sheet = hear(song.audio, Corrections(time_signature="6/8"))
    assert sheet.time_signature == "6/8"
    assert sheet.tempo_bpm in (pytest.approx(44, abs=2), pytest.approx(88, abs=4))


def test_a_downbeat_past_the_end_is_named():
    with pytest.raises(MSTError, match=r"downbeat is 99 s, but the audio lasts only 18\.3"):
        hear(known("band")[0].audio, Corrections(downbeat=99))


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_progression_repeats_from_its_downbeat_and_the_band_plays_it(is_bare):
    song = songs.line([76, 74, 72, 74] * 8, 110) if is_bare else known("piano")[0]
    corrections = Corrections(
        bpm=110, time_signature="4/4", downbeat=song.downbeats_s[2], progression="Eb | Ab Db"
    )
    sheet = hear(song.audio, corrections)
    assert symbols_at(sheet, song.beats_s[8::2]) == ["Eb", "Eb", "Ab", "Db"] * 3
    assert "Eb" not in symbols_at(sheet, song.beats_s[:8])
    assert (sheet.melody, sheet.is_bare) == (hear(song.audio).melody, is_bare)
    result = restyle(song.audio, "solo piano", corrections=corrections)
    backing = [
        n
        for n in played(result, "chords") + played(result, "bass")
        if n.start_s > song.downbeats_s[2]
    ]
    fits = [
        n.pitch % 12 in parse_chord(*symbols_at(sheet, [n.start_s - 0.1])).pitch_classes
        for n in backing
    ]
    assert len(fits) > 12
    assert np.mean(fits) > 0.9


def test_an_edited_lead_sheet_stands_in_for_what_it_holds():
    song, heard = known("piano")
    melody = (heard.melody[0]._replace(pitch=84), *heard.melody[1:])
    chords = (Chord(0, heard.chords[0].end_s, "Fm"), *heard.chords[1:])
    sheet = hear(song.audio, Corrections(lead_sheet=LeadSheet(18, melody, chords=chords)))
    assert (sheet.melody, sheet.chords, sheet.beats) == (melody, chords, heard.beats)
    early, late = (
        [n for n in sheet.accompaniment if (n.start_s < 2.3) == is_early]
        for is_early in (True, False)
    )
    assert {note.pitch % 12 for note in early} <= {5, 8, 0}
    assert late == [note for note in heard.accompaniment if note.start_s >= 2.3]


def test_describe_gives_the_sheet_as_json_and_as_midi_that_changes_nothing(mst, tmp_path):
    song, _ = known("waltz")
    write_audio(song.audio, tmp_path / "waltz.wav")
    status, out, _ = mst("describe", "waltz.wav", "--json", "--midi", "waltz.mid")
    audio, read = read_audio(tmp_path / "waltz.wav"), json.loads(out)
    sheet = hear(audio)
    assert (status, read["time_signature"], read["downbeats_s"]) == (0, "3/4", sheet.downbeats_s)
    assert read["chords"] == [chord._asdict() for chord in sheet.chords]
    assert read["sections"][0].keys() >= {"start_s", "end_s", "label", "level_db", "has_drums"}
    again = hear(audio, Corrections(lead_sheet=read_lead_sheet(tmp_path / "waltz.mid")))
    for part in ("melody", "bass", "accompaniment"):
        assert sorted(pitches(getattr(again, part))) == sorted(pitches(getattr(sheet, part)))
    assert share_near(sheet.downbeats_s, again.downbeats_s, 0.002) == 1
    corrected = json.loads(mst("describe", "waltz.wav", "--json", "--time-signature", "4/4")[1])
    assert corrected["time_signature"] == "4/4"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--midi", "song.wav"), "also an input"),
        (("--midi", "song.txt"), "must end in .mid"),
        (("--midi", "out.mid", "--progression", "C | Xm"), "Xm"),
        (("--midi", "out.mid"), "No notes or drums were heard in song.wav"),
    ],
)
def test_describe_writes_nothing_when_it_refuses(mst, tmp_path, flags, message):
    write_audio(Audio(0.1 * songs.hiss(2), RATE), tmp_path / "song.wav")
    status, _, error = mst("describe", "song.wav", *flags)
    assert (status, message in error) == (1, True)
    assert [path.name for path in tmp_path.iterdir()] == ["song.wav"]


def test_corrections_and_a_second_hearing_run_no_network(monkeypatch):
    audio = known("waltz")[0].audio
    first = hear(audio)
    monkeypatch.setattr(hearing, "gather_evidence", None)
    assert hear(Audio(audio.waveform.clone(), RATE)) == first
    assert hear(audio, Corrections(bpm=66)).tempo_bpm < 70


def test_the_tracker_hears_every_key_alike():
    torch.manual_seed(0)
    tracker = hearing.load_networks(hearing.weights_folder()).tracker
    rhythm, harmony = torch.rand(1, 70, 200), torch.rand(1, 8, 12, 200)
    plain, raised = tracker(rhythm, harmony), tracker(rhythm, harmony.roll(5, dims=2))
    torch.testing.assert_close(plain.beats, raised.beats, atol=1e-3, rtol=0)
    for one, other in (
        (plain.chords[0, :-1], raised.chords[0, :-1]),
        (plain.keys[0], raised.keys[0]),
    ):
        torch.testing.assert_close(
            one.unflatten(0, (-1, 12)).roll(5, dims=1).flatten(0, 1), other, atol=1e-3, rtol=0
        )


@quick
@given(seed=st.integers(0, 10**6))
def test_the_best_paths_are_those_that_a_full_search_finds(seed):
    gains, entries, moves = np.random.default_rng(seed).normal(size=(3, 5, 3))
    entries, moves = -abs(entries), moves[:3]

    def best(step):
        return max(
            product(range(3), repeat=5), key=lambda path: gains[range(5), path].sum() + step(path)
        )

    assert tuple(best_path(gains, moves)) == best(
        lambda p: sum(moves[b, a] for a, b in pairwise(p))
    )
    changes = best(
        lambda p: sum(entries[t, b] for t, (a, b) in enumerate(pairwise((0, *p))) if a != b)
    )
    assert tuple(best_runs(gains, entries)[0]) == changes


def pulse_of(beats, downbeats=()):
    odds = np.full((2, beats[-1] + 10), -4.0, np.float32)
    odds[0, beats], odds[1, list(downbeats)] = 3, 3
    steps = odds.shape[1] // 4 + 1
    return Pulse(*odds, np.zeros((steps, len(PLACES))), np.zeros((steps, len(TEMPOS_BPM))))


@quick
@given(tempos=st.lists(st.floats(60, 180), min_size=1, max_size=4))
def test_the_beat_follows_a_medley_and_steps_over_a_missing_one(tempos):
    beats = (5 + np.cumsum(np.repeat(3000 / np.array(tempos), 30))).round().astype(int)
    pulse = pulse_of(np.delete(beats, 12))
    assert track_beats(pulse, beats[0] - 4, len(pulse.beats)) == pytest.approx(beats, abs=4)


def test_bars_are_found_again_after_one_of_odd_length():
    beats = np.arange(10, 2000, 25)
    downbeats = [*beats[:41:4], *beats[42::4]]
    counted = count_bars(pulse_of(beats, downbeats), beats.astype(float))
    assert [round(50 * beat.time_s) for beat in counted if beat.number == 1] == downbeats


@quick
@given(start_s=st.floats(-3, 7), length_s=st.floats(0.1, 12))
def test_an_excerpt_keeps_its_place_and_wraps_round_a_loop(start_s, length_s):
    melody = tuple(Note(second, second + 1, 60 + second, 1, (0.5,) * 50) for second in range(4))
    beats = tuple(Beat(second + 0.5, second + 1, "4/4") for second in range(4))
    cut = LeadSheet(4, melody, beats=beats).excerpt(start_s, start_s + length_s)
    assert sum(note.end_s - note.start_s for note in cut.melody) == pytest.approx(
        length_s, abs=1e-4
    )
    for note in cut.melody:
        assert note.pitch - 60 == int((start_s + (note.start_s + note.end_s) / 2) % 4)
    assert all(
        (start_s + beat.time_s + 0.5) % 4 == pytest.approx(beat.number % 4, abs=1e-6)
        or beat.number == 4
        for beat in cut.beats
    )
    assert replace(cut, beats=beats).tempo_bpm == 60
