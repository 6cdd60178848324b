"""Regions, loops and stems, with plain signals in place of a restyle."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import noise, quick

from mst_core import Audio, EditSettings, MSTError, remix
from mst_core.audio.regions import Region, crossfade_gains
from mst_core.audio.stems import without_vocals

RATE = 8000


def crossfade(leaving, coming):
    falling, rising = crossfade_gains(leaving, coming)
    return falling * leaving + rising * coming


def sine(hertz, samples, level=0.5):
    return Audio(level * torch.sin(2 * torch.pi * hertz / RATE * torch.arange(samples))[None], RATE)


@quick
@given(st.floats(0, 2.7), st.floats(0.11, 3), st.floats(0, 2), st.booleans())
def test_only_the_region_and_its_fades_change_and_no_join_clicks(start, length, fade, loop):
    song, end = sine(30, 3 * RATE), min(3, start + length)
    region = Region(song, start, end, fade, loop)
    excerpt = region.excerpt()
    result = region.join(sine(47, excerpt.waveform.shape[1])).waveform[0]

    time = np.arange(3 * RATE) / RATE
    turns = (-3, 0, 3) if loop else (0,)
    near = sum((start - fade - 1e-3 < time + t) & (time + t < end + fade + 1e-3) for t in turns) > 0
    inside = (start + 0.13 < time) & (time < end - 0.01)
    assert torch.equal(result[~near], song.waveform[0, ~near])
    assert (result != song.waveform[0])[inside].float().sum() >= 0.95 * inside.sum()
    steps = result.diff(append=result[:1] if loop else None).abs()
    assert steps.max() < 0.1  # a cut would jump by up to 1
    torch.testing.assert_close(region.join(excerpt).waveform, song.waveform, atol=1e-5, rtol=0)


@pytest.mark.parametrize("likeness", [-0.4, 0, 0.6, 1])
def test_a_crossfade_keeps_the_level_however_alike_the_two_are(likeness):
    first, other = (noise(1, 200_000, RATE, seed).waveform for seed in (0, 1))
    second = likeness * first + (1 - likeness**2) ** 0.5 * other
    assert crossfade(first, second).view(10, -1).std(dim=1).tolist() == pytest.approx(
        [0.1] * 10, rel=0.03
    )


def test_a_crossfade_of_loud_music_does_not_clip():
    first, second = (noise(1, 9000, RATE, seed).waveform.sign() * 0.9 for seed in (0, 1))
    assert crossfade(first, second).abs().max() <= 0.9501


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (2, 1, r"end \(1 s\) must come after start \(2 s\)"),
        (-1, 1, "start must be between"),
        (4, None, "start is 4 s, but the audio lasts only 3.00 s"),
        (1, 9, "end is 9 s, but the audio lasts only 3.00 s"),
        (2.99, None, "must last at least 0.1 s"),
    ],
)
def test_a_reversed_or_outlying_region_is_refused_in_plain_words(start, end, message):
    with pytest.raises(MSTError, match=message):
        Region(sine(30, 3 * RATE), *_checked(start, end), 0.5, False)


def _checked(start, end):
    settings = EditSettings(start=start, end=end)
    return settings.start, settings.end


def test_the_voice_is_never_touched_and_the_band_gives_way_where_they_would_clip():
    voice, band = sine(200, RATE, 0.7), sine(55, RATE, 0.9)
    voice.waveform[:, : RATE // 2] = 0
    mix = remix(voice, band)
    assert torch.equal(mix.vocals.waveform, voice.waveform)
    assert torch.equal(mix.audio.waveform, voice.waveform + mix.backing.waveform)
    assert torch.equal(mix.backing.waveform[:, :3000], band.waveform[:, :3000])
    assert 0.9 < mix.audio.waveform.abs().max() <= 1 + 1e-5


def test_a_stem_at_another_rate_and_in_mono_is_brought_in_line():
    voice = Audio(torch.sin(2 * torch.pi * 200 / 16_000 * torch.arange(16_100))[None] / 2, 16_000)
    mix = remix(voice, Audio(torch.zeros(2, RATE), RATE)).audio.waveform
    torch.testing.assert_close(
        mix[:, 200:-200], sine(200, RATE).waveform.expand(2, -1)[:, 200:-200], atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("fault", ["late", "louder", "shorter"])
def test_a_stem_that_would_leave_a_second_singer_is_refused(fault):
    voice, band = (noise(1, 2 * RATE, RATE, seed).waveform for seed in (0, 1))
    song = Audio(voice + band, RATE)
    torch.testing.assert_close(without_vocals(song, Audio(voice, RATE)).backing.waveform, band)
    wrong = {"late": voice.roll(20), "louder": 2 * voice, "shorter": voice[:, :RATE]}[fault]
    with pytest.raises(MSTError, match="The vocals"):
        without_vocals(song, Audio(wrong, RATE))
