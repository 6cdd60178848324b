"""Reading audio files, and the sound tracks of videos."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import soxr
import torch
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.container import InputContainer

from ..errors import MSTError, bare_name
from ..files import open_input
from ..types import Audio
from . import ogg
from .limits import MAX_SECONDS, require_audio, require_shape
from .media import open_media, picture_track, read_tag, sound_track, start_s

_EXACT_LENGTHS = ("flac", "mp4")  # containers whose stated length is no estimate
_JITTER_S = 0.015  # a video's clock may be this far from the count of its samples
_LONGEST_PAUSE_S = 10  # a broadcast stream's clock has been reset if it jumps further
_GLITCH_S = 0.5  # a shorter stretch in another format does not decide the format of the whole
_BLOCK_SAMPLES = 2**23  # the system takes memory back only in blocks of 32 MB or more


def read_audio(path: str | Path) -> Audio:
    """The sound track that a player would play, at its own rate, channel count and level.

    In a video, sample 0 is at the video's 0:00, with silence wherever the track has no sound.
    """
    name, stretches = bare_name(path), []
    for part in _parts(Path(path)):
        with _opened(part) as (container, stream):
            _require_short_enough(container, stream, name)
        with _opened(part) as (container, stream):
            stretches += _decode(container, stream, name)
        rate, channels = _shared_format(stretches)
        require_shape(name, channels, rate, sum(one.samples / one.rate for one in stretches))
    blocks = deque(block for stretch in stretches for block in stretch.take(rate, channels))
    planes, filled = np.empty((channels, sum(map(len, blocks))), np.float32), 0
    while blocks:  # each is freed once it is copied, so the song is never in memory twice
        planes[:, filled : filled + len(blocks[0])] = blocks[0].T
        filled += len(blocks.popleft())
    audio = Audio(torch.from_numpy(planes), rate)
    require_audio(audio, name)
    return audio


def read_comment(path: str | Path) -> str:
    """The file's comment tag, or nothing."""
    with _opened(path) as (container, _):
        return read_tag(container, "comment")


def _parts(path: Path) -> Iterator[Path]:
    """The file itself, or each of the Ogg files that it joins, as FFmpeg reads only like ones."""
    with open_input(path) as file:
        links = ogg.links(ogg.content_of(file))
    if len(links) == 1:
        yield path
        return
    with TemporaryDirectory() as folder:
        for link in links:
            Path(folder, path.name).write_bytes(link)
            yield Path(folder, path.name)


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[InputContainer, AudioStream]]:
    name = bare_name(path)
    damaged = f"{name} is not an audio file, or is too damaged to read; export it again as WAV."
    with open_media(path, damaged) as container:
        if (stream := sound_track(container)) is None:
            raise MSTError(f"{name} holds no sound track that can be read; give a file with sound.")
        yield container, stream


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


@dataclass
class _Stretch:
    """Sound in one format. A file has several if it was joined from unlike files."""

    rate: int
    channels: int
    kind: tuple[object, ...]
    blocks: list[np.ndarray] = field(default_factory=list)  # each (samples, channels)
    samples: int = 0
    joined: int = 0  # how many of `blocks` are large ones, made by joining small ones
    # Interleaved, because PyAV cannot hand over eight or more planes.
    to_float: av.AudioResampler = field(default_factory=lambda: av.AudioResampler(format="flt"))

    def add(self, frame: AudioFrame, after_s: float) -> float:
        """Append `frame` after that much silence, or less its start. Returns the seconds added."""
        new = [out.to_ndarray().reshape(-1, self.channels) for out in self.to_float.resample(frame)]
        if (pause := round(after_s * self.rate)) > 0:
            new.insert(0, np.zeros((pause, self.channels), np.float32))
        elif pause and new:
            new[0] = new[0][-pause:]
        self.blocks += new
        before, added = self.samples, sum(map(len, new))
        self.samples += added
        if self.samples // _BLOCK_SAMPLES > before // _BLOCK_SAMPLES:
            self.blocks[self.joined :] = [np.concatenate(self.blocks[self.joined :])]
            self.joined += 1
        return added / self.rate

    def take(self, rate: int, channels: int) -> list[np.ndarray]:
        """Hand over its blocks in that format, keeping none."""
        blocks, self.blocks = self.blocks, []
        if (rate, channels) == (self.rate, self.channels):
            return blocks
        wave = soxr.resample(np.concatenate(blocks), self.rate, rate)
        if self.channels == 1:
            return [wave.repeat(channels, axis=1)]
        return [np.pad(wave[:, :channels], ((0, 0), (0, max(0, channels - self.channels))))]


def _decode(container: InputContainer, stream: AudioStream, name: str) -> list[_Stretch]:
    is_exact = any(kind in container.format.name for kind in _EXACT_LENGTHS)
    stated_s = float((stream.duration or 0) * (stream.time_base or 0)) if is_exact else 0.0
    zero_s = start_s(container) if picture_track(container) else None
    may_reset = container.format.flags & av.format.Flags.ts_discont.value
    stretches: list[_Stretch] = []
    total_s = lost_s = 0.0
    for frame, gap_s in _frames(container, stream):
        rate, channels = frame.sample_rate, frame.layout.nb_channels
        kind = rate, channels, frame.layout.name, frame.format.name
        lost_s += gap_s
        if zero_s is not None and frame.time is not None:
            late_s = frame.time - zero_s - total_s
            if may_reset and stretches and not -1 < late_s < _LONGEST_PAUSE_S:
                zero_s += late_s
            elif abs(late_s) > _JITTER_S or not stretches:
                gap_s = late_s
        require_shape(name, channels, rate, max(stated_s, total_s + gap_s))
        if not stretches or stretches[-1].kind != kind:
            stretches.append(_Stretch(rate, channels, kind))
        total_s += stretches[-1].add(frame, gap_s)
    if not (stretches := [stretch for stretch in stretches if stretch.samples]):
        raise MSTError(f"{name} holds no audio samples; export it again.")
    if total_s - lost_s < 0.9 * max(stated_s - 0.2, total_s):
        raise MSTError(
            f"{name} is damaged or cut short, as only {total_s - lost_s:.1f} s of it can be read; "
            "copy or export it again."
        )
    # FFmpeg drops the last few samples of an Ogg Vorbis file that has only one page of sound.
    missing = (stream.duration or 0) - stretches[0].samples
    is_vorbis = (container.format.name, stream.codec_context.name) == ("ogg", "vorbis")
    if is_vorbis and len(stretches) == 1 and 0 < missing <= 1024:
        stretches[0].blocks.append(np.zeros((missing, channels), np.float32))
    return stretches


def _frames(container: InputContainer, stream: AudioStream) -> Iterator[tuple[AudioFrame, float]]:
    """Each frame, with the seconds of damaged packets before it, for which silence stands in."""
    gap_s, has_begun = 0.0, False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # at either end, usually a tag
            gap_s += float((packet.duration or 0) * (packet.time_base or 0)) * has_begun
            continue
        for frame in frames:
            yield frame, gap_s
            gap_s, has_begun = 0.0, True


def _shared_format(stretches: list[_Stretch]) -> tuple[int, int]:
    """The highest rate, and the most channels, of any of them."""
    long = [one for one in stretches if one.samples > _GLITCH_S * one.rate] or stretches
    return max(one.rate for one in long), max(one.channels for one in long)
