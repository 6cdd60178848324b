"""Reading audio files, and the sound tracks of videos."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import torch
from av.audio.stream import AudioStream
from av.container import InputContainer

from ..errors import MSTError
from ..types import Audio
from .limits import MAX_SECONDS, require_audio, require_shape
from .media import open_media, read_tag

_EXACT_LENGTHS = ("flac", "mp4")  # containers whose stated length is no estimate


def read_audio(path: str | Path) -> Audio:
    """The file's first sound track, at its own rate, channel count and level."""
    with _opened(path) as (container, stream):
        _require_short_enough(container, stream, str(path))
    with _opened(path) as (container, stream):
        audio = _decode(container, stream, str(path))
    require_audio(audio, str(path))
    return audio


def read_comment(path: str | Path) -> str:
    """The file's comment tag, or nothing."""
    with _opened(path) as (container, _):
        return read_tag(container, "comment")


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[InputContainer, AudioStream]]:
    with open_media(path, f"{path} is not an audio file, or is too damaged to read.") as container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise MSTError(f"{path} holds no sound track that can be read.")
        yield container, container.streams.audio[0]


def _require_short_enough(container: InputContainer, stream: AudioStream, name: str) -> None:
    """Adds up the packets without decoding or keeping any, as a stated length may be a guess."""
    tick_s, total_s = float(stream.time_base or 0), 0.0
    for packet in container.demux(stream):
        # Ogg can give its last packet a negative duration, which arrives as an unsigned one.
        total_s += tick_s * (ticks if (ticks := packet.duration or 0) < 2**31 else 0)
        if total_s > MAX_SECONDS:
            break
    codec = stream.codec_context
    if codec.channels and codec.sample_rate:
        require_shape(name, codec.channels, codec.sample_rate, total_s)


def _decode(container: InputContainer, stream: AudioStream, name: str) -> Audio:
    is_exact = any(kind in container.format.name for kind in _EXACT_LENGTHS)
    stated_s = float((stream.duration or 0) * (stream.time_base or 0)) if is_exact else 0.0
    # Interleaved, because PyAV cannot hand over eight or more planes.
    resampler = av.AudioResampler(format="flt")
    blocks: list[np.ndarray] = []
    rate, samples, lost_s, gap_s = 0, 0, 0.0, 0.0
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # at either end, usually a tag
            gap_s += float((packet.duration or 0) * (packet.time_base or 0)) if blocks else 0
            continue
        for frame in frames:
            rate = rate or frame.sample_rate
            channels = frame.layout.nb_channels
            if frame.sample_rate != rate or (blocks and channels != blocks[0].shape[1]):
                raise MSTError(
                    f"{name} changes its sample rate or channels part-way; convert it to WAV first."
                )
            require_shape(name, channels, rate, max(stated_s, samples / rate))
            new = [out.to_ndarray().reshape(-1, channels) for out in resampler.resample(frame)]
            if gap_s:  # silence in place of a damaged packet keeps what follows in time
                new.insert(0, np.zeros((round(gap_s * rate), channels), np.float32))
                lost_s, gap_s = lost_s + gap_s, 0.0
            blocks += new
            samples += sum(map(len, new))
    # FFmpeg drops the last few samples of an Ogg Vorbis file that has only one page of sound.
    missing = (stream.duration or 0) - samples
    if (
        blocks
        and (container.format.name, stream.codec_context.name) == ("ogg", "vorbis")
        and 0 < missing <= 1024
    ):
        blocks.append(np.zeros((missing, channels), np.float32))
    if not samples:
        raise MSTError(f"{name} holds no audio samples.")
    if samples / rate - lost_s < 0.9 * max(stated_s - 0.2, samples / rate):
        raise MSTError(
            f"{name} is damaged or cut short: only {samples / rate - lost_s:.1f} s of it can be read."
        )
    planes = np.empty((channels, sum(map(len, blocks))), np.float32)
    np.concatenate(blocks, out=planes.T)
    return Audio(torch.from_numpy(planes), rate)
