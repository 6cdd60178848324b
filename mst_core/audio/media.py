"""Opening a sound or video file with FFmpeg, and reading its tags."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from ..errors import MSTError
from ..files import open_input

# Before version 19, which has no such option, PyAV refuses a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}
)


@contextmanager
def open_media(path: str | Path, damaged: str) -> Iterator[InputContainer]:
    """`damaged` is the error, if FFmpeg fails on the file now or while it is open."""
    with open_input(Path(path)) as file:
        try:
            # With no protocols allowed, a playlist cannot send FFmpeg to other files or hosts.
            with av.open(file, "r", options={"protocol_whitelist": "none"}, **_ANY_TAGS) as opened:
                yield opened
        except (av.FFmpegError, OSError) as error:
            raise MSTError(damaged) from error


def read_tag(container: InputContainer, name: str) -> str:
    """Without any bytes that are not UTF-8. Ogg tags the sound track, and others the file."""
    tags = container.streams.audio[0].metadata | container.metadata
    # Newer FFmpeg adds an MP3 comment's language to its name, as in "comment-eng".
    named = (text for key, text in tags.items() if re.fullmatch(rf"{name}(-\w{{3}})?", key, re.I))
    text = next(named, "")
    return text.encode(errors="ignore").decode()
