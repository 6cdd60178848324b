"""Restyle music from words or a picture, and keep the tune.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .corrections import Corrections
from .errors import MSTError
from .leadsheet import Arrangement, LeadSheet
from .storyboard import Storyboard
from .types import Audio, Backbone, EditSettings, Frames, PictureReading, Score, Style

if TYPE_CHECKING:
    from .audio.read import read_audio
    from .audio.separate import separate_vocals
    from .audio.stems import remix
    from .audio.video import write_video
    from .audio.write import write_audio
    from .backbones.adapter.choice import with_adapter
    from .backbones.maa3.backbone import load_maa3
    from .backbones.starter.backbone import load_starter
    from .check import check_backbone
    from .evaluate.picture_scores import score_pictures
    from .features.describe import describe_audio, describe_music
    from .features.hearing import hear
    from .features.picture import read_picture
    from .jobs.record import read_record
    from .metrics.pair import compare
    from .metrics.plot import draw_chromagrams
    from .metrics.reference import MetricModels
    from .metrics.sets import Pair, score_pair, score_set
    from .midi.read import read_lead_sheet
    from .midi.write import midi_bytes, write_midi
    from .painting.brief import write_brief, write_briefs
    from .painting.rewards.ranking import rank_pictures
    from .painting.writers import load_writer
    from .report.page import write_report
    from .songs import read_song
    from .transfer import restyle, restyle_takes

__all__ = [
    "Arrangement",
    "Audio",
    "Backbone",
    "Corrections",
    "EditSettings",
    "Frames",
    "LeadSheet",
    "MSTError",
    "MetricModels",
    "Pair",
    "PictureReading",
    "Score",
    "Storyboard",
    "Style",
    "check_backbone",
    "compare",
    "describe_audio",
    "describe_music",
    "draw_chromagrams",
    "hear",
    "load_maa3",
    "load_starter",
    "load_writer",
    "midi_bytes",
    "rank_pictures",
    "read_audio",
    "read_lead_sheet",
    "read_picture",
    "read_record",
    "read_song",
    "remix",
    "restyle",
    "restyle_takes",
    "score_pair",
    "score_pictures",
    "score_set",
    "separate_vocals",
    "with_adapter",
    "write_audio",
    "write_brief",
    "write_briefs",
    "write_midi",
    "write_report",
    "write_video",
]
_MODULES = {
    "MetricModels": ".metrics.reference",
    "Pair": ".metrics.sets",
    "check_backbone": ".check",
    "compare": ".metrics.pair",
    "describe_audio": ".features.describe",
    "describe_music": ".features.describe",
    "draw_chromagrams": ".metrics.plot",
    "hear": ".features.hearing",
    "load_maa3": ".backbones.maa3.backbone",
    "load_starter": ".backbones.starter.backbone",
    "load_writer": ".painting.writers",
    "midi_bytes": ".midi.write",
    "rank_pictures": ".painting.rewards.ranking",
    "read_audio": ".audio.read",
    "read_lead_sheet": ".midi.read",
    "read_picture": ".features.picture",
    "read_record": ".jobs.record",
    "read_song": ".songs",
    "remix": ".audio.stems",
    "restyle": ".transfer",
    "restyle_takes": ".transfer",
    "score_pair": ".metrics.sets",
    "score_pictures": ".evaluate.picture_scores",
    "score_set": ".metrics.sets",
    "separate_vocals": ".audio.separate",
    "with_adapter": ".backbones.adapter.choice",
    "write_audio": ".audio.write",
    "write_brief": ".painting.brief",
    "write_briefs": ".painting.brief",
    "write_midi": ".midi.write",
    "write_report": ".report.page",
    "write_video": ".audio.video",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
