"""Pictures, video frames and words, each with its time, read as a `Storyboard`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..audio.video import frame_at, frame_times_s
from ..errors import MSTError
from ..storyboard import MAX_STYLES, Storyboard, require_count, require_times
from ..types import Style
from .picture import read_picture

_SHORTEST_S = 2.0  # music cannot follow a video's every frame
_LOOKS = 3  # pictures read from one run of frames


def read_storyboard(
    words: Sequence[str],
    pictures: Callable[[list[int]], Sequence[Any]],
    times_s: Sequence[float] | None,
    *,
    encoder: str,
    image_weight: float,
    clip: str = "",
) -> Storyboard:
    """One shot for each of `words`, which may be empty. `pictures` gives those of some shots.

    Shots that follow each other quickly under the same words, as a video's frames do, are one.
    """
    if times_s is None:
        count = min(len(words), MAX_STYLES) if len(set(words)) == 1 else len(words)
        starts = [index * len(words) // count for index in range(count)]
    else:
        require_times(times_s, len(words))
        # Two shots a second apart are a choice; more than two a second are a video.
        is_video = len(words) > max(2, min(MAX_STYLES, 1 + 2 * times_s[-1]))
        gap_s = max(_SHORTEST_S, times_s[-1] / (MAX_STYLES - 1)) * is_video
        starts = [0]
        for index, time_s in enumerate(times_s[1:], start=1):
            if words[index] != words[index - 1] or time_s - times_s[starts[-1]] >= gap_s - 1e-6:
                starts.append(index)
    require_count(len(starts))
    styles = []
    for first, end in zip(starts, [*starts[1:], len(words)], strict=True):
        shots = {first + (2 * look + 1) * (end - first) // (2 * _LOOKS) for look in range(_LOOKS)}
        seen = pictures(sorted(shots))
        styles.append(
            Style(
                words[first], read_picture(seen, encoder, clip=clip) if seen else None, image_weight
            )
        )
    return Storyboard(styles, times_s and [times_s[first] for first in starts])


def read_video_storyboard(
    video: Path, words: str, duration_s: float, *, encoder: str, image_weight: float, clip: str = ""
) -> Storyboard:
    """`read_storyboard` on the frames of a video file's first `duration_s`, all under `words`."""
    times_s = frame_times_s(video)
    times_s = [time_s for time_s in times_s if time_s < duration_s] or times_s[:1]
    return read_storyboard(
        [words] * len(times_s),
        lambda frames: [frame_at(video, times_s[frame]) for frame in frames],
        times_s,
        encoder=encoder,
        image_weight=image_weight,
        clip=clip,
    )


def words_for_shots(text: str, pictures: int | None) -> list[str]:
    """A line of `text` for each of `pictures`; one line, or none, serves them all."""
    lines = [line.strip() for line in text.splitlines()]
    filled = [line for line in lines if line]
    if pictures is None or len(filled) == pictures:
        return filled or [""]
    if len(lines) <= 1:
        return (filled or [""]) * pictures
    if any(lines[pictures:]):
        raise MSTError(
            f"There are {len(filled)} lines of styles, but only {pictures} pictures; "
            "give a line for each picture, or one for all."
        )
    return (lines + [""] * pictures)[:pictures]
