"""Nodes that make the edit."""

from typing import TYPE_CHECKING, Any

import torch
from comfy import model_management
from comfy.utils import ProgressBar
from comfy_api.latest import io, ui

from .. import mst_core
from ..mst_core.types import Backbone, EditSettings, Style
from .sockets import (
    CATEGORY,
    GuideSocket,
    StyleChange,
    StyleSocket,
    backbone_input,
    clips,
    pictures,
    to_audio,
    widget,
)

if TYPE_CHECKING:
    from ..mst_core.transfer import Restyled


class MelodyGuide(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_MelodyGuide",
            display_name="Melody Guide (MST)",
            category=CATEGORY,
            description="Steers the sampler towards the source's pitch classes.",
            inputs=[widget("melody"), widget("melody_rate"), widget("melody_steps")],
            outputs=[GuideSocket.Output(display_name="guide")],
        )

    @classmethod
    def execute(cls, **guide: Any) -> io.NodeOutput:
        return io.NodeOutput(guide)


class FlowEditSampler(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_FlowEditSampler",
            display_name="FlowEdit Sampler (MST)",
            category=CATEGORY,
            description="Plays the audio in the new style, lined up with it sample for sample.",
            inputs=[
                io.Audio.Input("audio", tooltip="The piece whose tune to keep."),
                StyleSocket.Input("style", tooltip="How the result should sound."),
                widget("strength"),
                widget("seed", control_after_generate=True),
                GuideSocket.Input(
                    "guide",
                    optional=True,
                    tooltip="Left unconnected, the default guidance is used.",
                ),
                backbone_input(),
                *map(widget, ("steps", "sigma_max", "sigma_min", "cfg", "noise_draws")),
            ],
            outputs=[io.Audio.Output(display_name="audio")],
        )

    @classmethod
    def execute(
        cls,
        audio: dict,
        style: StyleChange,
        guide: dict | None = None,
        backbone: Backbone | None = None,
        **settings: Any,
    ) -> io.NodeOutput:
        result, text = _restyle(audio, style, EditSettings(**settings, **(guide or {})), backbone)
        return io.NodeOutput(result, ui=text)


class Restyle(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_Restyle",
            display_name="Restyle Music (MST)",
            category=CATEGORY,
            description="The same tune in a new style, from words, a picture or both.",
            inputs=[
                io.Audio.Input("audio", tooltip="The piece whose tune to keep."),
                *map(widget, ("style", "strength", "melody")),
                widget("seed", control_after_generate=True),
                *map(widget, ("image_weight", "encoder", "source")),
                io.Image.Input("image", optional=True, tooltip="How the result should feel."),
                backbone_input(),
            ],
            outputs=[
                io.Audio.Output(display_name="audio"),
                StyleSocket.Output(display_name="style"),
            ],
        )

    @classmethod
    def execute(
        cls,
        audio: dict,
        style: str,
        image_weight: float,
        encoder: str,
        source: str,
        image: torch.Tensor | None = None,
        backbone: Backbone | None = None,
        **settings: Any,
    ) -> io.NodeOutput:
        checked = EditSettings(**settings)
        picture = None if image is None else mst_core.read_picture(pictures(image), encoder)
        change = StyleChange(Style(style, picture, image_weight), Style(source))
        result, text = _restyle(audio, change, checked, backbone)
        return io.NodeOutput(result, change, ui=text)


def _restyle(
    audio: dict, change: StyleChange, settings: EditSettings, backbone: Backbone | None
) -> tuple[dict, ui.PreviewText]:
    batch, bar = clips(audio), ProgressBar(1)
    results: list[Restyled] = []
    backbone = backbone or mst_core.load_starter(device=model_management.get_torch_device())

    def on_step(done: int, total: int) -> None:
        # The bar raises on Cancel too, but only when it is not being throttled.
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(len(results) * total + done, len(batch) * total)

    for clip in batch:
        results.append(
            mst_core.restyle(
                clip,
                change.target,
                settings,
                source=change.source,
                backbone=backbone,
                on_step=on_step,
            )
        )
    return to_audio([result.audio for result in results]), ui.PreviewText(
        "\n".join(map(str, results))
    )
