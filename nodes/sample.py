"""Nodes that make the edit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from comfy_api.latest import io, ui

from .. import mst_core
from ..mst_core.types import Backbone, EditSettings, Style
from .load import ready
from .progress import progress_bar
from .sockets import (
    CATEGORY,
    GuideSocket,
    RegionSocket,
    StyleChange,
    StyleSocket,
    backbone_input,
    clips,
    latent_rows,
    read_image,
    to_audio,
    widget,
)

_OWN_WORDS = Style("your conditioning")
_CONDITIONINGS = {"positive": "target", "source_positive": "source", "negative": "none"}


class MelodyGuide(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_MelodyGuide",
            display_name="Melody Guide (MST)",
            category=CATEGORY,
            description="Steers the sampler towards the source's pitch classes.",
            inputs=[
                *map(widget, ("melody", "melody_rate", "melody_steps")),
                widget("guidance", optional=True),
            ],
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
                StyleSocket.Input("style", optional=True, tooltip="How the result should sound."),
                widget("strength"),
                widget("seed", control_after_generate=True),
                GuideSocket.Input(
                    "guide",
                    optional=True,
                    tooltip="Left unconnected, the default guidance is used.",
                ),
                backbone_input(),
                *map(widget, ("steps", "sigma_max", "sigma_min", "cfg", "noise_draws")),
                widget("preset", optional=True),
                _own(io.Conditioning, "positive", "the style"),
                _own(io.Conditioning, "source_positive", "the source's description"),
                _own(io.Conditioning, "negative", "the model's unconditional input"),
                _own(io.Sigmas, "sigmas", "the model's schedule"),
                _own(io.Latent, "latent", "encoding the audio; its noise mask limits the edit"),
                *_job_inputs(),
                *(widget(name, optional=True) for name in ("method", "gamma", "eta", "held_share")),
            ],
            outputs=[io.Audio.Output(display_name="audio")],
        )

    @classmethod
    def execute(
        cls,
        audio: dict,
        style: StyleChange | None = None,
        guide: dict | None = None,
        backbone: Backbone | None = None,
        sigmas: torch.Tensor | None = None,
        latent: dict | None = None,
        region: dict | None = None,
        takes: int = 1,
        **settings: Any,
    ) -> io.NodeOutput:
        own = {
            role: settings.pop(name) for name, role in _CONDITIONINGS.items() if name in settings
        }
        checked = EditSettings(**settings, **(guide or {}), **(region or {}))
        if "none" in own and backbone and checked.cfg is None:  # or it would go unheard
            checked = replace(checked, cfg=backbone.recipe.cfg)
        change = style or StyleChange(Style(), Style())
        if "target" in own:  # a style beside it still serves to rank takes
            change = StyleChange(change.target if takes > 1 else _OWN_WORDS, change.source)
        if "source" in own:
            change = change._replace(source=_OWN_WORDS)
        if takes > 1 and not style:
            raise mst_core.MSTError("Takes are ranked by style gained; connect a style in words.")
        if latent is not None and (checked.has_region or checked.loop):
            raise mst_core.MSTError(
                "A region or a loop encodes its own stretch; disconnect latent."
            )
        if sigmas is not None and checked.preset != "default":
            raise mst_core.MSTError(
                f"The {checked.preset} preset has its own schedule; disconnect sigmas."
            )
        count = len(clips(audio))
        backbones = [ready(backbone)] * count
        if own or sigmas is not None or latent is not None:
            backbones = [
                backbones[0].bringing(own, sigmas, row) for row in latent_rows(latent, count)
            ]
        result, text = _restyle(audio, change, checked, takes, backbones)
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
                *_job_inputs(),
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
        region: dict | None = None,
        takes: int = 1,
        **settings: Any,
    ) -> io.NodeOutput:
        checked = EditSettings(**settings, **(region or {}))
        picture = None if image is None else read_image(image, encoder)
        change = StyleChange(Style(style, picture, image_weight), Style(source))
        result, text = _restyle(
            audio, change, checked, takes, [ready(backbone)] * len(clips(audio))
        )
        return io.NodeOutput(result, change, ui=text)


def _own(socket: Any, name: str, replaces: str) -> io.Input:
    return socket.Input(name, optional=True, tooltip=f"With a ComfyUI model: replaces {replaces}.")


def _job_inputs() -> list[io.Input]:
    return [
        RegionSocket.Input("region", optional=True, tooltip="Restyle only this stretch."),
        widget("loop", optional=True),
        widget("takes", optional=True),
    ]


def _restyle(
    audio: dict,
    change: StyleChange,
    settings: EditSettings,
    takes: int,
    backbones: Sequence[Backbone],
) -> tuple[dict, ui.PreviewText]:
    """The takes of each clip of the batch, best first, on that clip's own one of `backbones`."""
    results, lines = [], []
    for index, (clip, backbone) in enumerate(zip(clips(audio), backbones, strict=True)):
        ranked = mst_core.restyle_takes(
            clip,
            change.story or change.target,
            settings,
            takes=takes,
            source=change.source,
            backbone=backbone,
            on_step=progress_bar(index, len(backbones)),
        )
        results += ranked
        lines += [str(ranked[0]), *(str(result.take) for result in ranked if result.take)]
    for_player = [
        {
            "seed": result.seed,
            "words": str(result),
            "comparison": result.take and result.take.comparison,
        }
        for result in results
    ]
    batch = to_audio([result.audio for result in results]) | {"mst_takes": for_player}
    return batch, ui.PreviewText("\n".join(lines))
