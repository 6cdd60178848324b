"""Reading, writing, conforming and loudness."""

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import DEMO_PICTURE, lufs, noise, quick, shape, tones

from mst_core import Audio, MSTError, read_audio, write_audio
from mst_core.audio.conform import conform, mono
from mst_core.audio.loudness import CEILING, limit, loudness_lufs, set_loudness
from mst_core.audio.read import read_comment
from mst_core.audio.write import FORMATS
from mst_core.files import atomic


@pytest.mark.parametrize("suffix", [*FORMATS, ".WAV"])
def test_every_format_gives_back_the_same_samples_in_time(suffix, tmp_path):
    audio = conform(tones([60, 67, 72], rate=48_000), noise(2, 70_001, 48_000))
    write_audio(audio, tmp_path / f"out{suffix}")
    back = read_audio(tmp_path / f"out{suffix}")
    assert shape(back) == shape(audio)
    assert (back.waveform - audio.waveform).norm() < 0.1 * audio.waveform.norm()


@pytest.mark.parametrize(
    ("subtype", "channels"), [("PCM_U8", 1), ("PCM_16", 8), ("PCM_24", 6), ("DOUBLE", 2)]
)
def test_a_wav_reads_as_libsndfile_reads_it(subtype, channels, tmp_path):
    soundfile.write(
        tmp_path / "a.wav", noise(channels, 5000, 8000).waveform.T.numpy(), 8000, subtype
    )
    expected = soundfile.read(tmp_path / "a.wav", always_2d=True)[0].T
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav").waveform, expected, atol=1e-6)


def test_a_format_that_cannot_hold_the_audio_is_refused(tmp_path):
    with pytest.raises(MSTError, match=r"cannot hold 6 channel\(s\) at 48000 Hz"):
        write_audio(noise(6, 4800, 48_000), tmp_path / "out.mp3")
    assert not list(tmp_path.iterdir())


def test_a_cut_off_flac_is_refused(clip_file):
    clip_file.write_bytes(clip_file.read_bytes()[:60_000])
    with pytest.raises(MSTError, match="damaged"):
        read_audio(clip_file)


def test_a_picture_has_no_sound_track():
    with pytest.raises(MSTError, match="no sound track"):
        read_audio(DEMO_PICTURE)


def test_a_playlist_is_not_followed(clip_file, monkeypatch):
    monkeypatch.chdir(clip_file.parent)
    playlist = clip_file.with_name("list.wav")
    playlist.write_text(f"ffconcat version 1.0\nfile {clip_file.name}\n")
    with pytest.raises(MSTError, match="not an audio file"):
        read_audio(playlist)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros(4000 * 3602, np.float32), "limit of 60 minutes"),
        (np.zeros(10), "at least"),
        (np.full(999, np.nan), "NaN"),
    ],
)
def test_unusable_samples_are_refused(samples, message, tmp_path):
    soundfile.write(tmp_path / "a.wav", samples, 4000, "FLOAT")
    with pytest.raises(MSTError, match=message):
        read_audio(tmp_path / "a.wav")


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted(path):
        with atomic(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted(tmp_path / "out")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@quick
@given(
    st.integers(1, 2),
    st.integers(1, 8),
    st.integers(400, 9000),
    st.sampled_from([8000, 44_100, 96_000]),
)
def test_conforming_gives_exactly_the_shape_asked_for(sides, channels, samples, rate):
    like = noise(channels, samples, rate)
    out = conform(noise(sides, 3000, 44_100), like)
    assert shape(out) == shape(like)
    assert out.waveform.isfinite().all()


def test_resampling_adds_no_delay():
    click = Audio(torch.eye(1, 44_100).roll(4410), 44_100)
    assert conform(click, noise(1, 96_000, 96_000)).waveform.argmax() == 9600


def test_surround_speakers_keep_their_share():
    like = Audio(
        noise(6, 9000, 48_000).waveform * torch.tensor([1, 1, 0.5, 0.2, 0, 0])[:, None], 48_000
    )
    out = conform(noise(2, 9000, 48_000, seed=1), like)
    torch.testing.assert_close(out.waveform.norm(dim=1), like.waveform.norm(dim=1))


def test_channels_in_opposite_phase_do_not_cancel():
    wave = tones([60]).waveform
    torch.testing.assert_close(mono(Audio(torch.cat([wave, -wave]), 22_050), 22_050), wave[0])


@pytest.mark.parametrize(("gain", "seconds"), [(1, 2), (1e-5, 2), (1, 0.1)])
def test_a_full_scale_1_khz_sine_reads_minus_3_lufs_however_short_or_faint(gain, seconds):
    sine = gain * torch.sin(2 * torch.pi * 1000 * torch.arange(int(48_000 * seconds)) / 48_000)
    assert loudness_lufs(Audio(sine[None], 48_000)) == pytest.approx(
        -3.01 + 20 * np.log10(gain), abs=0.1
    )


@quick
@given(st.floats(0.01, 3.5))
def test_loudness_is_matched_without_clipping(gain):
    like = Audio(gain * noise(1, 44_100, 22_050).waveform, 22_050)
    out = tones([60, 64, 67, 72], harmonics=5, decay=8)
    set_loudness(out, loudness_lufs(like))
    assert lufs(out) == pytest.approx(lufs(like), abs=0.5)
    assert out.waveform.abs().max() <= CEILING + 1e-6


def test_the_limiter_touches_only_the_surroundings_of_a_peak():
    audio = noise(2, 44_100, 44_100)
    audio.waveform[0, 22_050] = 3
    limited = limit(audio).waveform
    assert limited.abs().max() == pytest.approx(CEILING)
    torch.testing.assert_close(limited[:, :20_000], audio.waveform[:, :20_000])


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_short_oggs_are_not_taken_for_endless_ones(rate, tmp_path):
    for seconds in (0.3, 0.5, 0.7, 0.9):
        write_audio(tones([60], seconds, rate), tmp_path / f"{seconds}.ogg")
        assert read_audio(tmp_path / f"{seconds}.ogg").duration_s == pytest.approx(
            seconds, abs=0.03
        )


def test_a_tag_that_is_not_utf8_is_read_as_text_that_can_be_saved(tmp_path):
    path = tmp_path / "old.wav"
    write_audio(Audio(torch.zeros(1, 8000), 8000), path, comment="cafXY au lait")
    path.write_bytes(path.read_bytes().replace(b"cafXY", b"caf\xe9\xe9"))
    assert read_audio(path).duration_s == 1
    assert read_comment(path) == "caf au lait"
