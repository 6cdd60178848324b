"""The whole restyle, on the shipped weights."""

import copy

import numpy as np
import pytest
import torch
from charts import part
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SHARED, lufs, needs_shared, offset_ms, quick, shape, tones, with_gap

from mst_core import Audio, EditSettings, MSTError, compare, load_starter, read_audio, restyle
from mst_core.audio.conform import conform, mono
from mst_core.features.clap import embed_audio, embed_texts
from mst_core.features.spectrum import tuning_semitones

STYLES = (
    "a metal band with distortion",
    "church organ",
    "a music box melody",
    "techno with synths",
)


def score(source, result, name="melody_kept", style=""):
    return compare(source, result, style).scores[name].value


@pytest.mark.parametrize("style", [*STYLES, "lush violins", "a choir", "smoky jazz", "flute"])
def test_a_result_drops_back_onto_the_timeline(style, demo):
    before = demo.waveform.clone()
    played = restyle(demo, style)
    result = played.audio
    assert torch.equal(demo.waveform, before)
    assert shape(result) == shape(demo)
    assert abs(offset_ms(demo, result)) < 10
    assert lufs(result) == pytest.approx(lufs(demo), abs=1)
    assert result.waveform.abs().max() < 1
    assert np.corrcoef(result.waveform)[0, 1] < 0.99
    comparison = compare(demo, result)
    # Half of the chroma is the backing, which a band plays in its own way.
    assert comparison.scores["melody_kept"].value > 0.6
    assert len(part(played.arrangement.tracks, "melody")) == len(played.arrangement.sheet.melody)
    assert not comparison.near_copy


@settings(quick, max_examples=8)
@given(
    st.sampled_from([8000, 22_050, 48_000, 96_000]),
    st.integers(1, 3),
    st.floats(0.11, 3),
    st.floats(0.05, 1),
)
def test_any_rate_channels_length_and_strength_come_back_in_shape(
    clip, rate, channels, seconds, strength
):
    source = conform(
        Audio(clip.waveform[:, 4410:], 44_100),
        Audio(torch.ones(channels, int(seconds * rate)), rate),
    )
    source = Audio(0.5 * source.waveform / source.waveform.abs().max(), rate)
    result = restyle(source, "harp", EditSettings(strength=strength)).audio
    assert shape(result) == shape(source)
    assert 0.01 < result.waveform.abs().max() < 1


def test_each_result_is_heard_as_its_own_style_and_none_is_without_the_flow(demo):
    def heard(backbone):
        results = [restyle(demo, style, backbone=backbone).audio for style in STYLES]
        likeness = torch.stack([embed_texts(STYLES) @ embed_audio(result) for result in results])
        return (likeness - likeness.mean(dim=0)).argmax(dim=1).tolist()

    still = copy.copy(load_starter())
    still.reads_wishes = False
    still.run = lambda _, conditions, loop: loop(dict.fromkeys(conditions, lambda x, _: 0 * x))
    assert heard(load_starter()) == [0, 1, 2, 3]
    assert len(set(heard(still))) == 1


def test_style_rises_with_strength_from_the_source_itself(demo):
    def gained(strength):
        results = {
            style: restyle(demo, style, EditSettings(strength=strength)).audio for style in STYLES
        }
        return np.mean(
            [score(demo, result, "style_gained", style) for style, result in results.items()]
        )

    gains = [gained(strength) for strength in (0, 0.25, 0.5, 0.75, 1)]
    assert gains[0] == 0
    # The starter's style is nearly whole at 0.5. Above that, takes differ by more than it rises.
    assert gains[0] < gains[1] < min(gains[2:]), gains
    assert np.ptp(gains[2:]) < 0.25 * max(gains), gains


@pytest.mark.parametrize("strength", [0.5, 0.85])
def test_the_same_strength_sounds_the_same_whatever_the_gap_between_velocities(strength, clip):
    weak, usual, strong = (
        restyle(
            clip, "metal", EditSettings(strength=strength), backbone=with_gap(load_starter(), scale)
        ).audio.waveform
        for scale in (0.25, 1.0, 4.0)
    )
    for other in (weak, strong):
        assert (other - usual).norm() < 0.25 * (usual - clip.waveform).norm()


def test_exact_guidance_on_the_starter_says_what_it_used(clip):
    assert "fast guidance was used" in str(restyle(clip, "pop", EditSettings(guidance="exact")))


def test_a_tiny_strength_is_nearly_the_source(clip):
    result = restyle(clip, "metal", EditSettings(strength=0.01)).audio
    assert (result.waveform - clip.waveform).norm() < 0.25 * clip.waveform.norm()


def test_melody_guidance_keeps_more_of_the_harmony(demo):
    kept = [
        score(demo, restyle(demo, "jazz", EditSettings(melody=melody)).audio) for melody in (0, 1)
    ]
    assert kept[1] > kept[0] + 0.02


def test_a_seed_repeats_and_leaves_the_global_generator_alone(clip):
    load_starter()
    state = torch.get_rng_state()
    first, again, other = (
        restyle(clip, "pop", EditSettings(seed=seed)).audio.waveform for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_result_follows_the_sources_tuning_and_dynamics():
    phrase = tones(
        [pitch - 0.3 for pitch in (60, 64, 67, 72, 67, 64)], harmonics=4, decay=3
    ).waveform
    source = Audio(torch.cat([phrase, 0 * phrase, phrase / 8], dim=1), 22_050)
    result = restyle(source, "rock").audio
    loud, rest, soft = (part[:, 15_000:-15_000].std() for part in result.waveform.chunk(3, dim=1))
    assert tuning_semitones(mono(result, 22_050)) == pytest.approx(-0.3, abs=0.06)
    assert 20 * torch.log10(loud / soft) == pytest.approx(18, abs=2.5)
    assert rest < loud / 1000


def test_a_song_longer_than_a_chunk_keeps_its_tune_and_timing_to_the_end(demo):
    song = Audio(demo.waveform.repeat(1, 4), demo.sample_rate)
    last = Audio(restyle(song, "marimba").audio.waveform.chunk(4, dim=1)[-1], demo.sample_rate)
    assert score(demo, last) > score(demo, restyle(demo, "marimba").audio) - 0.04
    assert abs(offset_ms(demo, last)) < 10


def test_progress_runs_from_nothing_to_everything(clip):
    seen = []
    restyle(clip, "folk", EditSettings(steps=4), on_step=lambda *step: seen.append(step))
    assert seen == [(done, 6) for done in range(7)]


def test_hiss_has_no_tune_to_restyle():
    hiss = 0.1 * torch.randn(1, 66_000, generator=torch.Generator().manual_seed(0))
    with pytest.raises(MSTError, match="No notes"):
        restyle(Audio(hiss, 22_050), "piano")


def test_a_wrongly_shaped_tensor_is_explained():
    with pytest.raises(MSTError, match="9000 channels"):
        restyle(Audio(torch.zeros(9000, 2), 8000), "jazz")


@needs_shared
@pytest.mark.parametrize("name", ["hungarian_dance", "lets_go_fishin"])
def test_a_real_recording_keeps_its_tune(name):
    song = read_audio(SHARED / "music" / f"{name}.ogg")
    source = Audio(
        song.waveform[:, 30 * song.sample_rate : 38 * song.sample_rate], song.sample_rate
    )
    result = restyle(source, "harp and flute").audio
    assert score(source, result) > 0.6
    assert abs(offset_ms(source, result)) < 10
