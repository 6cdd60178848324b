"""Writing audio files. Every format here gives back the exact number of samples."""

import io
from pathlib import Path
from typing import Any

import soundfile

from ..errors import MSTError, bare_name
from ..files import atomic, require_suffix
from ..interrupts import uninterrupted
from ..types import Audio
from . import ogg

FORMATS = {
    ".wav": ("WAV", "PCM_24"),
    ".flac": ("FLAC", "PCM_24"),
    ".aiff": ("AIFF", "PCM_24"),
    ".aif": ("AIFF", "PCM_24"),
    ".ogg": ("OGG", "VORBIS"),
    ".opus": ("OGG", "OPUS"),
    ".mp3": ("MP3", "MPEG_LAYER_III"),
}
_BLOCK = 2**15  # libsndfile's Vorbis encoder overflows its stack on a long write


def require_writable(like: Audio, path: Path) -> None:
    """Refuse now, rather than after the slow work, a format that cannot hold audio like this."""
    kind = FORMATS[require_suffix(path, FORMATS)]
    try:
        _encode(Audio(like.waveform[:, :64], like.sample_rate), io.BytesIO(), kind)
    except soundfile.LibsndfileError as error:
        raise MSTError(
            f"{bare_name(path)} cannot hold {len(like.waveform)} channel(s) at "
            f"{like.sample_rate} Hz; use .flac or .wav."
        ) from error


def write_audio(audio: Audio, path: str | Path, comment: str = "") -> None:
    """Write `audio` in the format that the suffix names. A failure leaves no part of a file."""
    path = Path(path)
    require_writable(audio, path)
    kind = FORMATS[path.suffix.lower()]
    with atomic(path) as scratch:
        _write(audio, scratch, kind, comment)
        if kind[0] == "OGG":
            scratch.write_bytes(ogg.repacked(scratch.read_bytes()))


def write_stem(audio: Audio, path: Path, comment: str = "") -> None:
    """Write a WAV file of floats, as a stem may pass full scale where its mix does not."""
    require_suffix(path, [".wav"])
    with atomic(path) as scratch:
        _write(audio, scratch, ("WAV", "FLOAT"), comment)
        # libsndfile notes the time in its PEAK chunk, so the same audio would never give the same file.
        with scratch.open("r+b") as file:
            peak = b"PEAK" + (8 + 8 * len(audio.waveform)).to_bytes(4, "little")
            if (at := file.read(2**20).find(peak)) >= 0:
                file.seek(at + 12)
                file.write(bytes(4))


class _Output(io.FileIO):
    """A file that keeps the error of a failed write, which libsndfile's callbacks would lose."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)


def _write(audio: Audio, path: Path, kind: tuple[str, str], comment: str) -> None:
    """Straight to the disk, as an hour's WAV file would take 1 GB of memory."""
    with _Output(path, "w+") as file:
        _encode(audio, file, kind, comment)
    if file.error:
        raise file.error


def _encode(audio: Audio, file: io.IOBase, kind: tuple[str, str], comment: str = "") -> None:
    """libsndfile writes through Python callbacks, in which Ctrl+C would be lost with some bytes."""
    (container, subtype), out = kind, None
    shape = audio.sample_rate, len(audio.waveform)
    try:
        with uninterrupted():
            out = soundfile.SoundFile(file, "w", *shape, subtype, format=container)
            if comment:
                out.comment = comment
        for block in audio.waveform.split(_BLOCK, dim=1):
            with uninterrupted():
                out.write(block.T.numpy())
    finally:
        with uninterrupted():
            if out is not None:
                out.close()
