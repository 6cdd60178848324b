"""A style that changes over time: a morph from one to another, or a storyboard of many."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from .errors import MSTError, require_choice
from .types import Style

if TYPE_CHECKING:
    from torch import Tensor

CURVES = ("auto", "linear", "smooth", "early", "late", "cut")
MAX_STYLES = 64
_CUT_S = 0.5
# From the share of the time between two styles that has passed to the later one's weight.
_CURVES: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda share: share,
    "smooth": lambda share: share * share * (3 - 2 * share),
    "early": lambda share: 1 - (1 - share) ** 2,
    "late": lambda share: share**2,
}


@dataclass(frozen=True)
class Storyboard:
    """Each of `styles` is reached at its own one of `times_s`, along `curve`.

    With no times they are spread over the region. The curve "cut" holds each style until the next
    one's time; "auto" is that with times, and "linear" without.
    """

    styles: Sequence[Style]
    times_s: Sequence[float] | None = None
    curve: str = "auto"

    def __post_init__(self) -> None:
        require_choice("curve", self.curve, CURVES)
        require_count(len(self.styles))
        for style in self.styles:
            style.require_something()
        if self.times_s is not None:
            require_times(self.times_s, len(self.styles))

    @property
    def overall(self) -> Style:
        """The whole storyboard in words, to score a whole result against."""
        if len(self.styles) == 1:
            return self.styles[0]
        return Style(", ".join(dict.fromkeys(map(str, self.styles))))

    def with_band(self, band: str, mix: str) -> Storyboard:
        """A copy with this `band` and this `mix` in every style."""
        return replace(self, styles=[style.with_band(band, mix) for style in self.styles])

    def require_within(self, duration_s: float) -> None:
        if self.times_s and self.times_s[-1] > duration_s + 0.05:
            raise MSTError(
                f"The storyboard has a style at {self.times_s[-1]:g} s, "
                f"but the audio lasts only {duration_s:.2f} s; move or remove it."
            )

    def weights(self, time_s: Tensor, span_s: tuple[float, float]) -> Tensor:
        """(styles, times), summing to 1 at each time. `span_s` is the region."""
        count, (start, end) = len(self.styles), span_s
        curve = self.curve if self.curve != "auto" else "cut" if self.times_s else "linear"
        gaps = max(1, count - (curve != "cut"))
        times = self.times_s or [start + (end - start) * index / gaps for index in range(count)]
        weights = time_s.new_zeros(count, len(time_s))
        weights[0] = 1
        for index, (earlier, later) in enumerate(pairwise(times)):
            if curve == "cut":  # just before the time, so that the new style has its first beat
                earlier = max(earlier, later - _CUT_S)
            share = ((time_s - earlier) / (later - earlier)).clamp(0, 1)
            weights[index + 1] = _CURVES.get(curve, _CURVES["smooth"])(share)
            weights[index] -= weights[index + 1]
        return weights

    def told(self, name: Callable[[Style], str]) -> str:
        """The storyboard in words, with each style as `name` calls it."""
        times = [f" at {time:g} s" for time in self.times_s or ()] or [""] * len(self.styles)
        return ", then ".join(name(s) + at for s, at in zip(self.styles, times, strict=True))

    def __str__(self) -> str:
        return self.told(str)


def require_count(styles: int) -> None:
    if not 1 <= styles <= MAX_STYLES:
        raise MSTError(
            f"A storyboard holds 1 to {MAX_STYLES} styles, but this one has {styles}; use that many."
        )


def require_times(times_s: Sequence[float], styles: int) -> None:
    if len(times_s) != styles:
        raise MSTError(
            f"The storyboard has {styles} styles but {len(times_s)} times; give each style one time."
        )
    for earlier, later in pairwise([-1e-9, *times_s]):
        if not earlier < later:
            raise MSTError(
                f"The storyboard's times must rise from 0, but {later:g} s does not; put them in order."
            )


def parse_time(name: str, text: str) -> float:
    """Seconds from 90, 90.5, 90,5, 90 s, 1:30 or 0:01:30."""
    found = re.fullmatch(
        r"(?:(?:(\d+):)?(\d+):(?=[0-5]\d))?(\d*(?:\d|\.\d+|,\d\d?)(?:e[-+]\d\d?)?)\s*(?:s|sec)?",
        text.strip().lower(),
    )
    if not found:
        raise MSTError(f"{name} must be a time such as 90 or 1:30, but it is {text!r}.")
    hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in found.groups())
    return 3600 * hours + 60 * minutes + seconds


def parse_times(text: str, count: int) -> list[float]:
    """A list of about `count` times. A comma may part them, or be a decimal point."""
    parts = [part.strip(",") for part in re.split(r"[;\s]+(?!s\b)", text) if part.strip(",")]
    if len(parts) != count:
        parts = [piece for part in parts for piece in part.split(",")]
    return [parse_time("Each of times", part) for part in parts]
