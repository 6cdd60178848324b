"""What a sound or video file holds beside its sound: frames, cover art and a genre tag."""

from contextlib import AbstractContextManager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image

from ..audio.media import open_media, read_tag
from ..errors import MSTError


def is_video(path: Path) -> bool:
    with _opened(path) as container:
        return not all(map(_is_cover, container.streams.video))


def frame_at(path: Path, time_s: float) -> Image.Image:
    """What a player shows `time_s` into a video."""
    with _opened(path) as container:
        stream = next(stream for stream in container.streams.video if not _is_cover(stream))
        time_s += (container.start_time or 0) / av.time_base
        container.seek(round(time_s * av.time_base))
        shown = None
        for frame in container.decode(stream):
            if shown is not None and (frame.time or 0) > time_s:
                break
            shown = frame
        if shown is None:
            raise MSTError(f"{path} has no frame at {time_s:.1f} s.")
        width = round(shown.width * (stream.sample_aspect_ratio or 1))
        return shown.to_image(width=width, height=shown.height).rotate(shown.rotation, expand=True)


def cover_art(path: Path) -> bytes | None:
    """The picture file inside a song: its front cover, if it has several."""
    with _opened(path) as container:
        covers = list(filter(_is_cover, container.streams.video))
        if not covers:
            return None
        front = max(covers, key=lambda stream: "front" in stream.metadata.get("comment", ""))
        return bytes(next(container.demux(front)))


def genre_tag(path: Path) -> str:
    with _opened(path) as container:
        return read_tag(container, "genre")


def _is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def _opened(path: Path) -> AbstractContextManager[InputContainer]:
    return open_media(path, f"The picture in {path} is too damaged to read.")
