"""Reading audio files, and the sound tracks of videos."""

from pathlib import Path

import av
import numpy as np
import torch
from av.container import InputContainer

from ..errors import MSTError
from ..files import open_input
from ..types import Audio
from .limits import require_audio, require_shape

_EXACT_LENGTHS = ("flac", "mp4")  # containers whose stated length is no estimate


def read_audio(path: str | Path) -> Audio:
    """The file's first sound track, at its own rate, channel count and level."""
    with open_input(Path(path)) as file:
        try:
            # With no protocols allowed, a playlist cannot send FFmpeg to other files or hosts.
            with av.open(
                file, "r", metadata_errors="ignore", options={"protocol_whitelist": "none"}
            ) as container:
                audio = _decode(container, str(path))
        except (av.FFmpegError, OSError) as error:
            raise MSTError(f"{path} is not an audio file, or is too damaged to read.") from error
    require_audio(audio, str(path))
    return audio


def _decode(container: InputContainer, name: str) -> Audio:
    if not container.streams.audio or container.streams.audio[0].codec_context is None:
        raise MSTError(f"{name} holds no sound track that can be read.")
    stream = container.streams.audio[0]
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
    if not samples:
        raise MSTError(f"{name} holds no audio samples.")
    if samples / rate - lost_s < 0.9 * max(stated_s - 0.2, samples / rate):
        raise MSTError(
            f"{name} is damaged or cut short: only {samples / rate - lost_s:.1f} s of it can be read."
        )
    return Audio(torch.from_numpy(np.concatenate(blocks).T).contiguous(), rate)
