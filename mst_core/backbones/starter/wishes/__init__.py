"""What a style asks for outright, as constraints on the band."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....types import Style
from .options import read_band, read_mix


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
    band, mix = read_band(style.band), read_mix(style.mix)
    allowed = {trait: own for asks in band.values() for trait, own in (asks or {}).items()}
    silent = {part for part, value in (*band.items(), *mix.items()) if value is None}
    mix_db = {part: db for part, db in mix.items() if db}
    return Wishes(style.text, allowed, frozenset(silent), mix_db)


def require_band(*styles: Style) -> None:
    """Refuse a `band` or a `mix` that cannot be read."""
    for style in styles:
        read_band(style.band), read_mix(style.mix)
