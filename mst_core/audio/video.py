"""A video's frames, and a copy of its picture with another sound."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from fractions import Fraction
from heapq import merge
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.video.stream import VideoStream
from PIL import Image

from ..errors import MSTError, bare_name
from ..files import atomic, is_full_disk, require_output, require_suffix
from ..types import Audio
from .conform import resample
from .media import open_media, picture_track, start_s

# FFmpeg's container and sound codec. Each sound codec is one that the container's players have.
VIDEO_FORMATS = {
    ".mp4": ("mp4", "aac"),
    ".m4v": ("mp4", "aac"),
    ".mov": ("mov", "aac"),
    ".mkv": ("matroska", "flac"),
    ".webm": ("webm", "libopus"),
}
# The tags come before the packets, so that they outlast a cut, and have no checksum of their own.
_MUXER_OPTIONS = {
    "mp4": {"movflags": "+faststart"},
    "mov": {"movflags": "+faststart"},
    "matroska": {"write_crc32": "0"},
    "webm": {},
}
_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")
_BITS_PER_CHANNEL_S = 128_000
_USUAL_RATE_HZ = 48_000
_BLOCK = 2**15
_TRIAL_PACKETS = 60


def is_video(path: Path) -> bool:
    """Whether a sound or video file has a moving picture."""
    with _opened(path) as container:
        return picture_track(container) is not None


def frame_times_s(path: Path) -> list[float]:
    """When a player shows each frame, in order. Nothing is decoded."""
    with _opened(path) as container:
        stream, zero_s = _picture(container, path), start_s(container)
        ticks = {p.pts for p in container.demux(stream) if p.pts is not None and not p.is_discard}
        times_s = {max(0.0, float(tick * (stream.time_base or 0)) - zero_s) for tick in ticks}
    if not times_s:
        raise MSTError(f"{bare_name(path)} has no frames with times; export it again as MP4.")
    return sorted(times_s)


def frame_at(path: Path, time_s: float) -> Image.Image:
    """What a player shows `time_s` into a video."""
    with _opened(path) as container:
        stream = _picture(container, path)
        clock_s = time_s + start_s(container)
        container.seek(round(clock_s * av.time_base))
        shown = None
        for frame in container.decode(stream):
            if shown is not None and (frame.time or 0) > clock_s + 1e-6:
                break
            shown = frame
        if shown is None:
            raise MSTError(f"{bare_name(path)} has no frame at {time_s:.1f} s; export it again.")
        width = round(shown.width * (stream.sample_aspect_ratio or 1))
        return shown.to_image(width=width, height=shown.height).rotate(shown.rotation, expand=True)


def require_video(like: Audio, path: Path, source: Path) -> None:
    """Refuse now, rather than after the slow work, what `write_video` would refuse."""
    start = Audio(like.waveform[:, :_BLOCK], like.sample_rate)
    with TemporaryDirectory() as folder:
        _mux(start, Path(folder, "trial"), path, source, "", _TRIAL_PACKETS)


def write_video(audio: Audio, path: str | Path, source: str | Path, comment: str = "") -> None:
    """Write the picture of the video `source`, packet for packet, with `audio` as its only sound.

    `audio` starts at the video's 0:00, as `read_audio` gives it. The suffix picks the container.
    """
    path, source = Path(path), Path(source)
    require_output(path, [source])
    with atomic(path) as scratch:
        _mux(audio, scratch, path, source, comment)


def _mux(
    audio: Audio, scratch: Path, path: Path, source: Path, comment: str, most: int | None = None
) -> None:
    container, codec = VIDEO_FORMATS[require_suffix(path, VIDEO_FORMATS)]
    options = {"fflags": "+bitexact", **_MUXER_OPTIONS[container]}  # nothing random or dated
    with _opened(source) as original:
        picture = _picture(original, source)
        try:
            with av.open(str(scratch.absolute()), "w", container, container_options=options) as out:
                if comment:
                    out.metadata["comment"] = comment
                pictures = islice(_copied(original, picture, out), most)
                sounds = _encoded(audio, start_s(original), codec, out)
                for packet in merge(pictures, sounds, key=_decoding_time):
                    out.mux(packet)
        except (av.FFmpegError, OSError, ValueError) as error:
            if is_full_disk(error):
                raise MSTError(
                    f"The disk is too full for {bare_name(path)}; free some space."
                ) from error
            other = "save the sound alone as .flac" if container == "matroska" else "use .mkv"
            raise MSTError(
                f"{bare_name(path)} cannot hold the picture of {bare_name(source)} with "
                f"{len(audio.waveform)} channel(s) of sound; {other}."
            ) from error


def _copied(
    original: InputContainer, picture: VideoStream, out: OutputContainer
) -> Iterator[av.Packet]:
    """The stream is added at once, as all must be there before the first packet is written."""
    copy = out.add_stream_from_template(picture, opaque=True)
    # Some containers state these in place of the codec.
    if picture.average_rate:
        copy.codec_context.framerate = picture.average_rate
    if picture.sample_aspect_ratio:
        copy.codec_context.sample_aspect_ratio = picture.sample_aspect_ratio
    if picture.codec_context.codec_tag == "hvc1":  # Apple's players refuse FFmpeg's own tag
        copy.codec_context.codec_tag = "hvc1"

    def moved(packet: av.Packet) -> av.Packet:
        packet.stream = copy
        return packet

    return (moved(packet) for packet in original.demux(picture) if packet.size)


def _encoded(audio: Audio, zero_s: float, codec: str, out: OutputContainer) -> Iterator[av.Packet]:
    rates = av.Codec(codec, "w").audio_rates
    rate = audio.sample_rate if not rates or audio.sample_rate in rates else _USUAL_RATE_HZ
    wave, layout = (
        resample(audio.waveform, audio.sample_rate, rate),
        _LAYOUTS[len(audio.waveform) - 1],
    )
    stream: Any = out.add_stream(codec, rate, layout=layout)
    if codec == "flac":
        stream.codec_context.format = "s32"
    else:
        stream.codec_context.bit_rate = len(wave) * min(_BITS_PER_CHANNEL_S, 3 * rate)

    def packets() -> Iterator[av.Packet]:
        for index, block in enumerate(wave.split(_BLOCK, dim=1)):
            samples = np.ascontiguousarray(block.T.numpy()).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(samples, "flt", layout)
            frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
            frame.pts = round(zero_s * rate) + index * _BLOCK
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return packets()


def _decoding_time(packet: av.Packet) -> float:
    ticks = packet.pts if packet.dts is None else packet.dts
    return float((ticks or 0) * (packet.time_base or 0))


def _picture(container: InputContainer, path: Path) -> VideoStream:
    if (stream := picture_track(container)) is None:
        raise MSTError(f"{bare_name(path)} has no moving picture; give a video.")
    if stream.codec_context is None:
        raise MSTError(
            f"The picture of {bare_name(path)} is of an unknown kind; export it as H.264."
        )
    return stream


def _opened(path: Path) -> AbstractContextManager[InputContainer]:
    return open_media(path, f"The picture in {bare_name(path)} cannot be read; export it again.")
