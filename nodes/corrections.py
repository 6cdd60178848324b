"""The inputs with which a user corrects what is heard."""

from dataclasses import fields, replace
from typing import Any

from comfy_api.latest import io

from ..mst_core.corrections import BPM_RANGE, Corrections
from .audio import Clip
from .sockets import LeadSheetSocket, tooltip


def correction_inputs() -> list[io.Input]:
    def text(name: str, **extra: Any) -> io.Input:
        words = f"{tooltip(name)} Left empty, it is worked out from the audio."
        return io.String.Input(name, default="", optional=True, tooltip=words, **extra)

    return [
        io.Float.Input(
            "bpm",
            default=0,
            min=0,
            max=BPM_RANGE[1],
            step=0.1,
            optional=True,
            tooltip=f"{tooltip('bpm')} At 0, it is worked out from the audio.",
        ),
        *map(text, ("time_signature", "downbeat", "progression")),
        LeadSheetSocket.Input(
            "lead_sheet",
            optional=True,
            tooltip="From Load Lead Sheet: its notes, bars and chords replace those that are heard.",
        ),
    ]


def pop_corrections(inputs: dict[str, Any]) -> Corrections:
    """The values of `correction_inputs`, which are taken out of a node's `inputs`."""
    given = {one.name: inputs.pop(one.name) for one in fields(Corrections) if one.name in inputs}
    given["bpm"] = given.get("bpm") or None
    return Corrections(**given)


def with_own_sheet(corrections: Corrections, clip: Clip) -> Corrections:
    """A MIDI source need not be heard: its notes are its lead sheet, unless another is connected."""
    return replace(corrections, lead_sheet=corrections.lead_sheet or clip.sheet)
