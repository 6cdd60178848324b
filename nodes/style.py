"""Nodes that say what the music should become."""

from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import io, ui

from .. import mst_core
from ..mst_core.types import DEFAULT_ENCODER, PictureReading, Style
from .host.vision import chosen_clip, clip_inputs
from .sockets import (
    CATEGORY,
    PictureSocket,
    StyleChange,
    StyleSocket,
    pictures,
    read_image,
    text_box,
    widget,
)


class EncodeImage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_EncodeImageCLIPViT",
            display_name="Read Picture (MST)",
            category=CATEGORY,
            description="Reads a picture as a style: its happiness (valence), its energy, and music that suits it.",
            inputs=[
                io.Image.Input("image", tooltip="A picture, or a batch to blend."),
                widget("encoder"),
                text_box(
                    "prompt", "your own words for the picture; leave it empty to use the reading"
                ),
                *clip_inputs(),
            ],
            outputs=[
                PictureSocket.Output(display_name="picture"),
                io.String.Output(display_name="prompt"),
                io.Float.Output(display_name="valence"),
                io.Float.Output(display_name="energy"),
            ],
            is_output_node=True,  # so that it can run alone, and shows its reading when cached
        )

    @classmethod
    def execute(
        cls,
        image: torch.Tensor,
        encoder: str,
        prompt: str = "",
        clip_vision: Any = None,
        clip: str = "",
    ) -> io.NodeOutput:
        read = mst_core.read_picture(pictures(image), encoder, clip=chosen_clip(clip_vision, clip))
        used = replace(read, prompt=prompt.strip() or read.prompt)
        text = (
            f"{read.prompt}\n{read.subject}: valence {read.valence:.2f}, energy {read.energy:.2f}"
        )
        if used != read:
            text += "\nYour prompt is used in its place."
        if clip_vision is not None:
            read.look.features("clip")  # now, or it would push the music model off the GPU later
            text += "\nViT wrote them: CLIP_VISION serves adapters only."
        return io.NodeOutput(used, used.prompt, used.valence, used.energy, ui=ui.PreviewText(text))


class CrossAdapterCondition(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_CrossAdapterCondition",
            display_name="Style from Words and Picture (MST)",
            category=CATEGORY,
            description="Makes a style for the FlowEdit Sampler from words, a picture or both.",
            inputs=[
                widget("style"),
                widget("image_weight"),
                widget("source"),
                PictureSocket.Input(
                    "picture", optional=True, tooltip="From Read Picture, in place of image."
                ),
                PictureSocket.Input(
                    "source_picture",
                    optional=True,
                    tooltip="From Read Picture, in place of source_image.",
                ),
                io.Image.Input("image", optional=True, tooltip="A picture of the mood to aim for."),
                io.Image.Input("source_image", optional=True, tooltip="The song's own mood."),
                widget("encoder", optional=True),
            ],
            outputs=[StyleSocket.Output(display_name="style")],
        )

    @classmethod
    def execute(
        cls,
        style: str,
        image_weight: float,
        source: str,
        picture: PictureReading | None = None,
        source_picture: PictureReading | None = None,
        image: torch.Tensor | None = None,
        source_image: torch.Tensor | None = None,
        encoder: str = DEFAULT_ENCODER,
    ) -> io.NodeOutput:
        picture = _reading("", picture, image, encoder)
        source_picture = _reading("source_", source_picture, source_image, encoder)
        target = Style(style, picture, image_weight)
        target.require_something()
        return io.NodeOutput(StyleChange(target, Style(source, source_picture, image_weight)))


def _reading(
    prefix: str, picture: PictureReading | None, image: torch.Tensor | None, encoder: str
) -> PictureReading | None:
    if picture is not None and image is not None:
        raise mst_core.MSTError(
            f"Both {prefix}image and {prefix}picture are connected; disconnect one."
        )
    return picture if image is None else read_image(image, encoder)
