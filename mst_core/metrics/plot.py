"""A comparison as a picture."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from torch.nn import functional

from ..chords import PITCH_CLASSES
from ..features.chroma import relative_chroma
from .comparison import Comparison, SectionScores

_COLUMNS = 900  # about one for each pixel


def draw_chromagrams(comparison: Comparison) -> Image.Image:
    """The source's chromagram over the result's, with the two main scores, whole and by section."""
    figure = Figure(figsize=(10, 6), dpi=100, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    rows = {"source": comparison.source_chroma, "result": comparison.result_chroma}
    *panels, scores = figure.subplots(3, sharex=True, height_ratios=(5, 5, 2))
    for axes, (name, chroma) in zip(panels, rows.items(), strict=True):
        values = relative_chroma(chroma.values)
        shown = functional.adaptive_avg_pool1d(values, min(_COLUMNS, values.shape[1])).numpy()
        draw_frames(axes, shown, values.shape[1] / chroma.rate_hz, (0, 1))
        axes.set_yticks(range(12), PITCH_CLASSES)
        axes.set_ylabel(name, fontsize=13)
    _draw_sections(scores, comparison.sections, comparison.main_scores)
    headline = str(comparison).splitlines()[:2] + ["near copy"] * comparison.near_copy
    figure.suptitle("     ".join(headline), fontsize=13)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def draw_frames(
    axes: Axes, values: np.ndarray, duration_s: float, limits: tuple[float, float]
) -> None:
    """A chromagram or a spectrogram, (rows, frames), with its first row at the bottom."""
    extent = (0, duration_s, -0.5, len(values) - 0.5)
    shown = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", "extent": extent}
    axes.imshow(values, "magma", vmin=limits[0], vmax=limits[1], **shown)  # type: ignore[arg-type]


def _draw_sections(axes: Axes, sections: Sequence[SectionScores], names: Sequence[str]) -> None:
    edges_s = [0, *(section.end_s for section in sections)]
    for name in names:
        values = np.array([section.scores[name].value for section in sections], dtype=float)
        if not np.isnan(values).all():  # an undefined score leaves a gap
            axes.stairs(values, edges_s, baseline=None, linewidth=2, label=name.replace("_", " "))
            axes.legend(loc="upper right", bbox_to_anchor=(1, -0.25), ncols=2, frameon=False)
    axes.set(xlabel="seconds", ylim=(min(-0.1, axes.get_ylim()[0]), 1.1), yticks=(0, 0.5, 1))
    axes.grid(axis="y", alpha=0.3)
