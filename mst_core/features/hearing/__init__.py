"""Hearing a recording as a lead sheet, once, for every backbone and every description."""

import threading
from collections import OrderedDict

from ...audio.conform import mono
from ...audio.limits import require_audio
from ...cache import audio_digest
from ...corrections import Corrections
from ...leadsheet import LeadSheet
from ...types import Audio
from ..spectrum import RATE_HZ
from .evidence import Evidence, gather_evidence
from .networks import load_networks, weights_folder
from .sheet import write_sheet

_KEPT = 4  # a source and a few takes; an hour's evidence is about 50 MB
_recent: OrderedDict[object, tuple[Evidence, dict[Corrections, LeadSheet]]] = OrderedDict()
_lock = threading.Lock()


def hear(audio: Audio, corrections: Corrections | None = None) -> LeadSheet:
    """The notes, beats, bars, key, chords and sections of `audio`, with any `corrections`.

    Silence and noise give a sheet with no notes. The latest few recordings are remembered, so
    hearing one again, with any corrections, runs no network.
    """
    require_audio(audio, "The audio")
    corrections, folder = corrections or Corrections(), weights_folder()
    key = audio_digest(audio), folder
    with _lock:
        known = _recent.pop(key, None)
    evidence, sheets = known or (
        gather_evidence(load_networks(folder), mono(audio, RATE_HZ), audio.duration_s),
        {},
    )
    sheet = sheets.get(corrections) or write_sheet(evidence, corrections)
    with _lock:
        _recent[key] = evidence, {corrections: sheet}
        while len(_recent) > _KEPT:
            _recent.popitem(last=False)
    return sheet


def forget_hearing() -> None:
    """Free what `hear` remembers."""
    with _lock:
        _recent.clear()
