"""A comparison as a picture."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from ..features.chroma import relative_chroma
from ..features.key import PITCH_CLASSES
from .pair import Comparison


def draw_chromagrams(comparison: Comparison) -> Image.Image:
    """The source's chromagram over the result's, headed by the two main scores."""
    figure = Figure(figsize=(10, 6), dpi=100, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    rows = {"source": comparison.source_chroma, "result": comparison.result_chroma}
    for axes, (name, chroma) in zip(figure.subplots(2, sharex=True), rows.items(), strict=True):
        values = relative_chroma(chroma.values).numpy()
        extent = (0, values.shape[1] / chroma.rate_hz, -0.5, 11.5)
        axes.imshow(
            values,
            "magma",
            origin="lower",
            aspect="auto",
            interpolation="nearest",
            extent=extent,
            vmin=0,
            vmax=1,
        )
        axes.set_yticks(range(12), PITCH_CLASSES)
        axes.set_ylabel(name, fontsize=13)
    axes.set_xlabel("seconds")
    headline = str(comparison).splitlines()[:2] + ["near copy"] * comparison.near_copy
    figure.suptitle("     ".join(headline), fontsize=14)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
