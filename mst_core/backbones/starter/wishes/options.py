"""The options `band` and `mix`, which set each part exactly."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from ....errors import MSTError, listed
from ....leadsheet import PARTS
from ..palette import GROOVE_IDIOMS, IDIOM_TRAITS, INSTRUMENTS, KITS, midi_program
from .instruments import INSTRUMENT_TERMS
from .remarks import quoted
from .term import Choices, Tag, choices
from .tokens import MINUS, PHRASES, WORD, fold, tokenise
from .vocabulary import ANY_GROOVE, STEP_DB

MIX_RANGE_DB = (-60, 24)
SLOTS = {"melody": "lead", "chords": "chords", "bass": "bass"}  # the trait that is its instrument
IDIOM_OF = dict(zip(PARTS[1:], IDIOM_TRAITS, strict=True))
_NONE = ("none", "no", "off", "mute", "muted", "silent", "silence", "nothing", "tacet", "inf")
_ANY = ("auto", "any", "default", "yes", "on")
_PASSED_OVER = (Tag.THE, Tag.AND, Tag.WITH, Tag.FILLER, Tag.COMMA)
_SHOWN = 24  # characters of what was typed, so that a message fits ComfyUI's pop-up


def read_band(text: str) -> dict[str, Choices | None]:
    """For each part that is named, what its traits may be, or None if it does not play."""
    band: dict[str, Choices | None] = {}
    for part, value in _settings("band", text, "melody=cello"):
        if _plain(value) in _NONE:
            band[part] = None
        elif part == "drums":
            band[part] = {"groove": ANY_GROOVE, **_drums(value)}
        else:
            band[part] = {} if _plain(value) in _ANY else _players(part, value)
    if all(band.get(part, {}) is None for part in PARTS):
        raise MSTError("band leaves out every part; let at least one of them play.")
    return band


def read_mix(text: str) -> dict[str, float | None]:
    """For each part that is named, its change of level in decibels, or None if it is muted."""
    mix: dict[str, float | None] = {}
    for part, value in _settings("mix", text, "drums=-6"):
        typed = re.sub(rf"[{MINUS}]", "-", value.lower()).replace(",", ".").replace(" ", "")
        number = re.fullmatch(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:db|decibels?)?", typed)
        if _plain(value).removesuffix(" db") in _NONE:
            mix[part] = None
        elif typed in ("louder", "quieter", "softer"):
            mix[part] = STEP_DB if typed == "louder" else -STEP_DB
        elif not number:
            raise MSTError(f"mix takes decibels, such as {part}=-6, but has {_quoted(value)}.")
        elif not MIX_RANGE_DB[0] <= (db := float(number[1])) <= MIX_RANGE_DB[1]:
            low, high = MIX_RANGE_DB
            raise MSTError(f"mix goes from {low} to +{high} dB, but has {part} at {db:+g}.")
        else:
            mix[part] = db
    if all(mix.get(part, 0) is None for part in PARTS):
        raise MSTError("mix mutes every part; let at least one of them play.")
    return mix


def _settings(option: str, text: str, example: str) -> Iterator[tuple[str, str]]:
    """Each part with what was typed for it."""
    text = re.sub(r"[{}\"'\u2018\u2019\u201c\u201d]", "", unicodedata.normalize("NFKC", text))
    seen = set()
    for item in _items(text):
        found = (
            re.fullmatch(r"(.+?)\s*(?:[=:]+>?|->)\s*(.*)", item)
            or re.fullmatch(rf"([^\W\d]+)\s*(?:on\s|\s|(?=[+{MINUS}\d]))\s*(.+)", item)
            or (None, "", "")
        )
        key, value = found[1], found[2]
        if key.lower() == "no":
            key, value = value, "none"
        if not (key and value and (re.search("[=:>]", item) or _plain(key) in PHRASES)):
            raise MSTError(f"{option} takes settings such as {example}, but has {_quoted(item)}.")
        for part in _parts(option, key, is_none=_plain(value) in _NONE):
            if part in seen:
                raise MSTError(f"{option} sets {part} twice; keep one of the two.")
            seen.add(part)
            yield part, value


def _items(text: str) -> Iterator[str]:
    """A comma between digits is a decimal point, and a space alone may part two settings."""
    for piece in re.split(r"[;|\n]|,(?!\d)|(?<!\d),", text):
        first = re.match(r"[^=:]*[=:]\s*\S*", piece)
        head, rest = (first[0], piece[first.end() :]) if first else (piece, "")
        more, *others = re.split(r"\s+(?:and\s+)?(?=\w+\s*[=:])", rest)
        yield from filter(None, (item.strip().rstrip(".") for item in (head + more, *others)))


def _parts(option: str, key: str, is_none: bool) -> Iterator[str]:
    for name in re.split(r"\s*(?:[+&/]|\band\b)\s*", key):
        term = PHRASES.get(_plain(name))
        if term and term.tag is Tag.ALL:
            yield from PARTS if option == "mix" or is_none else SLOTS
        elif term and term.tag in (Tag.PART, Tag.DRUMS) and not (term.note or term.asks):
            yield from term.parts if option == "mix" or is_none else term.parts[:1]
        else:
            nearest = get_close_matches(_plain(name), PARTS, 1)
            advice = f"did you mean {nearest[0]}? The" if nearest else "the"
            raise MSTError(
                f"{option} has no part {_quoted(name)}; {advice} parts are {listed(PARTS)}."
            )


def _players(part: str, value: str) -> Choices:
    """An instrument, a way of playing or both. The melody may have a second instrument."""
    asks: dict[str, frozenset[str]] = {}
    slots = [SLOTS[part], "double"] if part == "melody" else [SLOTS[part]]
    for token in tokenise(_short_for(part, value)):
        term = token.term
        if term.instruments and not term.is_stand_in:
            if not slots:
                most = "two instruments" if part == "melody" else "one instrument"
                raise MSTError(f"band can give {part} only {most}, but has {_quoted(value)}.")
            asks[slots.pop(0)] = frozenset(term.instruments)
        elif term.tag is Tag.WAY and term.parts == (part,):
            asks |= term.asks
        elif term.tag is Tag.GENRE and part in IDIOM_OF:
            asks[IDIOM_OF[part]] = term.asks["idiom"]
        elif (term.tag, term.parts) != (Tag.PART, (part,)) and term.tag not in _PASSED_OVER:
            raise _unknown("instrument", value, _nearest_instruments(part, value))
    return choices(double="none") | asks if slots == ["double"] else asks


def _short_for(part: str, value: str) -> str:
    """For the bass, "upright" is an upright bass."""
    longer = f"{_plain(value)} bass"
    return longer if part == "bass" and longer in INSTRUMENT_TERMS else value


def _drums(value: str) -> Choices:
    """A kit, a groove or a genre, or one of each."""
    asks: dict[str, frozenset[str]] = {}
    for token in tokenise(value):
        if token.words in _DRUM_NAMES:
            asks |= _DRUM_NAMES[token.words]
        elif token.tag is Tag.DRUMS and not token.term.note:
            asks |= token.term.asks
        elif token.tag is Tag.GENRE:
            asks["drum_idiom"] = token.term.asks["idiom"]
        elif token.tag not in _PASSED_OVER and token.words not in _ANY:
            nearest = get_close_matches(_plain(value), [*_DRUM_NAMES, "brushes", "none"], 3, 0)
            raise _unknown("drums", value, nearest)
    return asks


def _drum_names() -> dict[str, Choices]:
    """The palette's own names. A groove also brings the idiom in which the book has it."""
    grooves = {name: choices(groove=name, drum_idiom=own) for name, own in GROOVE_IDIOMS.items()}
    kits = {name: choices(kit=name) for name in KITS}
    return {**grooves, **kits, "jazz": kits["jazz"] | grooves["swing"], "808": kits["machine"]}


_DRUM_NAMES = _drum_names()


def _nearest_instruments(part: str, value: str) -> list[str]:
    """What would stand in for it or is spelt most like it, and then its kin in General MIDI."""
    tokens = tokenise(value)
    nearest = [token.term.instruments[0] for token in tokens if token.term.is_stand_in]
    nearest += ["choir" for token in tokens if token.tag is Tag.VOCALS]
    alike = get_close_matches(_plain(value), INSTRUMENT_TERMS, 3, 0.7)
    nearest += [INSTRUMENT_TERMS[name].instruments[0] for name in alike]
    nearest = nearest or get_close_matches(_plain(value), INSTRUMENTS, 3, 0.4)
    program = midi_program(
        nearest[0] if nearest else "electric bass" if part == "bass" else "piano"
    )
    kin = sorted(INSTRUMENTS, key=lambda name: abs(midi_program(name) - program))
    return list(dict.fromkeys(nearest + kin))[:3]


def _unknown(kind: str, value: str, nearest: Collection[str]) -> MSTError:
    return MSTError(f"band has no {kind} {_quoted(value)}; try {listed(nearest, 'or')}.")


def _plain(text: str) -> str:
    return " ".join(map(fold, WORD.findall(text)))


def _quoted(text: str) -> str:
    return quoted(text, _SHOWN)
