"""Scores and descriptions against known answers."""

import json

import pytest
import torch
from scipy.signal import coherence, lfilter, welch
from support import C_MAJOR_SCALE, SHARED, needs_shared, noise, tones

from mst_core import Audio, compare, describe_audio, draw_chromagrams, hear, read_audio
from mst_core.features.chroma import chromagram
from mst_core.features.clap import embed_audio, embed_texts
from mst_core.features.rhythm import onset_strength
from mst_core.features.spectrum import tuning_semitones
from mst_core.metrics import likeness, pair, preservation

SCALE = tones(C_MAJOR_SCALE, fade_s=0.01)


@pytest.mark.parametrize(
    ("shift", "harmonics", "expected"), [(0, 1, 1.0), (0, 5, 0.99), (12, 1, 0.995), (6, 1, 0.01)]
)
def test_chroma_similarity_of_a_scale(shift, harmonics, expected):
    other = tones([pitch + shift for pitch in C_MAJOR_SCALE], harmonics=harmonics, fade_s=0.01)
    assert compare(SCALE, other).scores["chroma_similarity"].value == pytest.approx(
        expected, abs=0.03
    )


def test_noise_keeps_no_melody_although_its_plain_chroma_is_similar(demo):
    comparison = compare(demo, noise(1, 500_000, 44_100))
    assert abs(comparison.scores["melody_kept"].value) < 0.1
    assert comparison.scores["chroma_similarity"].value > 0.5
    assert not comparison.near_copy


def test_a_long_chromagram_has_no_seam():
    chroma = chromagram(tones([69], note_s=60).waveform[0])[:, 100:-100]
    assert (chroma.argmax(dim=0) == 9).all()
    assert chroma[9].min() > 0.99 * chroma[9].max()


def scrambled_phase(audio):
    """The same spectrogram in another waveform, as a vocoder's round trip gives."""
    spectrum = torch.fft.rfft(audio.waveform)
    turn = torch.polar(
        torch.ones(()),
        2 * torch.pi * 0.3 * torch.arange(audio.waveform.shape[1]) / audio.sample_rate,
    )
    analytic = torch.fft.ifft(2 * spectrum, audio.waveform.shape[1])
    return (analytic * turn).real


@pytest.mark.parametrize(
    "disguise",
    [
        lambda audio: audio.waveform,
        lambda audio: -0.1 * audio.waveform,
        lambda audio: torch.from_numpy(lfilter([0.05], [1, -0.95], audio.waveform)).float(),
        scrambled_phase,
    ],
)
def test_a_disguised_copy_is_called_a_copy(demo, disguise):
    assert "near copy" in str(compare(demo, Audio(disguise(demo), demo.sample_rate)))


def test_scores_of_silence_are_undefined_and_say_why():
    silence = Audio(torch.zeros(2, 44_100), 44_100)
    comparison = compare(silence, silence, "jazz")
    assert all(score.value is None and score.note for score in comparison.scores.values())
    assert "melody kept: undefined (the source is silent)" in str(comparison)
    assert json.loads(json.dumps(comparison.as_dict(), allow_nan=False))["melody_kept"] is None
    assert draw_chromagrams(comparison).size == (1000, 600)


def test_a_silent_result_keeps_nothing():
    assert compare(SCALE, Audio(0 * SCALE.waveform, 22_050)).scores["melody_kept"].value == 0


def test_a_copy_gains_no_style(clip):
    assert compare(clip, clip, "jazz").scores["style_gained"].value == 0


def test_sections_show_where_the_tune_was_lost_and_are_undefined_in_silence():
    tune, silence = tones(C_MAJOR_SCALE * 2, fade_s=0.01).waveform, torch.zeros(1, 8 * 22_050)
    other = tones([pitch + 6 for pitch in C_MAJOR_SCALE * 2], fade_s=0.01).waveform
    source, result = (Audio(torch.cat([tune, silence, end], 1), 22_050) for end in (tune, other))
    comparison = compare(source, result)
    same, silent, lost = json.loads(json.dumps(comparison.as_dict(), allow_nan=False))["sections"]
    assert [(part["start_s"], part["end_s"]) for part in (same, lost)] == [(0, 8), (16, 24)]
    assert (same["melody_kept"], same["rhythm_kept"]) == pytest.approx((1, 1), abs=1e-3)
    assert (silent["melody_kept"], silent["rhythm_kept"]) == (None, None)
    assert lost["melody_kept"] < 0
    assert "tune kept, every 8 s: 1.00 - 0.0" in str(comparison)
    assert draw_chromagrams(comparison).size == (1000, 600)


@pytest.mark.parametrize(
    ("duration_s", "count"), [(0.1, 1), (10, 1), (11, 2), (180, 12), (600, 12), (3600, 60)]
)
def test_sections_tile_the_piece(duration_s, count):
    starts, ends = zip(*pair._section_spans(duration_s), strict=True)
    assert (len(starts), starts[0], ends[-1], starts[1:]) == (count, 0, duration_s, ends[:-1])


def test_style_is_gained_only_in_the_section_that_changed(demo):
    wave = demo.waveform.clone()
    wave[:, wave.shape[1] // 2 :] = noise(2, wave.shape[1] // 2, 44_100).waveform
    comparison = compare(demo, Audio(wave, demo.sample_rate), "hissing static noise")
    same, changed = (section.scores["style_gained"].value for section in comparison.sections)
    assert same == 0 < comparison.scores["style_gained"].value < changed


def test_takes_share_one_analysis_of_the_source(monkeypatch):
    takes = [tones([pitch + shift for pitch in C_MAJOR_SCALE]) for shift in (0, 1, 12)]
    alone, analysed = compare(SCALE, takes[2]), []
    monkeypatch.setattr(
        preservation, "chromagram", lambda wave: analysed.append(1) or chromagram(wave)
    )
    *_, together = pair.compare_all(SCALE, takes)
    assert (len(analysed), together.as_dict()) == (4, alone.as_dict())
    assert [together.is_of(SCALE, take) for take in takes] == [False, False, True]


def test_spectra_made_in_chunks_score_as_whole_ones_do(monkeypatch):
    source = noise(1, 60_000, 22_050)
    result = Audio(source.waveform + 3 * SCALE.waveform[:, :60_000], 22_050)
    monkeypatch.setattr(likeness, "_CHUNK_FRAMES", 17)
    waves = source.waveform[0], result.waveform[0]
    onsets = torch.stack([onset_strength(wave) for wave in waves])
    monkeypatch.setattr("mst_core.features.spectrum._PART_FRAMES", 17)
    rhythm = compare(source, result).scores["rhythm_kept"].value
    assert rhythm == pytest.approx(float(torch.corrcoef(onsets)[0, 1]), abs=1e-4)
    before, after = (wave.numpy() for wave in waves)
    power, coherent = welch(after, nperseg=2048)[1], coherence(before, after, nperseg=2048)[1]
    assert likeness._coherent_share(*waves) == pytest.approx(
        power @ coherent / power.sum(), abs=1e-3
    )


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"), [("hungarian_dance", (0.51, 0.28)), ("vibe_ace", (0.29, 0.54))]
)
def test_clap_hears_the_published_cosines(name, expected):
    audio = read_audio(SHARED / "music" / f"{name}.ogg")
    excerpt = Audio(
        audio.waveform[:, 10 * audio.sample_rate : 20 * audio.sample_rate], audio.sample_rate
    )
    prompts = [
        "a string orchestra playing classical music",
        "a jazz band with vibraphone, bass and drums",
    ]
    assert (embed_texts(prompts) @ embed_audio(excerpt)).tolist() == pytest.approx(
        expected, abs=0.05
    )


@pytest.mark.parametrize("tuning", [-0.32, 0, 0.2, 0.45])
def test_tuning_is_found_to_two_cents(tuning):
    wave = tones([pitch + tuning for pitch in C_MAJOR_SCALE], harmonics=3).waveform[0]
    assert tuning_semitones(wave) == pytest.approx(tuning, abs=0.02)


@pytest.mark.parametrize(
    ("tune", "key"),
    [
        ((62, 66, 69, 67, 64, 73, 74, 71, 69, 62), "D major"),
        ((67, 70, 74, 72, 69, 75, 74, 66, 67, 67), "G minor"),
    ],
)
def test_the_key_of_a_tune(tune, key):
    assert hear(tones(tune)).key == key


def test_the_demo_is_described_as_it_was_written(demo):
    description = describe_audio(demo)
    assert (description.key, description.time_signature) == ("F major", "4/4")
    assert description.tempo_bpm == pytest.approx(107, abs=1.5)
    assert description.instruments[0] == "piano"


def test_silence_is_described_as_silence():
    description = describe_audio(Audio(torch.zeros(1, 8000), 8000))
    assert (description.prompt, description.key, description.tempo_bpm) == ("silence", None, None)
