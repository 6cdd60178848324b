"""Analysing an item: where its clips lie, what pictures they have, and how it sounds."""

import tempfile
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

from PIL import Image

from ..audio.video import frame_at, is_video
from ..errors import MSTError, bare_name
from ..features.picture import open_picture
from ..types import Audio
from .embedded import cover_art, genre_tag
from .item import Item
from .likeness import fingerprint, thumbnail

MIN_CLIP_S = 1.0
_SILENT_RMS = 10 ** (-60 / 20)
_SLACK_S = 1.0  # by which a downloader's cut may miss the times that it was given
_FRAME_SIDE, _BLANK_LEVELS = 512, 8


class Unusable(Exception):
    """A fault of one item, which the build lists and gets past. Its args are a Drop's last two."""


class SurveyedClip(TypedDict):
    """`start` and `samples` count in the whole file; `picture` is a hash of the pixels."""

    start: int
    samples: int
    picture: str
    thumbnail: str


class Survey(TypedDict):
    """Plain data, as the journal keeps it. The fingerprint and thumbnails are in base 64."""

    clips: list[SurveyedClip]
    rate: int
    fingerprint: str
    tag: str


@contextmanager
def blaming(reason: str) -> Iterator[None]:
    try:
        yield
    except MSTError as error:
        raise Unusable(reason, str(error)) from error


def survey(item: Item, audio: Audio, clip_s: float, most: int) -> Survey:
    """Up to `most` clips that do not overlap and are not silent, spread through the item."""
    rate = audio.sample_rate
    first, last = (
        min(round(time_s * rate), audio.waveform.shape[1]) for time_s in _span(item, audio)
    )
    if last - first < MIN_CLIP_S * rate:
        raise Unusable(
            "too short", f"It lasts {(last - first) / rate:.2f} s, under {MIN_CLIP_S:g} s."
        )
    samples = min(round(clip_s * rate), last - first)
    grid = range(first + (last - first) % samples // 2, last - samples + 1, samples)
    heard = [s for s in grid if audio.waveform[:, s : s + samples].std(dim=1).max() > _SILENT_RMS]
    if not heard:
        raise Unusable("silent", "It is quieter than -60 dB throughout.")
    count, look, clips = min(most, len(heard)), pictures_of(item), []
    for start in (heard[(2 * n + 1) * len(heard) // (2 * count)] for n in range(count)):
        picture = look((start + samples / 2) / rate)
        if picture is not None:
            name = sha256(picture.tobytes()).hexdigest()[:16]
            small = b64encode(thumbnail(picture)).decode()
            clips.append(SurveyedClip(start=start, samples=samples, picture=name, thumbnail=small))
    if not clips:
        raise Unusable(
            "no picture",
            "It has no picture of its name or in its row, no cover, and no video with something to see.",
        )
    sound = fingerprint(Audio(audio.waveform[:, first:last], rate))
    with blaming("broken audio"):
        tag = genre_tag(item.audio)
    return Survey(clips=clips, rate=rate, fingerprint=b64encode(sound.tobytes()).decode(), tag=tag)


def pictures_of(item: Item) -> Callable[[float], Image.Image | None]:
    """The picture for a time in the item's file. A blank frame does not count."""

    def frame(time_s: float) -> Image.Image | None:
        with blaming("broken picture"):
            picture = frame_at(item.audio, time_s)
        picture.thumbnail((_FRAME_SIDE, _FRAME_SIDE))
        greys = thumbnail(picture)
        if max(greys) - min(greys) >= _BLANK_LEVELS:
            return picture
        with blaming("broken picture"):
            return _cover(item)

    with blaming("broken picture"):
        if item.image is None and is_video(item.audio):
            return frame
        still = open_picture(item.image) if item.image else _cover(item)
    return lambda _: still


def _cover(item: Item) -> Image.Image | None:
    if (art := cover_art(item.audio)) is not None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "cover").write_bytes(art)
            try:
                return open_picture(Path(folder, "cover"))
            except MSTError as error:
                raise MSTError(
                    f"The cover art in {bare_name(item.audio)} cannot be read; replace it."
                ) from error
    return open_picture(item.cover) if item.cover else None


def _span(item: Item, audio: Audio) -> tuple[float, float]:
    """A file either reaches the item's end, or has been cut to its length already."""
    if item.end_s is None or audio.duration_s >= item.end_s - _SLACK_S:
        if item.start_s < audio.duration_s:
            return item.start_s, item.end_s or audio.duration_s
    elif abs(audio.duration_s - (item.end_s - item.start_s)) <= _SLACK_S:
        return 0.0, audio.duration_s
    wanted = f"from {item.start_s:g} s" + (f" to {item.end_s:g} s" if item.end_s else "")
    raise Unusable(
        "wrong length",
        f"{bare_name(item.audio)} lasts {audio.duration_s:.1f} s, so it neither holds nor is the part {wanted}.",
    )
