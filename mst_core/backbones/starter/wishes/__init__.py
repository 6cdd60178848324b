"""What a style asks for outright, as constraints on the band."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....types import Style


@dataclass(frozen=True)
class Wishes:
    """The director fills in whatever these leave open."""

    text: str = ""  # the style's words as the director should read them
    # For any of `TRAITS` and `IDIOM_TRAITS`, the options that may be chosen. No set is empty.
    allowed: Mapping[str, frozenset[str]] = field(default_factory=dict, hash=False)
    silent: frozenset[str] = frozenset()  # those of `PARTS` that do not play
    mix_db: Mapping[str, float] = field(default_factory=dict, hash=False)  # for any of `PARTS`
    notes: tuple[str, ...] = ()  # for the user: what was not understood, or cannot be done


def read_wishes(style: Style) -> Wishes:
    """The wishes in a style's words, `band` and `mix`."""
    return Wishes(style.text)
