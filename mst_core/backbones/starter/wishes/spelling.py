"""Mending typos. An English word or a name is never taken for one."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ....leadsheet import PARTS
from ..palette import IDIOMS, INSTRUMENTS
from .term import Tag
from .tokens import PHRASES, WORD, fold, tokenise

if TYPE_CHECKING:
    from spellchecker import SpellChecker

_OURS = frozenset(word for phrase in PHRASES for word in phrase.split() if word.isalpha())
_COMMON = frozenset(" ".join([*INSTRUMENTS, *IDIOMS, *PARTS, "drum tune lead solo only"]).split())
_MUSICAL = (Tag.INSTRUMENT, Tag.GENRE, Tag.PART, Tag.DRUMS, Tag.WAY, Tag.ENSEMBLE, Tag.LEVEL)
_SUFFIXES = ("s", "y", "ey", "ish", "esque", "like", "ified", "ier", "ed", "ing")
_BRITISH = {"our": "or", "is(?=e|ing|ation)": "iz", "re$": "er", "ll(?=ed|ing|er)": "l"}
_SOUNDS = {"ph": "f", "^ch|ck|ch(?=[eo])|[cq]": "k", "x": "ks", "z": "s", "y": "i", r"(.)\1": r"\1"}
_LONGEST_WORD = 24


class Spelling(NamedTuple):
    text: str
    mended: dict[str, str]  # each word that was changed, as it was typed
    unknown: list[str]  # the runs of words that are neither ours nor English


def mend(text: str) -> Spelling:
    """`text` with each typo replaced by the word that was meant."""
    words = list(WORD.finditer(text))
    unread = {token.start for token in tokenise(text) if token.tag is Tag.WORD}
    has_capitals_anyway = all(word[0][0].isupper() for word in words if len(word[0]) > 3)
    mended, unknown, result, done = {}, list[tuple[int, int]](), "", 0
    for index, found in enumerate(words):
        word = fold(found[0])
        if found.start() not in unread or _is_known(word):
            continue
        is_first = not re.search(r"[^\W_]\s*$", text[: found.start()])
        is_name = found[0].istitle() and not (is_first or has_capitals_anyway)
        beside = [fold(one[0]) for one in words[max(index - 1, 0) : index + 2] if one is not found]
        if meant := _meant(word, beside, is_name):
            mended[found[0]] = meant
            result, done = result + text[done : found.start()] + meant, found.end()
        elif not _is_derived(word):
            joins = unknown and not text[unknown[-1][1] : found.start()].strip()
            unknown.append((unknown.pop()[0] if joins else found.start(), found.end()))
    return Spelling(result + text[done:], mended, [text[start:end] for start, end in unknown])


@cache
def _english() -> "SpellChecker":
    from spellchecker import SpellChecker  # a fifth of a second, which most styles never need

    return SpellChecker(distance=1)


def _is_known(word: str) -> bool:
    if word in _OURS or any(map(str.isdigit, word)) or (len(word) < 3 and word.isascii()):
        return True
    spellings = [word, *(re.sub(british, us, word) for british, us in _BRITISH.items())]
    spellings += [f"{word[:-cut]}'{word[-cut:]}" for cut in (1, 2)]  # didn't, you're
    return any(spelling in _english() for spelling in spellings)


def _is_derived(word: str) -> bool:
    """As "flutey" and "Beatlesque" are."""
    stems = [word.removesuffix(suffix) for suffix in _SUFFIXES if word.endswith(suffix)]
    return any(len(stem) > 2 and (_is_known(stem) or _is_known(f"{stem}e")) for stem in stems)


def _meant(word: str, beside: list[str], is_name: bool) -> str:
    """The nearest of our words, or two that were run together. Empty if none is near enough."""
    from rapidfuzz.distance import OSA

    if not word.isascii() or len(word) > _LONGEST_WORD:
        return ""

    def edits(ours: str) -> int:
        return min(OSA.distance(word, ours), 1 + OSA.distance(sound, _sound(ours)))

    def is_near(ours: str) -> bool:
        if is_name:  # short names lie one letter from all sorts of words
            return len(word) > 6 and edits(ours) == 1
        if len(word) < 6 and (len(ours) < 3 or sound[0] != _sound(ours)[0]):
            return sorted(word) == sorted(ours) and edits(ours) == 1
        if len(word) == len(ours) < 5 and sound != _sound(ours) and sorted(word) != sorted(ours):
            return len(word) == 4 and ours in _COMMON and edits(ours) == 1
        may_be_far = len(word) > 5 and sound[0] == _sound(ours)[0] and _is_musical(ours)
        return edits(ours) <= 1 + may_be_far

    def rank(ours: str) -> tuple[object, ...]:
        fits = any(f"{one} {ours}" in PHRASES or f"{ours} {one}" in PHRASES for one in beside)
        shared = len(set(word) & set(ours)) - len(set(word) ^ set(ours))
        likely = fits, _is_musical(ours), sound == _sound(ours), ours in _COMMON, shared
        return -edits(ours), *likely, ours

    sound = _sound(word)
    near = (ours for ours in _OURS if OSA.distance(word, ours) <= 4 and is_near(ours))
    best = max(near, key=rank, default="")
    if best and edits(best) == 1:
        return best
    if parted := "" if is_name else _parted(word):
        return parted
    is_nearer_english = bool(_english().candidates(word)) or _is_derived(word)
    return "" if is_nearer_english and not (best and _is_close_by_ear(sound, best)) else best


def _parted(word: str) -> str:
    for cut in range(2, len(word) - 2):
        first, second = word[:cut], word[cut:]
        is_two_terms = first in PHRASES and _is_musical(second)
        if f"{first} {second}" in PHRASES or is_two_terms:
            return f"{first} {second}"
    return ""


def _is_close_by_ear(sound: str, ours: str) -> bool:
    """Whether only their vowels differ."""
    return re.sub("[aeiou]+", "a", sound) == re.sub("[aeiou]+", "a", _sound(ours))


def _is_musical(word: str) -> bool:
    return word in PHRASES and PHRASES[word].tag in _MUSICAL


@lru_cache(maxsize=8192)
def _sound(word: str) -> str:
    for spelling, sound in _SOUNDS.items():
        word = re.sub(spelling, sound, word)
    return word
