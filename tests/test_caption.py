"""The six descriptors from a caption, alone and with a recording."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick, tones

from mst_core import Audio, MSTError
from mst_core.cli.main import main
from mst_core.features import describe, tags
from mst_core.features.agreement import Answer
from mst_core.features.describe import DESCRIPTORS, describe_music
from mst_core.features.genres import GENRES
from mst_core.features.vocabulary import FAMILIES, STYLES

WALTZ = "A slow, wistful waltz in F# minor for piano and cello at 72 bpm, classical, no drums."
HEARD = {
    "tempo_bpm": Answer(140.0, 0.9, 0.6),
    "key": Answer("F# minor", 0.9, 0.55),
    "time_signature": Answer("4/4", 0.9, 0.6),
    "instruments": Answer(("trumpet", "drums"), 0.5, 0.29),
    "style": Answer("jazz", 0.8, 0.4),
    "mood": Answer("tense", 0.7, 0.6),
}


def known(caption):
    read = describe_music(caption=caption)
    return {name: value for name in DESCRIPTORS if (value := getattr(read, name))}


@pytest.fixture
def with_recording(monkeypatch):
    monkeypatch.setattr(describe, "_hear", lambda *_: (HEARD, "", None))
    return lambda caption: describe_music(tones([60], note_s=2), caption)


def test_a_caption_gives_all_six_without_a_model(monkeypatch):
    monkeypatch.setattr(describe, "embed_excerpts", None)
    read = describe_music(caption=WALTZ)
    values = (72, "F# minor", "3/4", ("piano", "cello"), "classical", "melancholic")
    assert tuple(getattr(read, name) for name in DESCRIPTORS) == values
    assert (read.agreement, read.doubtful) == (dict.fromkeys(DESCRIPTORS, 1), ())
    assert (read.pace, read.mood_words, read.absent) == ("slow", ("wistful",), ("drums",))
    assert read.style_prompt == "melancholic classical music with piano and cello, no drums"
    assert known(read.prompt) == known(WALTZ)


@pytest.mark.parametrize(
    ("name", "value", "captions"),
    [
        ("tempo_bpm", 90, ["90 bpm", "90BPM", "Tempo: 90", "bpm=90", "♩ = 90", "a tempo of 90",
                           "90 beats per minute", "85\u201395 bpm", "\uff19\uff10\u00a0bpm", '{"bpm": 90}',
                           "from 1975, 90 bpm", "at 90.0 bpm.", "a 90-bpm loop", "90 bpm 16 bars"]),
        ("tempo_bpm", 92.5, ["92.5 bpm", "92,5 BPM"]),
        ("key", "F# minor", ["in F# minor", "F♯ Minor", "f sharp minor", "F-sharp minor", "F#m",
                             "Key: F#min", "F# dorian", "IN F# MINOR", "F# harmonic minor"]),
        ("key", "Bb major", ["B♭ major", "in b flat major", "Bbmaj", "loop_Bb_major"]),
        ("key", "A minor", ["in A minor", "in a minor.", "in a minor with feeling", "Key: Am",
                            "A minor", "in A minor key", "in Am", "an A minor tune"]),
        ("time_signature", "3/4", ["3/4", "in ¾ time", "a waltz", "three-quarter time", "Waltzes"]),
        ("time_signature", "6/8", ["a waltz in 6/8", "a jig"]),
        ("time_signature", "7/8", ["in 7/8"]),
        ("style", "rock", ["folk rock", "folk-rock", "PUNK", "rock 'n' roll", "rock, not pop"]),
        ("style", "R&B", ["R&B", "r'n'b", "rhythm and blues"]),
        ("style", "electronic", ["drum & bass", "drum'n'bass", "deep house"]),
        ("mood", "calm", ["\ufeffpeaceful", "not sad but serene", "laid-back"]),
        ("instruments", ("electric piano", "drums"), ["Rhodes\r\nhi-hats", "e-piano, bass drum"]),
    ],
)  # fmt: skip
def test_each_wording_states_one_thing_and_nothing_else(name, value, captions):
    assert {text: known(text) for text in captions} == {text: {name: value} for text in captions}


@pytest.mark.parametrize(
    "caption",
    [
        "A major hit, with a minor change, recorded in a house on 3/4/2020",
        "I am told that it plays 24/7 around the world. Am I wrong?",
        "It fades 3/4 of the way in, on a C major chord. 9000 bpm, tempo 80%",
        "Lost In A Dream, in a flat, sent in e-mail",
        "悲しいピアノ",
    ],
)
def test_nothing_is_invented(caption):
    read = describe_music(caption=caption)
    assert (known(caption), read.style_prompt, read.doubtful) == ({}, "", DESCRIPTORS)
    assert str(read).count("unknown") == 6
    assert "says nothing" in read.prompt


@pytest.mark.parametrize(
    ("caption", "present", "absent"),
    [
        ("piano, no drums", "piano", "drums"),
        ("piano without any drums or bass", "piano", "drums bass"),
        ("no drums, bass or vocals; piano", "piano", "drums bass vocals"),
        ("no drums, bass and piano", "bass piano", "drums"),
        ("no fast drums, just a harp", "harp", "drums"),
        ("no drums and a soft harp", "harp", "drums"),
        ("It doesn\u2019t have any vocals but has a flute", "flute", "vocals"),
        ("a drumless instrumental for guitars", "guitar", "drums vocals"),
        ("Suite No. 1 for cello", "cello", ""),
        ("not only piano but also strings", "piano strings", ""),
    ],
)
def test_a_denial_reaches_as_far_as_it_should(caption, present, absent):
    read = describe_music(caption=caption)
    assert (read.instruments, read.absent) == (tuple(present.split()), tuple(absent.split()))


def test_what_is_half_said_stays_unknown():
    read = describe_music(caption="a fast trumpet solo in F")
    assert (read.tempo_bpm, read.key, read.pace, read.absent) == (None, None, "fast", ())
    assert "tempo: fast (agreement 1.00)" in str(read)
    assert "half of a key: F." in str(read)
    assert read.style_prompt == "music with trumpet"
    assert "tempo: slow (doubtful" in str(describe_music(caption="a ballad"))


def test_mentions_are_readings():
    def mood(caption):
        read = describe_music(caption=caption)
        return read.mood, read.agreement["mood"], "mood" in read.doubtful

    assert mood("sad and lonely") == ("melancholic", 1, False)
    assert mood("sad and lonely, then happy") == ("melancholic", 0.67, False)
    assert mood("sad, then happy") == ("melancholic", 0.5, True)
    assert mood("dark") == ("tense", 0.5, True)


@quick
@given(st.lists(st.sampled_from([*WALTZ.split(), "or", "7/", "-", "\n"]) | st.text(max_size=4)))
def test_any_text_is_read_and_what_is_unknown_is_doubtful(words):
    read = describe_music(caption=" ".join(["x", *words]))
    assert all(0 <= value <= 1 for value in read.agreement.values())
    assert all(getattr(read, name) or name in read.doubtful for name in DESCRIPTORS)
    assert not set(read.instruments) & set(read.absent)


def test_a_caption_can_say_all_that_a_recording_can():
    assert tuple(STYLES) == GENRES
    for name in (*tags._INSTRUMENTS, *(name for names in FAMILIES.values() for name in names)):
        assert known(name) == {"instruments": (name,)}


def test_the_recording_fills_in_what_the_caption_leaves_open(with_recording):
    read = with_recording("peaceful")
    assert (read.tempo_bpm, read.key, read.style, read.mood) == (140, "F# minor", "jazz", "calm")
    assert read.agreement["style"] == 0.8


@pytest.mark.parametrize(
    ("name", "caption", "value", "agrees"),
    [
        ("tempo_bpm", "71 bpm", 71, True),
        ("tempo_bpm", "100 bpm", 100, False),
        ("key", "Gb minor", "Gb minor", True),
        ("key", "A major", "A major", False),
        ("time_signature", "2/4", "2/4", True),
        ("time_signature", "5/4", "5/4", True),
        ("time_signature", "a waltz", "3/4", False),
        ("instruments", "trombone", ("trombone", "drums"), True),
        ("instruments", "harp", ("harp", "drums"), False),
        ("instruments", "trumpet, no drums", ("trumpet",), False),
        ("style", "bebop", "jazz", True),
        ("style", "reggae", "reggae", False),
    ],
)
def test_the_caption_stands_and_a_disagreement_lowers_it(
    with_recording, name, caption, value, agrees
):
    read = with_recording(caption)
    assert getattr(read, name) == value
    assert read.agreement[name] == 1 if agrees else 0.5 < read.agreement[name] < 0.7
    assert ("the recording reads as" in str(read)) != agrees


def test_half_statements_meet_the_recording(with_recording):
    assert with_recording("slow").tempo_bpm == 70
    assert with_recording("in F#").agreement["key"] == 0.9
    disputed = with_recording("in a major key")
    assert (disputed.key, "key" in disputed.doubtful) == ("F# minor", True)
    assert with_recording("jazzy").agreement["style"] == 0.9
    assert with_recording("funky").style == "jazz"
    assert with_recording("with a singer, no drums").instruments == ("trumpet", "vocals")


@pytest.mark.parametrize(
    ("audio", "holds"),
    [(Audio(torch.zeros(1, 16_000), 8000), "silence"), (tones([60], note_s=0.2), "too short")],
)
def test_silence_or_a_blip_leaves_the_caption_alone(audio, holds):
    read = describe_music(audio, "a jig")
    assert (read.time_signature, read.key, read.absent) == ("6/8", None, ())
    assert holds in read.notes[0]
    assert holds in describe_music(audio, "my recording").prompt


@pytest.mark.parametrize(("caption", "message"), [(" ", "nothing to"), ("a" * 10_001, "10,000")])
def test_no_input_or_too_much_is_refused(caption, message):
    with pytest.raises(MSTError, match=message):
        describe_music(caption=caption)


def test_the_command_and_the_node_take_a_caption_alone(plugin, capsys):
    assert main(["describe", "--caption", WALTZ, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    output = plugin("nodes.describe").DescribeAudio.execute(caption=WALTZ)
    assert output.result[0] == printed["prompt"]
    assert output.result[2:] == (printed["tempo_bpm"], printed["key"], 0) == (72, "F# minor", 0)
