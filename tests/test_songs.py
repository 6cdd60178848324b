"""A MIDI file as the song."""

import io

import librosa
import numpy as np
import pretty_midi
import pytest
import torch
from known_tunes import block_chords, ode, roots, save, track
from support import lufs

from mst_core import midi_bytes, read_audio, read_song, restyle
from mst_core.corrections import Corrections
from mst_core.leadsheet import Note


def test_a_midi_file_is_played_in_tune_in_time_and_at_a_fixed_loudness(tmp_path):
    tune = ode(start_s=0.5)[:8]
    audio, sheet = read_song(save(tmp_path / "tune.mid", track(tune, program=73)))
    assert (audio.sample_rate, len(audio.waveform)) == (44_100, 2)
    assert audio.duration_s == sheet.duration_s == pytest.approx(tune[-1].end_s + 1, abs=1e-3)
    assert lufs(audio) == pytest.approx(-16, abs=0.5)
    wave = audio.waveform.mean(dim=0).numpy()
    assert np.flatnonzero(abs(wave) > 1e-3)[0] / 44_100 == pytest.approx(0.5, abs=0.01)
    for note in tune:
        heard = wave[round(44_100 * (note.start_s + 0.1)) : round(44_100 * note.end_s)]
        peak_hz = abs(np.fft.rfft(heard, 44_100))[
            : round(1.5 * librosa.midi_to_hz(note.pitch))
        ].argmax()
        assert librosa.hz_to_midi(peak_hz) == pytest.approx(note.pitch, abs=0.3)


@pytest.mark.parametrize(
    ("notes", "channel"),
    [
        ([Note(k / 4, k / 4 + 0.01, 27 + 5 * k, 0.5) for k in range(12)], 9),
        ([Note(0, 0.5, 0, 0.01), Note(0.5, 1, 127, 0.01)], 0),
    ],
)
def test_drums_alone_and_extreme_notes_are_played(notes, channel, tmp_path):
    audio, _ = read_song(save(tmp_path / "odd.mid", track(notes, channel=channel, program=100)))
    assert lufs(audio) == pytest.approx(-16, abs=0.5)
    assert audio.waveform.abs().max() <= 1


def test_a_recording_comes_without_a_lead_sheet(clip_file):
    audio, sheet = read_song(clip_file)
    assert sheet is None
    assert torch.equal(audio.waveform, read_audio(clip_file).waveform)


@pytest.mark.parametrize("style", ["solo piano", "a rock band"])
def test_midi_in_and_out_keeps_the_melody_note_for_note(style, tmp_path):
    tracks = track(ode(), "Melody"), track(block_chords(), channel=1), track(roots(), channel=2)
    audio, sheet = read_song(save(tmp_path / "ode.mid", *tracks))
    result = restyle(audio, style, corrections=Corrections(lead_sheet=sheet))
    midi = pretty_midi.PrettyMIDI(io.BytesIO(midi_bytes(result.arrangement)))
    (melody,) = (one.notes for one in midi.instruments if one.name == "melody")
    assert [note.start for note in melody] == pytest.approx([n.start_s for n in ode()], abs=0.002)
    (moved,) = {found.pitch - note.pitch for found, note in zip(melody, ode(), strict=True)}
    assert moved % 12 == 0
    assert midi.get_downbeats()[:8] == pytest.approx(np.arange(8) * 2.0, abs=0.002)
