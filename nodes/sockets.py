"""Sockets and widgets, and the conversions between ComfyUI's values and ours."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from comfy_api.latest import io
from PIL import Image
from torch.utils.weak import WeakIdKeyDictionary

from .. import mst_core
from ..mst_core.errors import MSTError
from ..mst_core.options import OPTIONS
from ..mst_core.settings import Option
from ..mst_core.storyboard import Storyboard
from ..mst_core.types import PictureReading, Style
from .folders import NONE

CATEGORY = "audio/style transfer"

BackboneSocket = io.Custom("MST_BACKBONE")  # a Backbone
PictureSocket = io.Custom("MST_PICTURE")  # a PictureReading
StyleSocket = io.Custom("MST_STYLE")  # a StyleChange
GuideSocket = io.Custom("MST_GUIDE")  # the melody fields of EditSettings, as a dict
RegionSocket = io.Custom("MST_REGION")  # start, end and fade of EditSettings, as a dict
LeadSheetSocket = io.Custom("MST_LEAD_SHEET")  # a LeadSheet

_readings = WeakIdKeyDictionary()  # an IMAGE -> its reading by each encoder


class StyleChange(NamedTuple):
    """Still words and pictures, not one model's tensors, so that it suits any backbone."""

    target: Style  # with a story, all of it in words
    source: Style
    story: Storyboard | None = None

    def with_band(self, band: str, mix: str) -> "StyleChange":
        """A copy with this `band` and this `mix` in every style that it moves to."""
        story = self.story and self.story.with_band(band, mix)
        return StyleChange(self.target.with_band(band, mix), self.source, story)


def tooltip(name: str, option: Option | None = None) -> str:
    """The help of an option, by default the restyle's of that name, as a sentence."""
    text = (option or OPTIONS[name]).help
    return f"{text[0].upper()}{text[1:]}."


def widget(name: str, option: Option | None = None, **extra: Any) -> io.Input:
    """The input for an option. A number with no default is an optional socket."""
    option = option or OPTIONS[name]
    kind, text, default = option.kind, option.help, extra.pop("default", option.default)
    extra.setdefault("tooltip", tooltip(name, option))
    if option.choices:
        return io.Combo.Input(name, options=list(option.choices), default=default, **extra)
    if kind is bool:
        return io.Boolean.Input(name, default=default, **extra)
    if kind is str:
        return io.String.Input(
            name, default=default, multiline=True, placeholder=f"{name}: {text}", **extra
        )
    low, high = option.limits or (None, None)
    if default is None:
        extra |= {"optional": True, "force_input": True}
        extra["tooltip"] += " Left unconnected, the music model chooses."
    if kind is int:
        return io.Int.Input(name, default=default, min=low, max=high, **extra)
    return io.Float.Input(name, default=default, min=low, max=high, **{"step": 0.01} | extra)


def text_box(name: str, help: str, **extra: Any) -> io.Input:
    return widget(name, Option(str, help, ""), **extra)


def model_input(name: str, files: Iterable[str], tooltip: str, **extra: Any) -> io.Input:
    """A choice among `files` in models/mst, or of none."""
    return io.Combo.Input(name, options=[NONE, *files], default=NONE, tooltip=tooltip, **extra)


def backbone_input() -> io.Input:
    return BackboneSocket.Input(
        "backbone",
        optional=True,
        tooltip="The music model. Left unconnected, it is the starter, which comes with the plugin.",
    )


def scored_style_input() -> io.Input:
    text = "The style that was asked for. Style gained needs it, and downloads CLAP (615 MB) once."
    return StyleSocket.Input("style", optional=True, tooltip=text)


def latent_rows(latent: dict | None, count: int) -> list[dict | None]:
    """A LATENT for each of `count` clips, with its own row of the samples and of the noise mask."""
    if latent is None:
        return [None] * count
    if len(latent["samples"]) != count:
        raise MSTError(
            f"The latent holds {len(latent['samples'])} clips, but the audio {count}; "
            "encode the same audio."
        )
    batched = {name: latent[name] for name in ("samples", "noise_mask") if name in latent}
    return [
        {name: rows[index % len(rows)][None] for name, rows in batched.items()}
        for index in range(count)
    ]


def pictures(image: torch.Tensor | Sequence[torch.Tensor]) -> list[Image.Image]:
    """Up to 16 pictures, spread evenly through an IMAGE batch."""
    chosen = torch.linspace(0, len(image) - 1, min(len(image), 16)).round().long()
    return [to_picture(image[index]) for index in chosen.tolist()]


def all_pictures(images: torch.Tensor | None) -> list[Image.Image]:
    if images is None:
        raise MSTError("No pictures arrived; connect a batch of images.")
    return list(map(to_picture, images))


def to_picture(image: torch.Tensor) -> Image.Image:
    """One entry of an IMAGE batch."""
    levels = (image.cpu().float().clamp(0, 1) * 255).round().byte()
    return Image.fromarray(levels.squeeze(-1).numpy())


def read_image(image: torch.Tensor, encoder: str) -> PictureReading:
    """Read once for as long as ComfyUI caches `image`, however often a node runs on it."""
    known = _readings.setdefault(image, {})
    if encoder not in known:
        known[encoder] = mst_core.read_picture(pictures(image), encoder)
    return known[encoder]


def to_image(batch: list[Image.Image]) -> torch.Tensor:
    return torch.from_numpy(np.array(batch)) / 255
