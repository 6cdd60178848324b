"""Descriptions of recordings and their doubt."""

import json
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared, noise, quick, tones

from mst_core import Audio, MSTError, describe_audio, hear, read_audio
from mst_core.features import describe
from mst_core.features.agreement import agree
from mst_core.features.combine import is_same_tempo
from mst_core.features.describe import DESCRIPTORS, Description, style_words
from mst_core.features.excerpts import excerpts
from mst_core.features.facts import read_facts
from mst_core.features.rhythm import onset_strength
from mst_core.features.spectrum import RATE_HZ, mel_db, pitch_to_hz


def heard(wave):
    return hear(Audio(wave[None], RATE_HZ))


def accompaniment(bar, bpm, bars):
    return tones(bar * bars, note_s=60 / bpm, harmonics=4, decay=9).waveform[0]


def chords(*triads):
    voices = [tones(voice, note_s=1, harmonics=4, decay=1) for voice in zip(*triads, strict=True)]
    return sum(voice.waveform[0] for voice in voices)


def slurred(starts_s, duration_s):
    """One tone that changes pitch at each of `starts_s`, with vibrato and no attack."""
    time_s = torch.arange(round(duration_s * RATE_HZ)).double() / RATE_HZ
    tune = torch.tensor([60, 64, 67, 62, 69, 65, 72])
    pitch = tune[torch.bucketize(time_s, starts_s.double()) % 7] + 0.3 * (35 * time_s).sin()
    phase = (2 * torch.pi * pitch_to_hz(pitch) / RATE_HZ).cumsum(dim=0)
    return sum((n * phase).sin() / n for n in (1, 2, 3)).float() / 3


@pytest.fixture(scope="module")
def described(demo):
    return describe_audio(demo)


def test_the_demo_has_an_agreement_for_each_descriptor(described, demo):
    fields = json.loads(json.dumps(described.as_dict()))
    assert list(fields)[:10] == [*DESCRIPTORS, "prompt", "duration_s", "agreement", "doubtful"]
    assert list(fields["agreement"]) == [*DESCRIPTORS, "chords"]
    assert all(0 < value <= 1 for value in fields["agreement"].values())
    assert described.duration_s == pytest.approx(demo.duration_s, abs=1e-3)
    assert not {"tempo_bpm", "key", "time_signature"} & set(described.doubtful)
    assert "in F major" in described.prompt
    assert str(described).splitlines()[0] == described.prompt


def test_a_caption_is_weighed_against_the_real_reading(described, demo):
    read = describe.describe_music(demo, "a piano waltz in F major")
    assert (read.time_signature, read.tempo_bpm) == ("3/4", described.tempo_bpm)
    assert read.agreement["time_signature"] < 0.7 < read.agreement["key"] == 1
    assert read.notes == ("The caption says 3/4; the recording reads as 4/4.",)


def test_style_words_name_the_sound_and_not_the_song(described, demo):
    words = style_words(demo)
    assert words == described.style_prompt
    assert "piano" in words
    assert words.endswith("no drums")
    assert not any(fact in words for fact in ("bpm", "major", "4/4"))


def test_style_words_leave_out_a_doubtful_genre_and_the_singer():
    heard = {"instruments": ("banjo", "drums", "vocals"), "style": "jazz", "mood": "calm"}
    assert (
        Description(**heard, prompt="-", doubtful=()).style_prompt
        == "calm jazz music with banjo and drums"
    )
    unsure = Description(**heard, prompt="-", duration_s=9, doubtful=("style", "mood"))
    assert unsure.style_prompt == "music with banjo and drums"
    assert "style: jazz (doubtful" in str(unsure)
    assert "instruments: banjo, drums, vocals (agreement" in str(unsure)
    assert "seems to be singing" in str(unsure)


def test_doubtful_facts_are_shown_but_not_stated(clip, monkeypatch):
    sheet = hear(clip)
    beats = tuple(beat._replace(time_s=n * 60 / 99) for n, beat in enumerate(sheet.beats))
    confidence = {**sheet.confidence, "tempo_bpm": 0.2, "key": 0.3}
    unsure = replace(sheet, beats=beats, key="A minor", confidence=confidence)
    monkeypatch.setattr(describe, "hear", lambda *_: unsure)
    read = describe_audio(clip)
    assert (read.tempo_bpm, read.key) == (99, "A minor")
    assert {"tempo_bpm", "key"} <= set(read.doubtful)
    assert "bpm" not in read.prompt
    assert "minor" not in read.prompt
    assert "tempo: 99 bpm (doubtful, agreement 0.20)" in str(read)


@pytest.mark.parametrize(
    ("audio", "answer"),
    [
        (Audio(torch.zeros(2, 80_000), 8000), "silence"),
        (Audio(noise(1, 80_000, 8000).waveform.sign() / 2**15, 8000), "silence"),
        (tones([60], note_s=0.2), "a sound too short to describe"),
    ],
)
def test_nothing_is_invented_for_silence_or_a_blip(audio, answer):
    read = describe_audio(audio)
    assert (read.prompt, read.doubtful, read.duration_s) == (answer, DESCRIPTORS, audio.duration_s)
    assert not any(getattr(read, name) for name in DESCRIPTORS)
    assert str(read).count("unknown") == 6
    with pytest.raises(MSTError, match=answer):
        style_words(audio)


def test_noise_is_not_music_and_has_no_tempo():
    hiss = noise(1, 10 * RATE_HZ, RATE_HZ)
    read = describe_audio(hiss)
    assert "not seem to be music" in read.prompt
    assert (read.doubtful, read.style_prompt) == (DESCRIPTORS, "")
    assert read_facts(hear(hiss)) == (None, None, None)


@pytest.mark.parametrize(("bar", "bpm"), [((43, 67, 71), 132), ((43, 67, 50, 71), 104)])
def test_clear_facts_are_given(bar, bpm):
    facts = read_facts(heard(accompaniment(bar, bpm, 8)))
    assert (facts.tempo_bpm, facts.beats_per_bar) == (pytest.approx(bpm, abs=1), len(bar))


@pytest.mark.parametrize("bpm", [74, 88, 103, 121])
def test_a_slurred_line_that_never_repeats_its_rhythm_has_its_tempo(bpm):
    sixteenths = torch.tensor([0, 3, 4, 8, 10, 11, 14, 16, 20, 21, 24, 28, 30, 32, 35, 36, 40, 44])
    wave = slurred(0.21 + sixteenths * 15 / bpm, 0.9 + 44 * 15 / bpm)
    assert is_same_tempo(heard(wave).tempo_bpm, bpm)


def test_the_length_of_a_clip_alone_gives_no_sure_tempo():
    for seed, duration_s in enumerate((1, 3, 16 / 3, 8)):
        hiss = noise(1, round(duration_s * RATE_HZ), RATE_HZ, seed)
        assert "tempo_bpm" in hear(hiss).doubtful


def test_a_piece_with_two_tempos_is_given_neither():
    wave = torch.cat([accompaniment((43, 67, 50, 71), bpm, bpm // 8) for bpm in (96, 136)])
    assert read_facts(heard(wave)).tempo_bpm is None


def test_chords_tell_a_key_from_its_relative_and_a_modulation_is_doubted():
    major = chords(*[(48, 64, 67), (41, 60, 69), (43, 62, 71), (48, 64, 67)] * 3)
    minor = chords(*[(45, 60, 64), (50, 65, 69), (40, 59, 67), (45, 60, 64)] * 3)
    far = chords(*[(42, 58, 61), (47, 63, 66), (49, 65, 68), (42, 58, 61)] * 3)
    sheets = [heard(wave) for wave in (major, minor, far, torch.cat([major, major, far, far]))]
    keys = [None if "key" in sheet.doubtful else sheet.key for sheet in sheets]
    assert keys == ["C major", "A minor", "F# major", None]


def test_a_mode_is_read_by_its_own_tonic():
    g, f, c, d_minor = (43, 59, 62), (41, 57, 60), (48, 64, 67), (38, 57, 65)
    mixolydian = chords(*[g, d_minor, g, f, g, d_minor, c, g] * 2)
    dorian = chords(*[d_minor, d_minor, g, d_minor, (45, 60, 64), g, d_minor, d_minor] * 2)
    assert [heard(wave).key for wave in (mixolydian, dorian)] == ["G major", "D minor"]


def test_agreement_is_the_share_of_sure_readings():
    answer = agree("ab", 50 * torch.tensor([[1.0, 0], [0, 1], [0, 1], [0, 1]]), enough=0.8)
    assert (answer.value, answer.agreement, answer.trusted) == ("b", pytest.approx(0.75), None)


@quick
@given(seconds=st.integers(1, 3600), sound=st.floats(0, 0.99), most=st.integers(1, 8))
def test_places_are_few_and_never_silent(seconds, sound, most):
    wave = torch.zeros(1, 10 * seconds)
    wave[:, int(sound * 10 * seconds) :][:, :700] = 1
    chosen = excerpts(Audio(wave, 10), 10, most)
    assert 1 <= len(chosen) <= most
    assert all(place.duration_s == min(10, seconds) and place.waveform.any() for place in chosen)


def test_a_long_piece_has_the_onsets_that_it_would_have_in_one_go():
    wave = accompaniment((43, 67, 71), 132, 56) * torch.logspace(0, -3, 168 * 10_023)
    level_db = mel_db(wave)
    whole = level_db.diff(prepend=level_db[:, :1]).clamp(min=0).mean(dim=0)
    assert torch.allclose(onset_strength(wave), whole, atol=1e-3)


@needs_shared
def test_the_trumpet_loop_is_a_trumpet_in_f_at_90_bpm():
    read = describe_audio(read_audio(SHARED / "music" / "trumpet_loop.ogg"))
    assert (read.instruments[0], read.key.split()[0]) == ("trumpet", "F")
    assert is_same_tempo(read.tempo_bpm, 90)


def test_the_node_shows_the_reading_and_lets_a_prompt_replace_it(plugin, described, monkeypatch):
    module = plugin("nodes.describe")
    core = plugin("mst_core.features.describe")
    monkeypatch.setattr(core, "describe_music", lambda *_: described)
    audio = {"waveform": torch.ones(1, 2, 8000), "sample_rate": 8000}
    facts = (described.tempo_bpm, "F major", described.duration_s)
    output = module.DescribeAudio.execute(audio, " ")
    assert output.result == (described.prompt, described.style_prompt, *facts)
    assert output.ui.as_dict()["text"] == (str(described),)
    assert module.DescribeAudio.execute(audio, "a polka").result == ("a polka", "a polka", *facts)
