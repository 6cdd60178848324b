"""A restyle and the lead sheet: the tune comes through, and corrections and doubts are heeded."""

import copy
import shutil
from dataclasses import replace

import pytest
import symusic
import torch
from known_tunes import beats, block_chords, ode, roots, save, track

from mst_core import EditSettings, load_starter, preparing, read_song, restyle, with_adapter
from mst_core.backbones.adapter.choice import SHIPPED as ADAPTER
from mst_core.backbones.starter.backbone import SHIPPED
from mst_core.corrections import Corrections
from mst_core.leadsheet import LeadSheet
from mst_core.midi.write import midi_bytes
from mst_core.weights import save_weights

BEAT_S = 0.2
QUICK = EditSettings(melody=0)


@pytest.fixture(scope="module")
def song(tmp_path_factory):
    """The audio and the lead sheet of a MIDI file of the Ode to Joy."""
    parts = {"melody": ode(BEAT_S), "chords": block_chords(BEAT_S), "bass": roots(BEAT_S)}
    tracks = [track(notes, name, channel) for channel, (name, notes) in enumerate(parts.items())]
    return read_song(save(tmp_path_factory.mktemp("midi") / "ode.mid", *tracks))


def tune_of(result):
    read = symusic.Score.from_midi(midi_bytes(result.arrangement), "second").tracks
    notes = [note for track in read if track.name == "melody" for note in track.notes]
    return sorted((note.time, note.pitch) for note in notes)


def assert_same_tune(played, written):
    assert [time_s for time_s, _ in played] == pytest.approx(
        [n.start_s for n in written], abs=0.003
    )
    (shift,) = {pitch - note.pitch for (_, pitch), note in zip(played, written, strict=True)}
    assert shift % 12 == 0


@pytest.mark.parametrize(
    ("style", "strength"), [("jazz trio", 0.85), ("a music box", 0.5), ("heavy metal", 1)]
)
def test_midi_in_then_out_keeps_the_melody_note_for_note(style, strength, song):
    audio, sheet = song
    settings, corrections = EditSettings(strength=strength), Corrections(lead_sheet=sheet)
    assert_same_tune(tune_of(restyle(audio, style, settings, corrections=corrections)), ode(BEAT_S))


def test_a_baseline_from_nearly_pure_noise_loses_the_tune(song):
    audio, sheet = song
    settings = EditSettings(method="sdedit", strength=0.99, melody=0, steps=3)
    result = restyle(audio, "rock", settings, corrections=Corrections(lead_sheet=sheet))
    written = {round(note.start_s, 2) for note in ode(BEAT_S)}
    assert len(written & {round(time_s, 2) for time_s, _ in tune_of(result)}) < 15


def test_a_region_plays_its_own_notes_at_the_songs_times_under_the_songs_bars(song):
    audio, sheet = song
    settings, corrections = (
        replace(QUICK, start=4.795, end=5.99, fade=0),
        Corrections(lead_sheet=sheet),
    )
    result = restyle(audio, "piano", settings, corrections=corrections)
    inside = [note for note in ode(BEAT_S) if 4.795 < note.start_s < 5.97]
    assert_same_tune(tune_of(result), inside)
    assert result.arrangement.sheet == preparing.hear(audio, corrections)


def test_other_corrections_are_encoded_again_and_the_same_ones_are_not(clip):
    starter, told = copy.copy(load_starter()), []

    def encode(audio, sheet):
        told.append(sheet.time_signature)
        return load_starter().encode(audio, sheet)

    starter.encode = encode
    for metre in ("3/4", "3/4", "4/4"):
        corrections = Corrections(time_signature=metre)
        restyle(clip, "rock", replace(QUICK, steps=2), backbone=starter, corrections=corrections)
    assert told == ["3/4", "4/4"]


def test_what_is_doubtful_is_named_with_its_correction(clip, monkeypatch):
    def notes(*doubtful):
        sheet = LeadSheet(
            clip.duration_s, tuple(ode()[:8]), beats=beats([0, 1, 2]), doubtful=doubtful
        )
        monkeypatch.setattr(preparing, "hear", lambda *_: sheet)
        return restyle(clip, "harp", replace(QUICK, steps=2)).notes[:-1]  # less who played

    assert notes() == ()
    assert notes("chords", "tempo_bpm") == (
        "These may have been misheard: the tempo (set bpm), the chords (set progression).",
    )


def test_a_starter_folder_and_an_adapter_of_version_0_3_give_the_shipped_result(clip, tmp_path):
    """Their files have not changed since, and such a folder also held a transcriber."""
    folder = shutil.copytree(SHIPPED, tmp_path / "mine")
    save_weights({}, folder / "transcriber.safetensors", kind="starter transcriber", version=1)
    old = with_adapter(load_starter(folder), shutil.copy(ADAPTER, tmp_path))
    results = [restyle(clip, "harp", QUICK, backbone=one) for one in (old, None)]
    assert torch.equal(*(result.audio.waveform for result in results))
    assert ["transcriber is no longer used" in str(result) for result in results] == [True, False]
