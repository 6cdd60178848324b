"""MIDI, stems and corrections on the command line and in tables."""

import json
import os
from pathlib import Path

import mido
import pytest
import soundfile
import torch
from support import tones

from mst_core import Audio, read_audio, read_record, write_audio
from mst_core.backbones.starter.backbone import Starter
from mst_core.leadsheet import PARTS

TUNE = [72, 74, 76, 79, 77, 76, 74, 72]


def write_tune(path, pitches=TUNE):
    """Quarter notes at 120 bpm."""
    track = mido.MidiTrack([mido.MetaMessage("track_name", name="melody")])
    for pitch in pitches:
        track.append(mido.Message("note_on", note=pitch, velocity=90))
        track.append(mido.Message("note_off", note=pitch, time=480))
    mido.MidiFile(tracks=[track]).save(path)


def events(path, kind, track=None):
    tracks = [one for one in mido.MidiFile(path).tracks if track in (None, one.name)]
    return [message for one in tracks for message in one if message.type == kind]


def melody(path):
    return [message.note for message in events(path, "note_on", "melody") if message.velocity]


def assert_adds_up(folder, mix):
    """As libsndfile reads them, within two steps of 24 bits."""
    stems = [soundfile.read(path, always_2d=True)[0] for path in Path(folder).glob("*.wav")]
    assert abs(sum(stems) - soundfile.read(mix, always_2d=True)[0]).max() < 4 * 2**-23


def test_each_take_has_its_own_midi_and_stems_which_add_up_to_it(mst, clip_file):
    header = "audio,output,style,takes,midi,stems"
    Path("jobs.csv").write_text(f"{header}\nsong.flac,out.flac,cinematic,2,out.mid,parts")
    assert mst("batch", "jobs.csv")[0] == 0
    names = sorted(f"{part}.wav" for part in PARTS)
    assert sorted(os.listdir("parts")) == [*names, "take2"]
    assert sorted(os.listdir("parts/take2")) == names
    for folder, label in (("parts", ""), ("parts/take2", ".take2")):
        assert_adds_up(folder, f"out{label}.flac")
        assert read_record(f"{folder}/bass.wav")["seed"] == read_record(f"out{label}.flac")["seed"]
        assert melody(f"out{label}.mid")
    assert "already made" in mst("batch", "jobs.csv")[1]

    Path("jobs.csv").write_text(f"{header}\nsong.flac,out.flac,cinematic,1,out.mid,parts")
    assert mst("batch", "jobs.csv")[0] == 0
    assert sorted(os.listdir("parts")) == names
    assert sorted(path.name for path in Path().glob("out*")) == ["out.flac", "out.mid"]


def test_what_remains_of_the_source_and_the_singer_are_stems_until_a_run_has_neither(mst, clip):
    sung = tones([72, 76, 79, 76], note_s=1.15, rate=44_100, harmonics=3, fade_s=0.05).waveform
    voice = Audio(sung[:, :-1].expand(2, -1), 44_100)
    write_audio(voice, "voice.flac")
    write_audio(Audio(voice.waveform + 0.5 * clip.waveform, 44_100), "song.flac")
    job = ("restyle", "song.flac", "-o", "out.wav", "--style", "rock", "--stems", "parts")
    assert mst(*job, "--vocals", "voice.flac", "--start", 2)[0] == 0
    assert {path.stem for path in Path("parts").iterdir()} == {*PARTS, "source", "vocals"}
    assert_adds_up("parts", "out.wav")
    assert torch.equal(read_audio("parts/vocals.wav").waveform, read_audio("voice.flac").waveform)
    assert mst(*job)[0] == 0
    assert {path.stem for path in Path("parts").iterdir()} == set(PARTS)
    assert_adds_up("parts", "out.wav")


def test_a_midi_source_keeps_its_tune_note_for_note(mst):
    write_tune("sketch.mid")
    assert (
        mst("restyle", "sketch.mid", "-o", "a.flac", "--style", "flute", "--midi", "a.mid")[0] == 0
    )
    result = read_audio("a.flac")
    assert (result.sample_rate, len(result.waveform)) == (44_100, 2)
    assert 4 <= result.duration_s < 8
    assert melody("a.mid") == TUNE
    assert json.loads(mst("score", "sketch.mid", "a.flac", "--json")[1])["tune_kept"] > 0.7


def test_corrections_in_a_table_reach_the_midi_file(mst, clip_file):
    write_tune("edited.mid")
    Path("jobs.csv").write_text(
        "audio;output;style;midi;BPM;Time signature;downbeat;progression;lead sheet\n"
        "song.flac;a.flac;flute;a.mid;107,5 bpm;3/4;0;F#m | Bb7;\n"
        "song.flac;b.flac;flute;b.mid;;;;;edited.mid\n"
    )
    assert mst("batch", "jobs.csv")[0] == 0
    assert 3 in {message.numerator for message in events("a.mid", "time_signature")}
    assert "F#m Bb7" in " ".join(message.text for message in events("a.mid", "text"))
    assert read_record("a.flac")["bpm"] == 107.5
    assert melody("b.mid") == TUNE


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("song.flac --backbone maa3 --midi a.mid", "mst describe --midi"),
        ("song.flac --backbone maa3 --stems parts", "use the starter"),
        ("song.flac --progression C|Hx9", "Hx9"),
        ("song.flac --time-signature 5/3", "5/3"),
        ("song.flac --downbeat soon", "soon"),
        ("song.flac --downbeat 50", "downbeat"),
        ("song.flac --bpm fast", "fast"),
        ("song.flac --lead-sheet cut.mid", "cut.mid"),
        ("song.flac --lead-sheet tune.mid --midi tune.mid", "tune.mid is also an input"),
        ("song.flac --midi notes.txt", "notes.txt must end in .mid"),
        ("song.flac --stems song.flac", "song.flac is a file"),
        ("song.flac --stems mine", "bass.wav would be replaced"),
        ("song.flac --stems=", "stems is empty"),
        ("cut.mid --stems parts", "cut.mid"),
        ("empty.mid", "empty.mid is empty"),
        ("silent.mid --midi a.mid", "silent.mid"),
    ],
)
def test_a_mistake_is_named_in_one_sentence_and_nothing_is_written(
    arguments, named, mst, clip_file, monkeypatch
):
    write_tune("tune.mid")
    write_tune("silent.mid", [])
    Path("cut.mid").write_bytes(Path("tune.mid").read_bytes()[:50])
    Path("empty.mid").touch()
    write_audio(tones([40]), "mine/bass.wav")
    before = sorted(Path().rglob("*"))
    monkeypatch.setattr(Starter, "encode", lambda *_: pytest.fail("slow work began"))
    status, out, error = mst("restyle", *arguments.split(), "-o", "out.flac", "--style", "jazz")
    assert (status, out, error.count("\n"), named in error) == (1, "", 1, True)
    assert len(error) < 170
    assert sorted(Path().rglob("*")) == before
