"""What a caption says of the six descriptors (MusePainter, appendix B.1), read without a model.

Each mention is one reading. The paper asks a language model, which fills in likely defaults; here
what the caption leaves open stays unknown.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import MSTError
from .agreement import UNKNOWN, Answer
from .vocabulary import FAMILIES, METRES, MOODS, OTHERWISE, PACES, STYLES

ENOUGH = 0.6
_MOST_CHARACTERS = 10_000
_HINT = 0.5  # how sure a hint is; a statement is 1
_SIGNS = str.maketrans({"♯": "#", "♭": "b", "\u2044": "/", "\u2019": "'", "_": " ", "&": " and "})

_NUMBER = r"(?<![\d.])(\d{2,3}(?:[.,]\d{1,2})?)(?!\d)"
_RANGE = rf"{_NUMBER}(?:\s?(?:-|to)\s?{_NUMBER})?"
_UNIT = r"[ -]?(?:bpm|b\.p\.m|beats? ?(?:per |a |/ ?)min)"
_TEMPO = re.compile(
    rf"{_RANGE}{_UNIT}|(?:\bbpm|\btempo|♩)\"? ?(?:[:=] ?\"?|of |is )?(?:about |around )?{_RANGE}"
    r"(?! ?(?:%|s\b|'s|/|sec|bars))",
    re.IGNORECASE,
)
_BPM_LIMITS = (20, 400)
_METRE = re.compile(r"(?<![\w/.])(1[0-5]|[2-9]) ?/ ?(2|4|8|16)(?![\d/]| of\b| size| speed)")

_TONIC = r"(?<![\w'#])(?P<letter>[a-g])(?P<sign>#|b|[ -]?sharp|[ -]?flat)?"
_MODES = {
    "major": ("major", "maj", "ionian", "lydian", "mixolydian"),
    "minor": ("minor", "min", "m", "aeolian", "dorian", "phrygian"),
}
_MODE_WORDS = "|".join(word for words in _MODES.values() for word in words if word != "m")
_KEY = re.compile(
    rf"(?P<lead>\b(?:in|key(?: of| is|\"? ?[:=])?) \"?)?{_TONIC}"
    rf"(?:[ -]?(?:harmonic |natural |melodic )?(?P<mode>{_MODE_WORDS})|(?P<short>(?-i:m)))?"
    r"(?![\w'#]|-[a-z]|[ -](?:chord|triad|seventh|7th))",
    re.IGNORECASE,
)
_MODE_ALONE = re.compile(r"\b(major|minor)[ -](?:key|mode|scale|tonality)\b", re.IGNORECASE)
_PHRASE_ENDS = re.compile(r" ?(?:$|[^\w ]|\d|(?:with|at|and|on|for|by|but|then|to)\b)", re.I)

_NEGATION = re.compile(
    r"(?:\b(?:no|not|non|never|without|neither|sans|lacks?|lacking|free of)|n't)[ -]"
    r"(?:(?!(?:but|just|only|with|and|for|than|except)\b)[a-z]+[ -]){0,3}$"
)
_NEGATING_SUFFIX = re.compile(r"-?less\b|[ -]free\b")
_ALTERNATIVE = re.compile(r",? n?or (?:[a-z]+ )?| and | ?/ ?")


class Stated(NamedTuple):
    """An answer is `UNKNOWN` where the caption leaves it open."""

    tempo_bpm: Answer[float]
    key: Answer[str]
    time_signature: Answer[str]
    instruments: Answer[tuple[str, ...]]
    style: Answer[str]
    mood: Answer[str]
    pace: Answer[str]  # slow, moderate or fast
    half_key: Answer[str]  # a tonic or a mode alone
    absent: tuple[str, ...]  # instruments that it rules out
    mood_words: tuple[str, ...]

    @property
    def says_anything(self) -> bool:
        return any(field not in (UNKNOWN, ()) for field in self)


class _Term(NamedTuple):
    field: str
    value: str
    weight: float


class _Mention(NamedTuple):
    term: _Term
    words: str
    is_denied: bool


def _terms() -> dict[str, _Term]:
    """What each phrase of the vocabulary means."""
    instruments = {name: words for family in FAMILIES.values() for name, words in family.items()}
    tables = {"instruments": instruments, "style": STYLES, "mood": MOODS, "pace": PACES}
    terms = {}
    for field, table in (tables | {"time_signature": METRES}).items():
        for value, entry in table.items():
            stated, _, hinted = entry.partition(";")
            name = value.lower() * value.replace(" ", "").isalpha()
            for phrases, weight in ((f"{name}, {stated}", 1.0), (hinted, _HINT)):
                for phrase in filter(None, map(str.strip, phrases.split(","))):
                    terms[phrase] = _Term(field, value, weight)
    terms["instrumental"] = _Term("absent", "vocals", 1.0)
    return terms | dict.fromkeys(OTHERWISE, _Term("", "", 0.0))


_TERMS = _terms()
_PHRASES = sorted(_TERMS, key=len, reverse=True)  # "bass drum" before "bass"
# "hi hat", "hi-hat" and "hihat" are all typed.
_TERM = re.compile(
    rf"\b(?:{'|'.join('(' + phrase.replace(' ', '[ -]?') + ')' for phrase in _PHRASES)})"
    r"(?:s?\b|(?=less\b))"
)


def read_caption(caption: str) -> Stated:
    """Read the descriptors from English prose, tags or `name: value` lines."""
    if len(caption) > _MOST_CHARACTERS:
        raise MSTError(
            f"The caption has {len(caption):,} characters; shorten it to {_MOST_CHARACTERS:,}."
        )
    text = _plain(caption)
    mentions = list(_mentions(text.lower()))
    affirmed = [mention for mention in mentions if not mention.is_denied]

    def said(field: str) -> list[tuple[str, float]]:
        return [(term.value, term.weight) for term, *_ in affirmed if term.field == field]

    named = dict(said("instruments"))
    denied = {
        term.value: 1.0 for term, _, denies in mentions if denies and term.field == "instruments"
    } | dict(said("absent"))
    disputed = len(named.keys() & denied.keys())
    keys = [(key, 1.0) for key in _keys(text)]
    metres = [("/".join(pair), 1.0) for pair in _METRE.findall(text)]
    moods = [words for term, words, _ in affirmed if term.field == "mood"]
    return Stated(
        _vote([(bpm, 1.0) for bpm in _tempos(text)]),
        _vote([key for key in keys if " " in key[0]]),
        _vote(metres or said("time_signature")),  # a waltz may be written in 6/8
        Answer(tuple(named), 1 - disputed / len(named) / 2, ENOUGH) if named else UNKNOWN,
        _vote(said("style")),
        _vote(said("mood")),
        _vote(said("pace")),
        _vote([key for key in keys if " " not in key[0]]),
        tuple(name for name in denied if name not in named),
        tuple(dict.fromkeys(moods))[:6],
    )


def _plain(caption: str) -> str:
    """One line without accents or typographer's marks. A line's end parts phrases."""
    text = unicodedata.normalize("NFKD", caption).translate(_SIGNS)
    kinds = {"Mn": "", "Cf": "", "Pd": "-"}  # accents, invisible marks and dashes
    text = "".join(kinds.get(unicodedata.category(letter), letter) for letter in text)
    text = re.sub(r"(?i)\b(drum|rock|r) ?'n'? ?", r"\1 and ", text)
    return "; ".join(" ".join(line.split()) for line in text.splitlines())


def _vote[Value](readings: Sequence[tuple[Value, float]]) -> Answer[Value]:
    """The value with the most weight, or the first of equals. Hints alone stay doubtful."""
    if not readings:
        return UNKNOWN
    votes: Counter[Value] = Counter()
    for value, weight in readings:
        votes[value] += round(100 * weight**2)  # so that two hints do not match a statement
    ((best, count),) = votes.most_common(1)
    surest = max(weight for value, weight in readings if value == best)
    return Answer(best, surest * count / votes.total(), ENOUGH)


def _mentions(text: str) -> Iterator[_Mention]:
    matches = list(_TERM.finditer(text))
    terms = [_TERMS[_PHRASES[(match.lastindex or 0) - 1]] for match in matches]
    fields = ["", *(term.field for term in terms), ""]
    ends = [0, *(match.end() for match in matches)]
    gaps = [text[end : match.start()] for end, match in zip(ends, matches, strict=False)]
    is_denied = False
    for index, (match, term, gap) in enumerate(zip(matches, terms, gaps, strict=True)):
        before, after, later = fields[index], fields[index + 2], gaps[index + 1 :]
        # "no drums, bass or piano" denies all three, and "no drums, bass and piano" only drums.
        closing = next((other for other in later if other != ", "), "")
        is_listed = gap == ", " and re.fullmatch(",? n?or ", closing)
        # In "no fast drums" the denial passes through the adjective.
        is_qualified = before != term.field == "instruments" and re.fullmatch(r" (\w+ )?", gap)
        goes_on = is_listed or is_qualified or _ALTERNATIVE.fullmatch(gap)
        is_denied = bool((is_denied and goes_on) or _NEGATION.search(gap))
        if term.field == after == "style" and later[0] in (" ", "-"):
            term = term._replace(weight=_HINT)  # folk rock is a kind of rock
        lacks = bool(_NEGATING_SUFFIX.match(text, match.end()))
        yield _Mention(term, match[0], is_denied or lacks)


def _tempos(text: str) -> Iterator[float]:
    """A range counts as its middle."""
    for match in _TEMPO.finditer(text):
        ends = [float(number.replace(",", ".")) for number in match.groups() if number]
        if _BPM_LIMITS[0] <= min(ends) and max(ends) <= _BPM_LIMITS[1]:
            yield sum(ends) / len(ends)


def _keys(text: str) -> Iterator[str]:
    """Such as "F# minor", spelled as stated, or half of one: "F#" or "minor"."""
    for match in _KEY.finditer(text):
        lead, letter, sign, mode, short = match.groups("")
        ends = _PHRASE_ENDS.match(text, match.end())
        # "a minor change" and "in a hall" hold no key, but "in A minor key" and "in a minor" do.
        is_name = letter == "A" and (lead or re.search("[a-z,] $", text[: match.start()][-2:]))
        is_article = letter in "aA" and not (is_name or (sign and mode) or ends)
        is_article |= match[0] == "in a flat"
        if is_article or not (mode or (lead and (short or ends)) or (short and letter.isupper())):
            continue
        tonic = letter.upper() + {"sharp": "#", "flat": "b"}.get(
            sign.lower().strip(" -"), sign.lower()
        )
        modes = [name for name, words in _MODES.items() if (mode or short).lower() in words]
        yield " ".join([tonic, *modes])
    yield from (mode.lower() for mode in _MODE_ALONE.findall(text))
