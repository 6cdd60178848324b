"""The song's tempo, key and metre, for a model that takes them as conditioning."""

from typing import NamedTuple

from ..leadsheet import LeadSheet


class Facts(NamedTuple):
    """A field is None where the lead sheet lacks it. A doubtful tempo or metre is left out."""

    tempo_bpm: float | None
    key: str | None
    beats_per_bar: int | None  # the time signature's upper figure


def read_facts(sheet: LeadSheet) -> Facts:
    metre = None if "time_signature" in sheet.doubtful else sheet.time_signature
    return Facts(
        None if "tempo_bpm" in sheet.doubtful else sheet.tempo_bpm,
        sheet.key,
        int(metre.partition("/")[0]) if metre else None,
    )
