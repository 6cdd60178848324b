"""What the user knows better than the hearing does."""

import re
from dataclasses import dataclass

from .chords import parse_progression
from .errors import MSTError, require_range
from .leadsheet import METRES, LeadSheet

BPM_RANGE = (30, 300)
MAX_DOWNBEAT_S = 3600
# Each of the others has as many beats in a bar as the metre that it is listed under.
_SAME_METRES = {
    "2/4": ("2", "2/2", "2/8", "¢", "c|", "cut", "cuttime", "allabreve", "\U0001d135"),
    "3/4": ("3", "3/2", "3/8", "9/8"),
    "4/4": ("4", "4/2", "4/8", "12/8", "c", "common", "commontime", "\U0001d134"),
    "6/8": ("6", "6/4", "6/16"),
}
_MONTHS = {"feb": "2", "mar": "3", "apr": "4", "jun": "6", "aug": "8", "sep": "9", "dec": "12"}


@dataclass(frozen=True)
class Corrections:
    """What the user states about a song. Whatever is left out is heard from the recording.

    Values may be given as they are typed. They are checked at once and kept in one plain form,
    so two corrections that mean the same are equal.
    """

    bpm: float | None = None  # guides the beat tracker, and stretches nothing
    time_signature: str | None = None  # one of `METRES`
    downbeat: float | None = None  # the time of any bar's first beat, in seconds
    progression: str = ""  # "C | G | Am F", repeated from `downbeat` or the first bar
    lead_sheet: LeadSheet | None = None  # stands in for all that it holds

    def __post_init__(self) -> None:
        if not isinstance(self.lead_sheet, LeadSheet | None):
            raise MSTError("lead_sheet must be a LeadSheet; read_lead_sheet reads one from a file.")
        bars = parse_progression(_text(self.progression))
        plain = {
            "bpm": _bpm(_text(self.bpm)),
            "time_signature": _time_signature(_text(self.time_signature)),
            "downbeat": _downbeat(_text(self.downbeat)),
            # A closing bar line keeps one bar of several chords from being read as several bars.
            "progression": " | ".join(map(" ".join, bars))
            + (" |" if len(bars) == 1 and len(bars[0]) > 1 else ""),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def __bool__(self) -> bool:
        """Whether anything is corrected."""
        return any(value not in (None, "") for value in vars(self).values())

    @property
    def bars(self) -> tuple[tuple[str, ...], ...]:
        """The chord symbols of each bar of `progression`, which share their bar equally."""
        return parse_progression(self.progression)


def _text(value: object) -> str:
    return "" if value is None else str(value).strip()


def _bpm(text: str) -> float | None:
    if not text:
        return None
    try:
        bpm = float(text.lower().removesuffix("bpm").replace(",", "."))
    except ValueError:
        raise MSTError(f"bpm must be a number such as 96, but it is {text!r}.") from None
    require_range("bpm", bpm, *BPM_RANGE)
    return bpm


def _downbeat(text: str) -> float | None:
    if not text:
        return None
    minutes, _, seconds = text.lower().removesuffix("s").replace(",", ".").rpartition(":")
    try:
        time_s = 60 * int(minutes or 0) + float(seconds)
    except ValueError:
        raise MSTError(
            f"downbeat must be a time such as 1.5 or 0:12.5, but it is {text!r}."
        ) from None
    require_range("downbeat", time_s, 0, MAX_DOWNBEAT_S)
    return time_s


def _time_signature(text: str) -> str | None:
    typed = re.sub(r"[\s']|\.0$", "", text.lower()).replace("¾", "3/4")
    typed = re.sub("[:\N{FRACTION SLASH}]", "/", typed)
    if typed in ("", "auto"):
        return None
    readings = [typed]
    # A spreadsheet turns 3/4 into the date 4-Mar or 03-Apr, and only one order is a metre.
    if (date := re.fullmatch(r"0?(\d+)[-.]([a-z]{3})", typed)) and date[2] in _MONTHS:
        readings = [f"{date[1]}/{_MONTHS[date[2]]}", f"{_MONTHS[date[2]]}/{date[1]}"]
    for known in ({metre: (metre,) for metre in METRES}, _SAME_METRES):
        for metre, spellings in known.items():
            if any(reading in spellings for reading in readings):
                return metre
    raise MSTError(f"time_signature must be one of {', '.join(METRES)}, but it is {text!r}.")
