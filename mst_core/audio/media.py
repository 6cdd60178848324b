"""Opening a sound or video file with FFmpeg, choosing its tracks as a player does, and its tags."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from ..errors import MSTError, bare_name
from ..files import open_input
from . import ogg

# Before version 19, which has no such option, PyAV refuses a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# With no protocols allowed, a playlist cannot send FFmpeg to other files or hosts.
_OPTIONS = {"protocol_whitelist": "none", "fflags": "+genpts"}


@contextmanager
def open_media(path: str | Path, damaged: str) -> Iterator[InputContainer]:
    """`damaged` is the error, if FFmpeg fails on the file now or while it is open."""
    with open_input(Path(path)) as file:
        try:
            with _open(file, bare_name(path)) as opened:
                yield opened
        except (av.FFmpegError, OSError) as error:
            raise MSTError(damaged) from error


def _open(file: BinaryIO, name: str) -> InputContainer:
    try:
        return av.open(file, "r", options=_OPTIONS, **_ANY_TAGS)
    except av.FFmpegError:
        if not (content := ogg.content_of(file)):
            raise
    # FFmpeg refuses an Ogg file whose headers a tagger has spoilt, which most players open.
    mended = io.BytesIO(ogg.with_plain_headers(content))
    try:
        return av.open(mended, "r", options=_OPTIONS, **_ANY_TAGS)
    except av.FFmpegError as error:
        raise MSTError(
            f"{name} has damaged Ogg headers or tags; export it again from an audio editor."
        ) from error


def sound_track(container: InputContainer) -> AudioStream | None:
    """The default sound track among those that can be decoded, or else the first."""
    readable = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(readable, key=_is_default, default=None)


def picture_track(container: InputContainer) -> VideoStream | None:
    """The moving picture, chosen as `sound_track` chooses. Cover art does not count."""
    moving = [stream for stream in container.streams.video if not is_cover(stream)]
    return max(moving, key=_is_default, default=None)


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def start_s(container: InputContainer) -> float:
    """The time on the file's own clock at which a player shows 0:00."""
    return (container.start_time or 0) / av.time_base


def read_tag(container: InputContainer, name: str) -> str:
    """Read a tag, less any bytes that are not UTF-8. Ogg tags the sound track, and others the file."""
    track = sound_track(container)
    tags = (track.metadata if track else {}) | container.metadata
    # Newer FFmpeg adds an MP3 comment's language to its name, as in "comment-eng".
    named = (text for key, text in tags.items() if re.fullmatch(rf"{name}(-\w{{3}})?", key, re.I))
    text = next(named, "")
    return text.encode(errors="ignore").decode()


def _is_default(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.default)
