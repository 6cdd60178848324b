"""What the user knows better than the hearing does."""

from dataclasses import dataclass

from .leadsheet import LeadSheet


@dataclass(frozen=True)
class Corrections:
    """Each one that is left out is heard from the recording."""

    bpm: float | None = None  # guides the beat tracker, and stretches nothing
    time_signature: str | None = None
    downbeat: float | None = None  # the time of any bar's first beat, in seconds
    progression: str = ""  # "C | G | Am F", repeated from `downbeat` or the first bar
    lead_sheet: LeadSheet | None = None  # stands in for all that it holds
