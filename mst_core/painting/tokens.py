"""How many of CLIP's tokens a text takes, at most, and without CLIP's tokenizer.

CLIP spells each word by itself, so a text's count is the sum of its words'. Those of MiniLM's
vocabulary, with their endings, and of our own phrases were counted by scripts/count_tokens.py.
Anything else is charged a token a byte, which byte-pair coding never exceeds.
"""

import json
import re
import unicodedata
from functools import cache
from pathlib import Path

COUNTS = Path(__file__).parent / "data" / "token_counts.json"
ENDINGS = ("", "s", "ed", "ing", "ly")
_PIECE = re.compile(r"'(?:[stmd]|re|ve|ll)|[a-z]+|\d|[^a-z\d]+")  # as CLIP parts ASCII


def count_tokens(text: str) -> int:
    """Exact for common English words, and never too few. The start and end marks are left out."""
    known, total = _known(), 0
    for run in re.split(r"[ \t\r\n]+", text):
        if run.isascii() and run.isprintable():
            total += sum(known.get(piece, len(piece)) for piece in _PIECE.findall(run.lower()))
        else:  # CLIP's tokenizers differ in how they normalise
            forms = (run, *(unicodedata.normalize(form, run) for form in ("NFC", "NFKC")))
            total += max(len(form.lower().encode(errors="replace")) for form in forms)
    return total


def english_words(ending: str) -> list[str]:
    """Each plain word of MiniLM's vocabulary with `ending`, whether or not that makes a word."""
    stem = "e" * ending.startswith(("e", "i"))
    return [word.removesuffix(stem) + ending for word in _vocabulary()]


@cache
def _vocabulary() -> list[str]:
    from ..features.text import TEXT_MODEL
    from ..weights import download_file

    text = download_file(TEXT_MODEL, "vocab.txt").read_text(encoding="utf-8")
    return re.findall(r"^[a-z]+$", text, re.MULTILINE)


@cache
def _known() -> dict[str, int]:
    stored = json.loads(COUNTS.read_text())
    known = stored["ours"]
    for ending, digits in stored["by_ending"].items():
        known |= zip(english_words(ending), map(int, digits), strict=True)
    return known
