"""What a sound or video file holds beside its sound: cover art and a genre tag."""

from contextlib import AbstractContextManager
from pathlib import Path

from av.container import InputContainer

from ..audio.media import is_cover, open_media, read_tag
from ..errors import bare_name


def cover_art(path: Path) -> bytes | None:
    """The picture file inside a song: its front cover, if it has several."""
    with _opened(path) as container:
        covers = list(filter(is_cover, container.streams.video))
        if not covers:
            return None
        front = max(covers, key=lambda stream: "front" in stream.metadata.get("comment", ""))
        return bytes(next(container.demux(front)))


def genre_tag(path: Path) -> str:
    with _opened(path) as container:
        return read_tag(container, "genre")


def _opened(path: Path) -> AbstractContextManager[InputContainer]:
    return open_media(path, f"{bare_name(path)} is too damaged to read; export it again.")
