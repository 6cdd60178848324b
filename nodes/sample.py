"""Nodes that make the edit."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from comfy_api.latest import io

from .. import mst_core
from ..mst_core.audio.soundfonts import SOUNDFONT_SUFFIXES
from ..mst_core.corrections import Corrections
from ..mst_core.types import Backbone, EditSettings, Style
from . import folders
from .audio import AudioWire, Clip, clips, to_audio, voice_for_each, whole_clips
from .corrections import correction_inputs, pop_corrections, with_own_sheet
from .load import ready
from .progress import progress_bar
from .region import fit_region
from .score import scores_heading
from .sockets import (
    CATEGORY,
    GuideSocket,
    RegionSocket,
    StyleChange,
    StyleSocket,
    backbone_input,
    latent_rows,
    read_image,
    tooltip,
    widget,
)

_NO_SOUNDFONT = "none"
_OWN_WORDS = Style("your conditioning")
_CONDITIONINGS = {"positive": "target", "source_positive": "source", "negative": "none"}


class _Extras(NamedTuple):
    """What a restyle is asked for beside its `EditSettings`."""

    takes: int
    stems: bool
    corrections: Corrections
    soundfont: Path | None
    under: AudioWire | None


class MelodyGuide(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_MelodyGuide",
            display_name="Melody Guide (MST)",
            category=CATEGORY,
            description="Sets how firmly the FlowEdit Sampler holds on to the song's notes.",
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
                io.Audio.Input("audio", tooltip="The song to restyle."),
                StyleSocket.Input("style", optional=True, tooltip="How the result should sound."),
                widget("strength"),
                widget("seed", control_after_generate=True),
                GuideSocket.Input(
                    "guide",
                    optional=True,
                    tooltip="From Melody Guide. Left unconnected, melody is at its default.",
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
                *_starter_inputs(),
            ],
            outputs=[io.Audio.Output(display_name="audio")],
        )

    @classmethod
    def execute(
        cls,
        audio: AudioWire,
        style: StyleChange | None = None,
        guide: dict | None = None,
        backbone: Backbone | None = None,
        sigmas: torch.Tensor | None = None,
        latent: dict | None = None,
        region: dict | None = None,
        band: str = "",
        mix: str = "",
        **settings: Any,
    ) -> io.NodeOutput:
        job = _pop_job(settings)
        own = {
            role: settings.pop(name) for name, role in _CONDITIONINGS.items() if name in settings
        }
        checked = EditSettings(**settings, **(guide or {}), **(region or {}))
        change = _style_beside(own, style, job.takes).with_band(band, mix)
        if job.takes > 1 and not (style or band.strip()):
            raise mst_core.MSTError("Takes are ranked by style gained; connect a style in words.")
        _require_usable(checked, sigmas, latent)
        count = len(clips(audio))
        backbones = [ready(backbone)] * count
        if own or sigmas is not None or latent is not None:
            backbones = [
                backbones[0].bringing(own, sigmas, row) for row in latent_rows(latent, count)
            ]
        result, text = _restyle(audio, change, checked, job, backbones)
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
                io.Audio.Input("audio", tooltip="The song to restyle."),
                *map(widget, ("style", "strength", "melody")),
                widget("seed", control_after_generate=True),
                *map(widget, ("image_weight", "encoder", "source")),
                io.Image.Input("image", optional=True, tooltip="A picture of the mood to aim for."),
                backbone_input(),
                *_job_inputs(),
                *_starter_inputs(),
            ],
            outputs=[
                io.Audio.Output(display_name="audio"),
                StyleSocket.Output(display_name="style"),
            ],
        )

    @classmethod
    def execute(
        cls,
        audio: AudioWire,
        style: str,
        image_weight: float,
        encoder: str,
        source: str,
        image: torch.Tensor | None = None,
        backbone: Backbone | None = None,
        region: dict | None = None,
        band: str = "",
        mix: str = "",
        **settings: Any,
    ) -> io.NodeOutput:
        job = _pop_job(settings)
        checked = EditSettings(**settings, **(region or {}))
        picture = None if image is None else read_image(image, encoder)
        change = StyleChange(Style(style, picture, image_weight, band=band, mix=mix), Style(source))
        result, text = _restyle(audio, change, checked, job, [ready(backbone)] * len(clips(audio)))
        return io.NodeOutput(result, change, ui=text)


def _style_beside(own: Container[str], style: StyleChange | None, takes: int) -> StyleChange:
    """The style, where the user's `own` conditionings replace its target, its source or both."""
    change = style or StyleChange(Style(), Style())
    if "target" in own:  # a style beside it still serves to rank takes
        change = StyleChange(change.target if takes > 1 else _OWN_WORDS, change.source)
    return change._replace(source=_OWN_WORDS) if "source" in own else change


def _require_usable(settings: EditSettings, sigmas: object, latent: object) -> None:
    if latent is not None and (settings.has_region or settings.loop):
        raise mst_core.MSTError("A region or a loop encodes its own stretch; disconnect latent.")
    if sigmas is not None and settings.preset != "default":
        raise mst_core.MSTError(
            f"The {settings.preset} preset has its own schedule; disconnect sigmas."
        )


def _own(socket: Any, name: str, replaces: str) -> io.Input:
    return socket.Input(name, optional=True, tooltip=f"With a ComfyUI model: replaces {replaces}.")


def _job_inputs() -> list[io.Input]:
    return [
        RegionSocket.Input("region", optional=True, tooltip="Restyle only this part of the song."),
        widget("loop", optional=True),
        widget("takes", optional=True),
    ]


def _starter_inputs() -> list[io.Input]:
    stems = "Keep each part's own audio (starter only). A Stems or Save Stems node turns it on."
    return [
        *correction_inputs(),
        io.Boolean.Input("stems", default=False, optional=True, tooltip=stems),
        *(
            io.String.Input(n, default="", optional=True, tooltip=tooltip(n))
            for n in ("band", "mix")
        ),
        io.Combo.Input(
            "soundfont",
            options=[_NO_SOUNDFONT, *folders.model_files(*SOUNDFONT_SUFFIXES)],
            optional=True,
            tooltip=f"{tooltip('soundfont')} Put it in models/mst.",
        ),
        io.Audio.Input(
            "under",
            optional=True,
            tooltip="The singer's voice, so that the band leaves the tune to it. Not needed after Separate Vocals.",
        ),
    ]


def _pop_job(inputs: dict[str, Any]) -> _Extras:
    name = inputs.pop("soundfont", _NO_SOUNDFONT)
    return _Extras(
        inputs.pop("takes", 1),
        inputs.pop("stems", False),
        pop_corrections(inputs),
        None if name == _NO_SOUNDFONT else folders.model_path(name),
        inputs.pop("under", None),
    )


def _restyle(
    audio: AudioWire,
    change: StyleChange,
    settings: EditSettings,
    job: _Extras,
    backbones: Sequence[Backbone],
) -> tuple[dict, dict]:
    """The takes of each clip of the batch, best first, on that clip's own one of `backbones`."""
    sources = whole_clips(audio)
    duration_s = sources[0].audio.duration_s
    fitted, note = fit_region(settings, duration_s)
    region_s = (fitted.start, fitted.end or duration_s) if fitted.has_region else None
    voices = [clip.under for clip in sources] if job.under is None else [*clips(job.under)]
    voices = voice_for_each(voices, len(sources))
    results, facts, lines = [], [], [note]
    for index, (clip, backbone) in enumerate(zip(sources, backbones, strict=True)):
        reads_sheets = "lead_sheet" in backbone.abilities.corrections
        known = with_own_sheet(job.corrections, clip) if reads_sheets else job.corrections
        ranked = mst_core.restyle_takes(
            clip.audio,
            change.story or change.target,
            fitted,
            takes=job.takes,
            source=change.source,
            backbone=backbone,
            corrections=known,
            stems=job.stems,
            soundfont=job.soundfont,
            under=voices[index],
            on_step=progress_bar(index, len(backbones)),
        )
        lines += [str(ranked[0]), scores_heading(region_s) * (job.takes > 1)]
        lines += [str(one.take) for one in ranked if one.take]
        results += [Clip(one.audio, arrangement=one.arrangement, stems=one.stems) for one in ranked]
        facts += [
            {
                "seed": one.seed,
                "words": "\n".join(filter(None, [note, str(one)])),
                "comparison": one.take and one.take.comparison,
                "duration_s": duration_s,
                "region_s": region_s,
                "corrections": known,
            }
            for one in ranked
        ]
    moved_to = {"start": fitted.start, "end": fitted.end} if note else None
    shown = {"text": ["\n".join(filter(None, lines))], "mst_region": [moved_to]}
    return to_audio(results) | {"mst_takes": facts}, shown
