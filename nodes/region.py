"""The stretch to restyle, which can be dragged on a waveform."""

from dataclasses import replace

from comfy_api.latest import io

from ..mst_core.audio.limits import MIN_SECONDS, require_audio
from ..mst_core.corrections import Corrections
from ..mst_core.types import EditSettings
from . import views
from .audio import AudioWire, Clip, whole_clips
from .sockets import CATEGORY, RegionSocket, widget

_ROUNDING_S = 0.01  # the widgets' step


class RegionNode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MST_Region",
            display_name="Region (MST)",
            category=CATEGORY,
            description="Chooses a part of the song to restyle. Outside it and its fades, the audio stays as it is.",
            inputs=[
                widget("start"),
                widget("end", default=0.0, tooltip="Where it ends; 0 is the end of the audio."),
                widget("fade"),
                io.Audio.Input("audio", optional=True, tooltip="Shown as a waveform to drag on."),
            ],
            outputs=[RegionSocket.Output(display_name="region")],
        )

    @classmethod
    def execute(
        cls, start: float, end: float, fade: float, audio: AudioWire | None = None
    ) -> io.NodeOutput:
        checked = EditSettings(start=start, end=end or None, fade=fade)
        names = [] if audio is None else list(map(_waveform_view, whole_clips(audio)))
        region = {"start": checked.start, "end": checked.end, "fade": checked.fade}
        return io.NodeOutput(region, ui={"mst_views": names})


def fit_region(settings: EditSettings, duration_s: float) -> tuple[EditSettings, str]:
    """`settings` with its region inside the audio, and a sentence if that changed it.

    A Region node keeps its times when the song before it is swapped for a shorter one.
    """
    lasts = f"The audio lasts only {duration_s:.2f} s"
    if settings.start > max(0, duration_s - MIN_SECONDS):
        note = f"{lasts}, so the region from {settings.start:g} s was cleared."
        return replace(settings, start=0.0, end=None), note
    if settings.end is not None and settings.end > duration_s + _ROUNDING_S:
        return replace(settings, end=None), f"{lasts}, so the region ends there."
    return settings, ""


def _waveform_view(clip: Clip) -> str:
    require_audio(clip.audio, "The audio")
    return views.waveform_view(clip, Corrections())
