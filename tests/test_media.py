"""Videos in and out, and sound and picture files as people have them."""

import struct
from pathlib import Path

import av
import pytest
import torch
from PIL import Image
from support import DEMO_PICTURE, SHARED, needs_shared, noise, shape, tones
from videos import FPS, Track, loudest_s, picture_packets, write_clip

from mst_core import Audio, MSTError, read_audio, read_record, write_audio, write_video
from mst_core.audio import ogg
from mst_core.audio.video import frame_at
from mst_core.features import shots
from mst_core.features.picture import is_picture, open_picture
from mst_core.types import PictureReading


def click(at_s, duration_s=3.0, rate=44_100, channels=2):
    time_s = torch.arange(round(duration_s * rate)) / rate - at_s
    wave = 0.8 * torch.cos(2 * torch.pi * 1000 * time_s) * torch.exp(-((time_s / 0.002) ** 2))
    return Audio(wave.repeat(channels, 1), rate)


def peak_s(audio):
    return int(audio.waveform[0].abs().argmax()) / audio.sample_rate


def pitch_hz(wave, rate):
    return int(torch.fft.rfft(wave).abs().argmax()) * rate / len(wave)


@pytest.mark.parametrize("suffix", [".mov", ".mkv"])
def test_the_track_marked_as_default_is_read(suffix, tmp_path):
    tracks = [Track(noise(1, 48_000, 48_000)), Track(click(1), is_default=True)]
    heard = read_audio(write_clip(tmp_path / f"a{suffix}", tracks))
    assert (heard.sample_rate, peak_s(heard)) == (44_100, pytest.approx(1, abs=0.025))


def test_a_track_that_cannot_be_decoded_gives_way_to_one_that_can(tmp_path):
    tracks = [Track(noise(2, 44_100, 44_100), 0, True, "pcm_s16le"), Track(click(1))]
    path = write_clip(tmp_path / "phone.mov", tracks)
    path.write_bytes(path.read_bytes().replace(b"sowt", b"zzzz"))
    with av.open(str(path)) as container:
        unknown = container.streams.audio[0].codec_context
    if unknown is not None:  # FFmpeg takes any unknown tag with 16 bits a sample for PCM
        content = bytearray(path.read_bytes())
        content[content.index(b"zzzz") + 22 : content.index(b"zzzz") + 24] = bytes(2)
        path.write_bytes(content)
    assert peak_s(read_audio(path)) == pytest.approx(1, abs=0.002)


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".mts"])
def test_a_videos_sound_comes_when_a_player_would_play_it(suffix, tmp_path):
    late = write_clip(tmp_path / f"late{suffix}", [Track(click(0.5, 1), 2)], start_s=5)
    assert peak_s(read_audio(late)) == pytest.approx(2.5, abs=0.003)
    holed = write_clip(tmp_path / f"holed{suffix}", [Track(click(7.5, 8), hole_s=(1, 2))])
    assert peak_s(read_audio(holed)) == pytest.approx(loudest_s(holed), abs=0.025)


def test_sound_with_no_picture_starts_at_its_first_sample(tmp_path):
    path = write_clip(tmp_path / "a.mka", [Track(click(0.5, 1), 2, codec="flac")], colours=())
    assert peak_s(read_audio(path)) == pytest.approx(0.5, abs=0.001)


@pytest.mark.parametrize("suffix", [".mp3", ".ogg"])
def test_files_joined_end_to_end_keep_their_pitch_and_length(suffix, tmp_path):
    parts = []
    for rate, channels in ((44_100, 1), (48_000, 2)):
        write_audio(
            Audio(tones([69], 2, rate).waveform.repeat(channels, 1), rate), tmp_path / f"a{suffix}"
        )
        parts.append((tmp_path / f"a{suffix}").read_bytes())
    (tmp_path / f"joined{suffix}").write_bytes(b"".join(parts))
    joined = read_audio(tmp_path / f"joined{suffix}")
    assert (len(joined.waveform), joined.duration_s) == (2, pytest.approx(4, abs=0.15))
    for half in joined.waveform[1].chunk(2):
        assert pitch_hz(half, joined.sample_rate) == pytest.approx(440, abs=1)


@pytest.mark.parametrize("fault", ["repeated headers", "overlong vendor"])
def test_an_ogg_whose_headers_a_tagger_spoilt_reads_like_a_clean_one(fault, tmp_path):
    write_audio(noise(2, 200_000, 44_100), tmp_path / "clean.ogg", "a comment")
    first, headers, sound, *rest = ogg._pages((tmp_path / "clean.ogg").read_bytes())
    if fault == "repeated headers":
        sound.segments[:0] = first.segments + headers.segments
    else:
        tags = headers.segments[0]
        headers.segments[0] = tags[:7] + struct.pack("<I", 2**31) + tags[11:]
    pages = (first, headers, sound, *rest)
    (tmp_path / "spoilt.ogg").write_bytes(b"".join(page.packed() for page in pages))
    clean, spoilt = (read_audio(tmp_path / f"{name}.ogg") for name in ("clean", "spoilt"))
    assert torch.equal(spoilt.waveform, clean.waveform)
    assert read_record(tmp_path / "spoilt.ogg") is None


def test_an_ogg_beyond_mending_names_its_tags_and_the_way_out(tmp_path):
    write_audio(tones([60]), tmp_path / "a.ogg")
    (tmp_path / "a.ogg").write_bytes((tmp_path / "a.ogg").read_bytes()[:300])
    with pytest.raises(MSTError, match=r"^a\.ogg has damaged Ogg headers or tags; export"):
        read_audio(tmp_path / "a.ogg")


def test_a_heic_photo_reads_like_its_jpeg(tmp_path):
    photo = open_picture(DEMO_PICTURE, 64)
    photo.save(tmp_path / "photo.heic", quality=90)
    assert is_picture(tmp_path / "photo.heic")
    read = open_picture(tmp_path / "photo.heic")
    assert read.size == photo.size
    means = [
        picture.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0)) for picture in (read, photo)
    ]
    assert means[0] == pytest.approx(means[1], abs=3)
    (tmp_path / "cut.heic").write_bytes((tmp_path / "photo.heic").read_bytes()[:-200])
    with pytest.raises(MSTError, match=r"cut\.heic is not a picture"):
        open_picture(tmp_path / "cut.heic")


@needs_shared
def test_the_recorded_faults_read_as_players_play_them():
    faults = SHARED / "faults"
    assert read_audio(faults / "two_rates.mp3").duration_s == pytest.approx(16, abs=0.15)
    assert read_audio(faults / "spatial_track_first.mov").duration_s == pytest.approx(3, abs=0.05)
    assert shape(read_audio(faults / "default_track_second.mkv"))[:2] == (44_100, 2)
    late = read_audio(faults / "late_audio.mov")
    begins_s = int((late.waveform.abs().amax(dim=0) > 0.01).nonzero()[0]) / late.sample_rate
    assert (begins_s, late.duration_s) == pytest.approx((2, 10), abs=0.02)
    assert min(open_picture(faults / "phone_photo.heic").size) > 100


@pytest.mark.parametrize(
    ("source", "output", "codec"),
    [
        ("a.mp4", "b.mp4", "libx264"),
        ("a.mp4", "b.mkv", "libx264"),
        ("a.mkv", "b.MOV", "libx264"),
        ("a.mov", "b.m4v", "mpeg4"),
        ("a.mkv", "b.webm", "libvpx-vp9"),
    ],
)
@pytest.mark.parametrize("start_s", [0, 3])
def test_a_video_keeps_its_picture_packets_and_the_time_of_its_sound(
    source, output, codec, start_s, tmp_path
):
    source, output = tmp_path / source, tmp_path / output
    write_clip(source, [Track(click(0.5, 2), 1)], codec=codec, start_s=start_s)
    write_video(read_audio(source), output, source)
    before, after = picture_packets(source), picture_packets(output)
    assert [content for _, content in after] == [content for _, content in before]
    assert [ms - after[0][0] for ms, _ in after] == [ms - before[0][0] for ms, _ in before]
    assert loudest_s(output) == pytest.approx(loudest_s(source), abs=0.005)


@pytest.mark.parametrize(("channels", "rate"), [(1, 8000), (3, 11_111), (6, 48_000), (8, 192_000)])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_video_takes_sound_of_any_shape(suffix, channels, rate, tmp_path):
    source = write_clip(tmp_path / "a.mp4", [], colours=["red"])
    write_video(click(0.5, 1, rate, channels), tmp_path / f"b{suffix}", source)
    heard = read_audio(tmp_path / f"b{suffix}")
    assert (len(heard.waveform), peak_s(heard)) == (channels, pytest.approx(0.5, abs=0.005))


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="needs newer PyAV")
def test_a_phones_upright_video_stays_upright(tmp_path):
    source = write_clip(tmp_path / "a.mov", [Track(click(1))], rotation=90)
    write_video(click(1), tmp_path / "b.mp4", source)
    assert frame_at(tmp_path / "b.mp4", 0).size == frame_at(source, 0).size == (48, 64)


def test_a_restyled_video_has_the_sound_of_the_restyled_audio(mst, clip):
    write_clip("film.mp4", [Track(clip)], ["red"] * 5)
    for output in ("out.mkv", "out.flac"):
        assert mst("restyle", "film.mp4", "-o", output, "--style", "harp")[0] == 0
    torch.testing.assert_close(
        read_audio("out.mkv").waveform, read_audio("out.flac").waveform, atol=1e-6, rtol=0
    )
    assert picture_packets("out.mkv") == picture_packets("film.mp4")
    assert read_record("out.mkv")["style"] == "harp"


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("song.flac", "out.mp4", "song.flac has no moving picture; end the output in .flac"),
        ("film.mp4", "out.webm", "out.webm cannot hold the picture of film.mp4"),
    ],
)
def test_a_video_that_cannot_be_made_is_refused_before_the_edit(
    source, output, message, mst, clip_file, monkeypatch
):
    write_clip("film.mp4", [Track(click(1))])
    monkeypatch.setattr("mst_core.transfer.restyle_takes", lambda *_, **__: pytest.fail("it began"))
    status, _, error = mst("restyle", source, "-o", output, "--style", "harp")
    assert (status, message in error, Path(output).exists()) == (1, True, False)


def test_write_video_never_replaces_its_source(tmp_path):
    source = write_clip(tmp_path / "a.mp4", [Track(click(1))])
    with pytest.raises(MSTError, match="also an input"):
        write_video(click(1), tmp_path / "new" / ".." / "a.mp4", source)


def test_a_video_as_the_storyboard_gives_the_shots_that_its_frames_give_the_node(
    mst, clip_file, monkeypatch
):
    def by_colour(pictures, _, clip):
        strongest = {
            max(range(3), key=picture.getpixel((30, 30)).__getitem__) for picture in pictures
        }
        return PictureReading(
            0.5, 0.5, " and ".join(["harp", "organ", "banjo"][n] for n in strongest)
        )

    monkeypatch.setattr(shots, "read_picture", by_colour)
    write_clip("film.mp4", [], ["red", "red", "green", "green", "blue", "blue", "red", "red"])
    with av.open("film.mp4") as container:
        frames = [frame.to_image() for frame in container.decode(video=0)][: round(4.6 * FPS)]
    of_frames = shots.read_storyboard(
        [""] * len(frames),
        lambda rows: [frames[row] for row in rows],
        [index / FPS for index in range(len(frames))],
        encoder="vit",
        image_weight=0.5,
    )
    assert str(of_frames) == "harp at 0 s, then organ at 2 s, then banjo at 4 s"
    status, out, _ = mst("restyle", clip_file, "-o", "out.flac", "--storyboard", "film.mp4")
    assert (status, str(of_frames) in out) == (0, True)
