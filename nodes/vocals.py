"""Nodes that keep the singer while the band is replaced."""

from dataclasses import replace

from comfy import model_management
from comfy_api.latest import io

from .. import mst_core
from .audio import AudioWire, Clip, clips, to_audio, voice_for_each, whole_clips
from .progress import progress_bar
from .sockets import CATEGORY


class SeparateVocals(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_SeparateVocals",
            display_name="Separate Vocals (MST)",
            category=CATEGORY,
            description="Separates the singer from the band with Demucs. Any other separator's stems will do as well.",
            inputs=[io.Audio.Input("audio", tooltip="A song.")],
            outputs=[
                io.Audio.Output(display_name="vocals"),
                io.Audio.Output(display_name="backing"),
            ],
        )

    @classmethod
    def execute(cls, audio: AudioWire) -> io.NodeOutput:
        from ..mst_core.audio.separate import load_separator

        separator, batch = load_separator(otherwise="use another separator node"), clips(audio)
        device = model_management.get_torch_device()
        stems = [
            mst_core.separate_vocals(
                clip, separator, device=device, on_step=progress_bar(index, len(batch))
            )
            for index, clip in enumerate(batch)
        ]
        backings = [Clip(backing, under=vocals) for vocals, backing in stems]
        return io.NodeOutput(to_audio([vocals for vocals, _ in stems]), to_audio(backings))


class KeepVocals(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_KeepVocals",
            display_name="Keep Vocals (MST)",
            category=CATEGORY,
            description="Mixes the singer's own recording over the restyled backing, without clipping.",
            inputs=[
                io.Audio.Input("vocals", tooltip="The singer's stem, from any separator."),
                io.Audio.Input("backing", tooltip="The restyled band, or a batch of takes."),
            ],
            outputs=[io.Audio.Output(display_name=name) for name in ("audio", "vocals", "backing")],
        )

    @classmethod
    def execute(cls, vocals: AudioWire, backing: AudioWire) -> io.NodeOutput:
        from ..mst_core.audio.stems import remix_stems

        voices, bands, rows = clips(vocals), whole_clips(backing), []
        for voice, band in zip(voice_for_each(voices, len(bands)), bands, strict=True):
            mix, stems = remix_stems(voice, band.audio, band.stems)
            parts = mst_core.remix(voice, band.audio)
            rows.append((replace(band, audio=mix, stems=stems), parts.vocals, parts.backing))
        mixed, *others = map(to_audio, zip(*rows, strict=True))
        return io.NodeOutput({**backing, **mixed}, *others)
