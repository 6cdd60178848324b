"""Writing audio files. Every format here gives back the exact number of samples."""

import io
from pathlib import Path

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
        _encoded(Audio(like.waveform[:, :64], like.sample_rate), kind)
    except soundfile.LibsndfileError as error:
        raise MSTError(
            f"{bare_name(path)} cannot hold {len(like.waveform)} channel(s) at "
            f"{like.sample_rate} Hz; use .flac or .wav."
        ) from error


def write_audio(audio: Audio, path: str | Path, comment: str = "") -> None:
    """Write `audio` in the format that the suffix names. A failure leaves no part of a file."""
    path = Path(path)
    require_writable(audio, path)
    with atomic(path) as scratch:
        scratch.write_bytes(_encoded(audio, FORMATS[path.suffix.lower()], comment))


def write_stem(audio: Audio, path: Path, comment: str = "") -> None:
    """Write a WAV file of floats, as a stem may pass full scale where its mix does not."""
    require_suffix(path, [".wav"])
    content = bytearray(_encoded(audio, ("WAV", "FLOAT"), comment))
    # libsndfile notes the time in its PEAK chunk, so the same audio would never give the same file.
    at = content.find(b"PEAK" + (8 + 8 * len(audio.waveform)).to_bytes(4, "little"))
    if at >= 0:
        content[at + 12 : at + 16] = bytes(4)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def _encoded(audio: Audio, kind: tuple[str, str], comment: str = "") -> bytes:
    """libsndfile writes through Python callbacks, in which Ctrl+C would be lost with some bytes."""
    (container, subtype), file, out = kind, io.BytesIO(), None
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
    return ogg.repacked(file.getvalue()) if container == "OGG" else file.getvalue()
