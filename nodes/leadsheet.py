"""Nodes that hear a lead sheet, and load one that was edited."""

from typing import Any

from comfy_api.latest import io, ui

from .. import mst_core
from ..mst_core.midi.container import MIDI_SUFFIXES
from . import folders
from .audio import AudioWire, whole_clips
from .corrections import correction_inputs, pop_corrections, with_own_sheet
from .load import LoadAudio
from .sockets import CATEGORY, LeadSheetSocket


class HearLeadSheet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_HearLeadSheet",
            display_name="Hear Lead Sheet (MST)",
            category=CATEGORY,
            description="Hears the melody, bars, key, chords and bass of a recording, as a restyle does.",
            inputs=[
                io.Audio.Input("audio", tooltip="The recording; of a batch, the first clip."),
                *correction_inputs(),
            ],
            outputs=[LeadSheetSocket.Output(display_name="lead_sheet")],
            is_output_node=True,  # so that it can run alone, and shows its reading when cached
        )

    @classmethod
    def execute(cls, audio: AudioWire, **given: Any) -> io.NodeOutput:
        from ..mst_core.report.sheet import chart

        corrections, clip = pop_corrections(given), whole_clips(audio)[0]
        sheet = mst_core.hear(clip.audio, with_own_sheet(corrections, clip))
        return io.NodeOutput(sheet, ui=ui.PreviewText(chart(sheet)))


class LoadLeadSheet(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        files = folders.offered(folders.input_files(MIDI_SUFFIXES))
        return io.Schema(
            node_id="MST_LoadLeadSheet",
            display_name="Load Lead Sheet (MST)",
            category=CATEGORY,
            description="Reads a MIDI file, such as an edited one from Save Lead Sheet, to use beside the audio.",
            inputs=[io.Combo.Input("file", options=files, tooltip="A MIDI file.")],
            outputs=[LeadSheetSocket.Output(display_name="lead_sheet")],
        )

    @classmethod
    def validate_inputs(cls, file: str | None) -> bool | str:
        return LoadAudio.validate_inputs(file)

    @classmethod
    def fingerprint_inputs(cls, file: str | None) -> object:
        return LoadAudio.fingerprint_inputs(file)

    @classmethod
    def execute(cls, file: str) -> io.NodeOutput:
        return io.NodeOutput(mst_core.read_lead_sheet(folders.input_file(file)))
