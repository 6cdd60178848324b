"""Reading MIDI files: our own after a DAW has saved them, and other people's."""

import struct
from dataclasses import replace
from itertools import accumulate

import mido
import numpy as np
import pretty_midi
import pytest
from known_tunes import block_chords, from_ticks, full_sheet, ode, roots, save, track
from mido import Message, MetaMessage

from mst_core import MSTError
from mst_core.leadsheet import Note
from mst_core.midi.read import read_arrangement, read_lead_sheet
from mst_core.midi.write import midi_bytes, write_midi


@pytest.fixture
def path(tmp_path):
    write_midi(full_sheet(), tmp_path / "song.mid")
    return tmp_path / "song.mid"


def assert_same_notes(found, wanted, tolerance_s=1e-3):
    assert [note.pitch for note in found] == [note.pitch for note in wanted]
    for note, other in zip(found, wanted, strict=True):
        assert note[:2] == pytest.approx(other[:2], abs=tolerance_s)
        assert note.level == pytest.approx(other.level, abs=0.005)
        assert note.curve[:26] == pytest.approx(other.curve[:26], abs=0.005)


def assert_same_music(found, wanted, tolerance_s):
    for part in ("melody", "accompaniment", "bass", "drums"):
        assert_same_notes(getattr(found, part), getattr(wanted, part), tolerance_s)
    heard = [beat for beat in found.beats if 1.2 < beat.time_s < 20]
    assert [beat[1:] for beat in heard] == [beat[1:] for beat in wanted.beats]
    assert [beat.time_s for beat in heard] == pytest.approx(wanted.beats_s, abs=tolerance_s)
    for chord, other in zip(found.chords, wanted.chords, strict=True):
        assert chord == pytest.approx(other, abs=tolerance_s)
    assert (found.key, found.programs) == (wanted.key, wanted.programs)
    assert found.tuning == pytest.approx(wanted.tuning, abs=0.002)


def test_a_lead_sheet_reads_back_whole(path):
    found, wanted = read_lead_sheet(path), full_sheet()
    assert_same_music(found, wanted, 1e-3)
    assert len(found.beats) == len(wanted.beats)
    for section, other in zip(found.sections, wanted.sections, strict=True):
        assert section == pytest.approx(other, abs=1e-3)
    assert found.duration_s == pytest.approx(wanted.duration_s, abs=1e-3)
    assert (found.swing, found.confidence, found.doubtful) == (0.62, wanted.confidence, ("key",))


def resave(path, change=lambda message: message, resolution=None, merged=False):
    """As a DAW would: without our mark, and with each message changed, or dropped for None."""
    midi = mido.MidiFile(path)
    scale = (resolution or midi.ticks_per_beat) / midi.ticks_per_beat
    tracks = [
        from_ticks(
            (round(tick * scale), changed)
            for tick, message in zip(accumulate(m.time for m in old), old, strict=True)
            if message.type != "sequencer_specific" and (changed := change(message))
        )
        for old in midi.tracks
    ]
    tracks = [mido.merge_tracks(tracks)] if merged else tracks
    save(path, *tracks, type=int(not merged), ticks_per_beat=round(scale * midi.ticks_per_beat))


def moved_to(kind):
    return lambda m: MetaMessage(kind, text=m.text) if m.type == "text" else m


def without_controller(m):
    return None if m.type == "control_change" and m.control > 101 else m


RESAVES = {
    "96 ticks": {"resolution": 96},
    "type 0": {"merged": True},
    "type 0 under one name": {
        "merged": True,
        "change": lambda m: m.copy(name="melody") if m.type == "track_name" else m,
    },
    "capitals": {
        "change": lambda m: (
            m.copy(name=f" {m.name.upper()}") if m.type == "track_name" else without_controller(m)
        )
    },
    "all on one channel": {"change": lambda m: m if m.is_meta else m.copy(channel=0)},
    "chords as markers": {"change": moved_to("marker")},
    "chords as lyrics": {"change": moved_to("lyrics")},
}


@pytest.mark.parametrize("how", RESAVES)
def test_a_lead_sheet_survives_a_daw(how, path):
    resave(path, **RESAVES[how])
    found = read_lead_sheet(path)
    assert_same_music(found, full_sheet(), 4e-3)
    assert [(part.label, part.has_drums) for part in found.sections] == [("A", False), ("B", True)]


def test_what_a_daw_dropped_is_left_to_be_heard(path):
    resave(path, lambda m: None if m.type in ("text", "marker", "key_signature") else m)
    found = read_lead_sheet(path)
    assert (found.chords, found.sections, found.key) == ((), (), None)
    assert_same_notes(found.melody, full_sheet().melody)


def test_edits_made_with_another_library_are_read(path):
    midi = pretty_midi.PrettyMIDI(str(path))
    tune = midi.instruments[0].notes
    tune[0].pitch, tune[1].end = 81, tune[1].end + 0.3  # the second now laps over the third
    tune.append(pretty_midi.Note(90, 64, tune[4].start, tune[4].end))
    midi.text_events[1].text = "e-7"
    del midi.instruments[2]
    midi.write(str(path))
    found = read_lead_sheet(path)
    assert [note.pitch for note in found.melody] == [81] + [note.pitch for note in ode()[1:]]
    assert found.melody[1].end_s == found.melody[2].start_s
    assert 64 in [note.pitch for note in found.accompaniment]
    assert (found.chords[1].symbol, found.bass) == ("Em7", ())


def test_a_sheet_without_a_tune_is_not_given_one(path):
    write_midi(replace(full_sheet(), melody=()), path)
    resave(path, merged=True)
    assert read_lead_sheet(path).melody == ()


def test_a_mistyped_chord_in_an_edited_sheet_is_named(path):
    resave(path, lambda m: m.copy(text="H7") if m.type == "text" and m.text == "G7" else m)
    with pytest.raises(MSTError, match=r"The chord 'H7' at 8\.5 s of song\.mid cannot be read"):
        read_lead_sheet(path)


def alberti():
    return [
        Note(
            chord[0].start_s + k / 4, chord[0].start_s + k / 4 + 0.24, chord[voice].pitch, 100 / 127
        )
        for chord in zip(*[iter(block_chords())] * 3, strict=True)
        for k, voice in enumerate([0, 2, 1, 2] * 2)
    ]


def raised(notes, semitones):
    return [note._replace(pitch=note.pitch + semitones) for note in notes]


PIECES = {
    "alone": lambda: [track(ode())],
    "over block chords": lambda: [track(ode() + block_chords())],
    "over an Alberti bass": lambda: [track(ode() + alberti())],
    "in sixths": lambda: [track(ode() + raised(ode(), -8) + roots())],
    "in a band": lambda: [
        track(roots(), channel=1, program=33),
        track(raised(alberti(), 36), channel=2, program=10),
        track(ode(), channel=3, program=65),
        track(block_chords(), channel=4),
    ],
    "by name": lambda: [track(raised(ode(), 5), "Flute"), track(ode(), "01 Melody", channel=1)],
}


@pytest.mark.parametrize("piece", PIECES)
def test_the_tune_is_found_note_for_note(piece, tmp_path):
    found = read_lead_sheet(save(tmp_path / "a.mid", *PIECES[piece]()))
    assert_same_notes(found.melody, ode())
    if piece in ("in sixths", "in a band"):
        assert_same_notes(found.bass, roots())


def test_the_tune_rests_while_the_left_hand_plays_on(tmp_path):
    tune = [note for note in ode() if 2 <= note.start_s < 8 or note.start_s >= 10]
    assert_same_notes(
        read_lead_sheet(save(tmp_path / "a.mid", track(tune + alberti()))).melody, tune
    )


def test_the_tune_of_a_karaoke_file_is_what_is_sung(tmp_path):
    sung = raised(ode(), -12)
    words = [(0, MetaMessage("text", text="@KMIDI KARAOKE FILE"))] + [
        (note.start_s, MetaMessage("text", text=["/A", "joy", "Go", "be ", "am"][k % 5]))
        for k, note in enumerate(sung)
    ]
    tracks = track([], extra=words), track(ode(start_s=0.25), "Lead"), track(sung, channel=1)
    found = read_lead_sheet(save(tmp_path / "a.kar", *tracks))
    assert_same_notes(found.melody, sung)
    assert found.chords == ()


def control(number, value):
    return Message("control_change", control=number, value=value)


def test_the_pedal_holds_notes_until_it_rises_or_they_are_struck_again(tmp_path):
    notes = [Note(0, 0.2, 60, 1), Note(0.5, 0.7, 64, 1), Note(1, 1.2, 60, 1), Note(3, 3.2, 67, 1)]
    pedal = [(0.1, control(64, 127)), (2, control(64, 0))]
    found = read_lead_sheet(save(tmp_path / "a.mid", track(notes, "chords", extra=pedal)))
    assert [note.end_s for note in found.accompaniment] == pytest.approx([1, 2, 2, 3.2])


def test_a_track_without_notes_sets_the_bend_range_and_volume_of_its_channel(tmp_path):
    set_up = [(0, control(*pair)) for pair in ((101, 0), (100, 0), (6, 12), (7, 50))]
    tune = track([Note(0, 1, 60, 1)], extra=[(0.5, Message("pitchwheel", pitch=-2048))])
    (note,) = read_lead_sheet(save(tmp_path / "a.mid", track([], extra=set_up), tune)).melody
    assert (note.curve, note.level) == ((0,) * 25 + (-3,) * 25, 0.5)


def test_metre_tempo_and_markers_come_from_the_file(tmp_path):
    marks = [
        (0, MetaMessage("time_signature", numerator=6, denominator=8)),
        (0, MetaMessage("marker", text="Verse 1")),
        (1.5, MetaMessage("marker", text="Chorus")),
        (3, MetaMessage("marker", text="verse 2")),
        (3, MetaMessage("set_tempo", tempo=1_000_000)),
    ]
    eighths = [Note(k / 4, k / 4 + 0.2, 60 + k % 6, 1) for k in range(18)]
    found = read_lead_sheet(save(tmp_path / "a.mid", track(eighths, extra=marks)))
    assert found.beats_s == pytest.approx([0, 0.75, 1.5, 2.25, 3, 4.5])
    assert [beat[1:] for beat in found.beats] == [(1, "6/8"), (2, "6/8")] * 3
    assert [section.label for section in found.sections] == ["A", "B", "A"]


@pytest.mark.parametrize(
    ("beat_s", "start_s", "has_beats"),
    [(0.5, 0, True), (0.5, 0.015, True), (0.6, 0, False), (0.437, 0.2, False), (0.5, 0.125, False)],
)
def test_a_performance_that_ignores_the_grid_has_no_beats(beat_s, start_s, has_beats, tmp_path):
    played = track(ode(beat_s, start_s) + block_chords(beat_s, start_s))
    assert bool(read_lead_sheet(save(tmp_path / "a.mid", played)).beats) == has_beats


@pytest.mark.parametrize(("start_s", "has_beats"), [(2.0, True), (2.5, False)])
def test_one_who_plays_to_the_click_must_also_keep_to_its_bars(start_s, has_beats, tmp_path):
    random = np.random.default_rng(0)
    played = [
        note._replace(start_s=note.start_s + random.uniform(-0.07, 0.07))
        for note in ode(start_s=start_s) + block_chords(start_s=start_s)
    ]
    assert bool(read_lead_sheet(save(tmp_path / "a.mid", track(played))).beats) == has_beats


@pytest.mark.parametrize(("semitones", "key"), [(0, "C major"), (3, None)])
def test_a_key_signature_counts_only_where_the_notes_bear_it_out(semitones, key, tmp_path):
    signed = track(raised(ode(), semitones), extra=[(0, MetaMessage("key_signature", key="C"))])
    assert read_lead_sheet(save(tmp_path / "a.mid", signed)).key == key


def test_files_that_players_accept_are_read(tmp_path):
    signed = track(ode(), extra=[(0, MetaMessage("key_signature", key="C"))])
    data = save(tmp_path / "a.mid", signed).read_bytes()
    for odd in (
        b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + data,
        data + b"\0\0junk",
        data.replace(b"\xff\x59\x02\0\0", b"\xff\x59\x02\x10\xff"),
        data[:12] + struct.pack(">bB", -24, 40) + data[14:],  # 24 frames of 40 ticks
    ):
        (tmp_path / "a.mid").write_bytes(odd)
        assert_same_notes(read_lead_sheet(tmp_path / "a.mid").melody, ode())


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_text("C G Am F"), "is not a MIDI file"),
        (lambda path: path.write_bytes(midi_bytes(full_sheet())[:900]), "is a damaged or cut-off"),
        (lambda path: path.write_bytes(b"MThd" + bytes(9 * 10**6)), "is larger than the limit"),
        (lambda path: save(path, track([], "melody")), "holds no notes"),
        (lambda path: save(path, track(ode(start_s=4000))), "is longer than the limit"),
        (lambda path: save(path, track(ode()), track(ode()), type=2), "is a type 2"),
        (
            lambda path: path.write_bytes(midi_bytes(full_sheet()).replace(b'mat":1', b'mat":2')),
            "was written by a newer version",
        ),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_the_reason(make, said, tmp_path):
    make(tmp_path / "bad.mid")
    with pytest.raises(MSTError, match=f"bad.mid {said}"):
        read_lead_sheet(tmp_path / "bad.mid")


def test_a_file_with_any_bytes_changed_is_read_or_refused_in_a_sentence(path):
    random, data, read = np.random.default_rng(0), path.read_bytes(), 0
    for _ in range(150):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(0, len(data), 2)] = random.integers(0, 256, 2)
        path.write_bytes(damaged.tobytes())
        try:
            sheet = read_arrangement(path).sheet
        except MSTError:
            continue
        read += 1
        assert all(0 <= n.start_s < n.end_s <= sheet.duration_s for n in sheet.melody + sheet.bass)
        midi_bytes(sheet)
    assert read > 20
