"""Plots of estimates, and pictures of clips."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from ..audio.conform import mono
from ..audio.read import read_audio
from ..chords import PITCH_CLASSES
from ..features.chroma import CHROMA_RATE_HZ, chromagram, relative_chroma
from ..features.picture import open_picture
from ..features.spectrum import FRAME_RATE_HZ, RATE_HZ, mel_db
from ..metrics.plot import draw_frames
from .estimates import Estimate

SHOWN_S = 30  # of a longer clip, in a picture or a player
_WIDTH = 10
# Okabe and Ito's, which stay apart for the colour-blind.
_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^v*P"


class Point(NamedTuple):
    x: Estimate
    y: Estimate
    label: str = ""


def exactly(value: float) -> Estimate:
    return Estimate(value, size=1)


def draw_intervals(panels: Mapping[str, Mapping[str, Estimate]]) -> Figure:
    """A panel for each score, with a row for each arm."""
    labels = list(next(iter(panels.values())))
    figure, row = _figure(1, len(panels), 0.9 + 0.36 * len(labels), sharey=True)
    for axes, (name, values) in zip(row, panels.items(), strict=True):
        means, errors = _bars(list(values.values()))
        axes.errorbar(means, range(len(labels)), xerr=errors, fmt="o", color=_COLOURS[1], capsize=3)
        axes.set(xlabel=_spaced(name), ylim=(len(labels) - 0.5, -0.5))
        axes.set_yticks(range(len(labels)), [label[:50] for label in labels])
        axes.grid(axis="x", alpha=0.3)
    return figure


def draw_curves(
    series: Mapping[str, Sequence[Point]],
    x: str,
    y: str,
    lines: Mapping[str, float] | None = None,
    levels: Mapping[str, float] | None = None,
) -> Figure:
    """Each series joined in its order. `lines` are upright, at values of x, and `levels` flat."""
    figure, (axes,) = _figure(1, 1, 6)
    for number, (name, points) in enumerate(series.items()):
        _series(axes, points, name, number)
    for name, place in (lines or {}).items():
        axes.axvline(place, color="grey", linestyle="--", linewidth=1, label=name)
    for name, place in (levels or {}).items():
        axes.axhline(place, color="grey", linestyle="--", linewidth=1, label=name)
    axes.set(xlabel=_spaced(x), ylabel=_spaced(y))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def draw_sweep(
    x: str,
    panels: Mapping[str, Sequence[Point]],
    levels: Mapping[str, Mapping[str, Estimate]] | None = None,
) -> Figure:
    """A panel for each score against one setting. `levels` are flat lines, by name and score."""
    figure, row = _figure(1, len(panels), 3.4)
    for axes, (score, points) in zip(row, panels.items(), strict=True):
        _series(axes, points, "", 0)
        for name, level in (levels or {}).items():
            if (value := level.get(score, Estimate())).mean is not None:
                axes.axhline(value.mean, color="grey", linestyle="--", label=name)
                axes.legend(frameon=False)
            if value.low is not None and value.high is not None:
                axes.axhspan(value.low, value.high, color="grey", alpha=0.12, linewidth=0)
        axes.set(xlabel=x, ylabel=_spaced(score))
        axes.grid(alpha=0.3)
    return figure


def draw_scatter(x: str, panels: Mapping[str, Sequence[Point]]) -> Figure:
    figure, row = _figure(1, len(panels), 3.8)
    for axes, (score, points) in zip(row, panels.items(), strict=True):
        (xs, _), (ys, errors) = _bars([p.x for p in points]), _bars([p.y for p in points])
        axes.errorbar(xs, ys, errors, fmt="o", color=_COLOURS[1], ecolor=(0, 0.45, 0.7, 0.3))
        axes.set(xlabel=x, ylabel=_spaced(score))
        axes.grid(alpha=0.3)
    return figure


def draw_chromagrams(clips: Mapping[str, Path]) -> Figure:
    columns = min(3, len(clips))
    rows = -(-len(clips) // columns)
    figure, panels = _figure(rows, columns, 0.3 + 2 * rows, sharey=True)
    for axes, (label, path) in zip(panels, clips.items(), strict=False):
        chroma = relative_chroma(chromagram(_start(path))).numpy()
        _image(axes, chroma, CHROMA_RATE_HZ, label, (0, 1))
        axes.set_yticks(range(12), PITCH_CLASSES, fontsize=7)
    for axes in panels[len(clips) :]:
        axes.set_axis_off()
    figure.supxlabel("seconds", fontsize=10)
    return figure


def draw_spectrograms(clips: Mapping[str, Path]) -> Figure:
    """Mel spectrograms on one scale of 80 dB, so that levels can be compared."""
    figure, panels = _figure(1, len(clips), 2.8, sharey=True)
    levels = [mel_db(_start(path), range_db=np.inf).numpy() for path in clips.values()]
    top = max(float(level.max()) for level in levels)
    for axes, label, level in zip(panels, clips, levels, strict=True):
        _image(axes, level, FRAME_RATE_HZ, label, (top - 80, top))
        axes.set_xlabel("seconds")
    panels[0].set_ylabel("mel band")
    return figure


def draw_pictures(rows: Mapping[str, Sequence[Path | None]], columns: Sequence[str]) -> Figure:
    """None leaves a gap."""
    side = min(2.4, _WIDTH / len(columns))
    figure, panels = _figure(len(rows), len(columns), 0.5 + side * len(rows))
    for axes, path in zip(panels, (path for row in rows.values() for path in row), strict=True):
        axes.set(xticks=[], yticks=[], frame_on=False)
        if path:
            axes.imshow(open_picture(path))
    for axes, label in zip(panels, columns, strict=False):
        axes.set_title(textwrap.fill(label, 18), fontsize=10)
    for axes, label in zip(panels[:: len(columns)], rows, strict=True):
        axes.set_ylabel(label[:20])
    return figure


def _figure(
    rows: int, columns: int, height: float, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, height), dpi=110, layout="constrained")
    return figure, list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)


def _series(axes: Axes, points: Sequence[Point], name: str, number: int) -> None:
    (xs, x_errors), (ys, y_errors) = _bars([p.x for p in points]), _bars([p.y for p in points])
    colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
    axes.errorbar(xs, ys, y_errors, x_errors, "none", ecolor=colour, alpha=0.3, linewidth=1)
    axes.plot(xs, ys, marker=marker, color=colour, label=name, linestyle="-" * (len(points) > 1))
    for point, place in zip(points, zip(xs, ys, strict=True), strict=True):
        if point.label and np.isfinite(place).all():
            axes.annotate(
                point.label, place, (4, 4), textcoords="offset points", color=colour, fontsize=7
            )


def _bars(values: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """The means, and (2, values): how far each interval reaches down and up. None leaves a gap."""
    mean, low, high = np.array([value[:3] for value in values], dtype=float).reshape(-1, 3).T
    return mean, np.nan_to_num(np.stack([mean - low, high - mean])).clip(min=0)


def _start(path: Path) -> Tensor:
    return mono(read_audio(path), RATE_HZ)[: SHOWN_S * RATE_HZ]


def _image(
    axes: Axes, values: np.ndarray, rate_hz: float, title: str, limits: tuple[float, float]
) -> None:
    draw_frames(axes, values, values.shape[1] / rate_hz, limits)
    axes.set_title(textwrap.shorten(title, 50, placeholder="…"), fontsize=10)


def _spaced(name: str) -> str:
    return name.replace("_", " ")
