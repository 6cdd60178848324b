"""The node that gives each part of a restyle as audio of its own."""

from collections.abc import Mapping

import torch
from comfy_api.latest import io

from ..mst_core.errors import MSTError
from ..mst_core.leadsheet import PARTS
from ..mst_core.types import Audio
from .audio import AudioWire, Clip, to_audio, whole_clips
from .sockets import CATEGORY

_TOOLTIPS = dict.fromkeys(PARTS, "Silent if the band does not play it.") | {
    "source": "What remains of the source: outside a region, or at low strength.",
    "vocals": "The singer, after Keep Vocals.",
}


class StemsNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_Stems",
            display_name="Stems (MST)",
            category=CATEGORY,
            description="Each part of the starter's restyle as its own audio. They add up to the mix.",
            inputs=[restyle_input()],
            outputs=[io.Audio.Output(display_name=n, tooltip=t) for n, t in _TOOLTIPS.items()],
        )

    @classmethod
    def execute(cls, audio: AudioWire) -> io.NodeOutput:
        batch = whole_clips(audio)
        first = batch[0].audio
        silence = Audio(torch.zeros_like(first.waveform), first.sample_rate)
        stems = list(map(stems_of, batch))
        return io.NodeOutput(*(to_audio([s.get(n, silence) for s in stems]) for n in _TOOLTIPS))


def restyle_input() -> io.Input:
    return io.Audio.Input(
        "audio", tooltip="A restyle: from a sampler, Keep Vocals, or the player's chosen take."
    )


def stems_of(clip: Clip) -> Mapping[str, Audio]:
    if clip.stems:
        return clip.stems
    if clip.arrangement:
        raise MSTError("The sampler made no stems; turn on its stems switch.")
    raise MSTError(
        "Only the starter's unchanged result has stems; connect that, or split this with Demucs."
    )
