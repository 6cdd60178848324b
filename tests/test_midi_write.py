"""The MIDI files that we write, as pretty_midi reads them."""

import io
from dataclasses import replace

import mido
import numpy as np
import pretty_midi
import pytest
from known_tunes import beats, full_sheet, ode

from mst_core import MSTError
from mst_core.leadsheet import Arrangement, Beat, LeadSheet, Note, Track
from mst_core.midi.container import is_midi, open_midi, read_mark
from mst_core.midi.read import read_lead_sheet
from mst_core.midi.write import midi_bytes, write_midi


def outside(music):
    return pretty_midi.PrettyMIDI(io.BytesIO(midi_bytes(music)))


def on_grid(grid):
    end_s = grid[-1].time_s + 0.4
    return LeadSheet(end_s, melody=(Note(0.1, 0.2, 60, 1.0),), beats=tuple(grid))


def assert_same_grid(sheet, tolerance_s=1e-3):
    """Between its first and last beat, the file has the sheet's beats and bar lines and no others."""
    midi, first_s, last_s = outside(sheet), sheet.beats_s[0], sheet.beats_s[-1]
    for found, wanted in (
        (midi.get_beats(), sheet.beats_s),
        (midi.get_downbeats(), sheet.downbeats_s),
    ):
        inside = found[(found > first_s - 0.01) & (found < last_s + 0.01)]
        if first_s < 0.02 and wanted[0] != first_s:
            inside = inside[1:]  # a file starts with a bar line, even for a pickup
        np.testing.assert_allclose(inside, wanted, atol=tolerance_s)
    return midi


def steady(start_s, count, beat_s=0.5):
    return start_s + beat_s * np.arange(count)


GRIDS = {
    "from zero": beats(steady(0, 16)),
    "a pickup at zero": beats(steady(0, 16), first=4),
    "just after zero": beats(steady(0.03, 16)),
    "half a beat in": beats(steady(0.26, 16), "3/4", first=3),
    "after a long silence": beats(steady(13.37, 16), first=2),
    "six-eight": beats(steady(0.9, 15, 0.7), "6/8", first=2),
    "seven-eight": beats(steady(1, 21, 0.25), "7/8"),
    "a bar of two": beats(steady(1, 10)) + beats(steady(6, 12)),
    "half a bar of six-eight": beats(steady(1, 5), "6/8") + beats(steady(3.5, 6), "6/8"),
    "four, then three": beats(steady(2, 8)) + beats(steady(6, 9, 0.4), "3/4"),
    "a fermata": beats([*steady(0, 8), *steady(5, 8)]),
    "very slow": beats(steady(0.5, 12, 2.0)),
}


@pytest.mark.parametrize("name", GRIDS)
def test_beats_and_bar_lines_are_the_recordings(name, tmp_path):
    sheet = on_grid(GRIDS[name])
    assert_same_grid(sheet)
    write_midi(sheet, tmp_path / "a.mid")
    back = read_lead_sheet(tmp_path / "a.mid")
    assert [beat[1:] for beat in back.beats] == [beat[1:] for beat in sheet.beats]
    np.testing.assert_allclose(back.beats_s, sheet.beats_s, atol=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_any_bars_at_any_tempo_are_kept_within_what_a_daw_can_play(seed):
    random = np.random.default_rng(seed)
    grid, beat_s = [], random.uniform(0.3, 1)
    time_s = random.choice([0, random.uniform(0.02, 0.6), random.uniform(0, 20)])
    for _ in range(12):
        metre = random.choice(["2/4", "3/4", "4/4", "4/4", "6/8"])
        for number in range(1, random.integers(1, 8) + 1):
            grid.append(Beat(time_s, number, str(metre)))
            time_s += beat_s * random.uniform(0.9, 1.1)
    tempos = assert_same_grid(on_grid(grid)).get_tempo_changes()[1]
    assert 20 <= tempos.min() <= tempos.max() <= 400


def test_a_steady_song_has_one_tempo_and_one_time_signature():
    midi = outside(on_grid(beats(steady(4 * 60 / 97, 64, 60 / 97))))
    assert midi.get_tempo_changes()[1] == pytest.approx([97], abs=0.001)
    assert [(sign.numerator, sign.denominator) for sign in midi.time_signature_changes] == [(4, 4)]


def test_a_first_beat_a_few_milliseconds_in_makes_no_bar_of_its_own():
    midi = assert_same_grid(on_grid(beats(steady(0.004, 16))), tolerance_s=0.0041)
    assert len(midi.time_signature_changes) == 1
    assert midi.get_tempo_changes()[1].max() < 121
    assert midi.instruments[0].notes[0].start == pytest.approx(0.1, abs=5e-4)


def test_a_gap_is_crossed_in_tempo_and_reads_back_as_a_gap(tmp_path):
    sheet = on_grid(beats(steady(0, 10)) + beats(steady(24.2, 9), first=4))
    midi = outside(sheet)
    for found, wanted in (
        (midi.get_beats(), sheet.beats_s),
        (midi.get_downbeats(), sheet.downbeats_s),
    ):
        np.testing.assert_allclose(found[(found < 4.6) | (found > 24.1)], wanted, atol=1e-3)
    assert np.abs(midi.get_tempo_changes()[1] / 120 - 1).max() < 0.12
    write_midi(sheet, tmp_path / "a.mid")
    np.testing.assert_allclose(
        read_lead_sheet(tmp_path / "a.mid").beats_s, sheet.beats_s, atol=1e-3
    )


@pytest.mark.parametrize("grid", [(), (Beat(0.7, 2, "3/4"),)])
def test_a_song_with_one_beat_or_none_keeps_its_notes_in_time(grid, tmp_path):
    sheet = LeadSheet(20, melody=tuple(ode()), beats=grid)
    starts_s = [note.start for note in outside(sheet).instruments[0].notes]
    np.testing.assert_allclose(starts_s, [note.start_s for note in ode()], atol=1e-3)
    write_midi(sheet, tmp_path / "a.mid")
    assert len(read_lead_sheet(tmp_path / "a.mid").beats) == len(grid)


@pytest.mark.parametrize("beat_s", [0.26, 1.9])
def test_no_note_drifts_in_an_hour(beat_s):
    random = np.random.default_rng(0)
    times_s = np.cumsum(beat_s * random.uniform(0.95, 1.05, int(3590 / beat_s)))
    starts_s = np.arange(1, 3590, 7.0) + random.uniform(0, 1, 513)
    notes = tuple(Note(start_s, start_s + 0.3, 60, 0.8) for start_s in starts_s)
    midi = outside(LeadSheet(3600, melody=notes, beats=beats(times_s)))
    found = [(note.start, note.end) for note in midi.instruments[0].notes]
    np.testing.assert_allclose(found, [note[:2] for note in notes], atol=1e-3, rtol=0)


def test_tracks_chords_sections_and_key_are_where_other_programs_look():
    sheet = replace(full_sheet(), key="Eb minor")
    tracks = (
        Track("drums", "brush", 40, sheet.drums),
        Track("melody", "violin", 40, sheet.melody, is_double=True),
        Track("bass", "tuba", 58, sheet.bass),
        Track("chords", "harp", 46, sheet.accompaniment),
        Track("chords", "banjo", 105, ()),
        Track("melody", "flute", 73, sheet.melody),
    )
    midi = outside(Arrangement(sheet, tracks))
    assert [(one.name, one.program, one.is_drum, len(one.notes)) for one in midi.instruments] == [
        ("melody", 73, False, 30),
        ("chords", 46, False, 24),
        ("bass", 58, False, 16),
        ("drums", 40, True, 16),
        ("melody double", 40, False, 30),
    ]
    assert [event.text for event in midi.text_events] == [chord.symbol for chord in sheet.chords]
    assert (
        pretty_midi.key_number_to_key_name(midi.key_signature_changes[0].key_number) == "Eb minor"
    )
    raw = mido.MidiFile(file=io.BytesIO(midi_bytes(sheet)))
    assert raw.type == 1
    assert [m.text for m in raw.tracks[0] if m.type == "marker"] == ["Section A", "Section B"]


def sounding(instrument, note, time_s):
    """The pitch that a General MIDI synthesiser plays, with the bend range that was declared."""
    controls = [(change.number, change.value) for change in instrument.control_changes]
    reach = controls[controls.index((100, 0)) + 1][1]
    bends = [bend.pitch for bend in instrument.pitch_bends if bend.time <= time_s]
    return note.pitch + reach * bends[-1] / 8192


def test_curves_and_tuning_are_bends_that_leave_other_notes_alone():
    slide = tuple(np.linspace(0, 7, 50).tolist())
    notes = (Note(0, 1, 60, 1, slide), Note(0.5, 1.5, 64, 1), Note(1.2, 2, 67, 1))
    midi = outside(Arrangement(LeadSheet(2, tuning=0.25), (Track("chords", "", 0, notes),)))
    played = {note.pitch: (one, note) for one in midi.instruments for note in one.notes}
    for step, bend in enumerate(slide):
        assert sounding(*played[60], 0.02 * step + 0.01) == pytest.approx(60.25 + bend, abs=0.005)
    assert sounding(*played[64], 0.9) == pytest.approx(64.25, abs=0.005)
    assert sounding(*played[67], 1.21) == pytest.approx(67.25, abs=0.005)


def test_overlapping_notes_of_one_pitch_strike_the_key_again():
    notes = (Note(0, 3, 60, 0.5), Note(1, 2, 60, 1), Note(1, 1.5, 60, 0.2), Note(4, 4, 60, 0.001))
    (instrument,) = outside(LeadSheet(5, accompaniment=notes)).instruments
    found = [(note.start, note.end, note.velocity) for note in instrument.notes]
    np.testing.assert_allclose(found, [(0, 1, 64), (1, 3, 127), (4, 4, 1)], atol=1e-3)


@pytest.mark.parametrize(("apart_s", "ports"), [(5, 1), (0, 3)])
def test_forty_tracks_never_share_a_channel_while_they_sound(apart_s, ports):
    tracks = tuple(
        Track("chords", "", k, (Note(k * apart_s, k * apart_s + 1, 40 + k, 1),)) for k in range(40)
    )
    port, programs, played = 0, {}, {}
    midi = mido.MidiFile(file=io.BytesIO(midi_bytes(Arrangement(LeadSheet(200), tracks))))
    events = []
    for track in midi.tracks:
        port = next((message.port for message in track if message.type == "midi_port"), 0)
        ticks = np.cumsum([message.time for message in track])
        events += [(tick, port, message) for tick, message in zip(ticks, track, strict=True)]
    for _, port, message in sorted(events, key=lambda event: event[0]):
        if message.type == "program_change":
            programs[port, message.channel] = message.program
        elif message.type == "note_off":
            assert message.channel != 9
            played[message.note] = programs[port, message.channel]
    assert played == {40 + k: k for k in range(40)}
    assert len({port for port, _ in programs}) == ports


def test_a_file_is_the_same_every_time_and_known_as_ours(tmp_path):
    write_midi(full_sheet(), tmp_path / "new" / "a.mid", comment='{"style": "Café ♯"}')
    assert (tmp_path / "new/a.mid").read_bytes() == midi_bytes(full_sheet(), '{"style": "Café ♯"}')
    assert read_mark(open_midi(tmp_path / "new/a.mid"))["comment"] == '{"style": "Café ♯"}'
    outside(full_sheet()).write(str(tmp_path / "theirs.dat"))
    assert is_midi(tmp_path / "theirs.dat")
    assert read_mark(open_midi(tmp_path / "theirs.dat")) == {}


def test_an_input_or_a_name_for_audio_is_refused(tmp_path):
    (tmp_path / "song.mid").write_bytes(b"mine")
    with pytest.raises(MSTError, match="input"):
        write_midi(full_sheet(), tmp_path / "song.mid", inputs=[tmp_path / "song.mid"])
    with pytest.raises(MSTError, match=r"song\.flac must end in \.mid"):
        write_midi(full_sheet(), tmp_path / "song.flac")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]
