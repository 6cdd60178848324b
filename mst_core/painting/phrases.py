"""Any writer's text as short phrases that can go in a picture's prompt."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from .request import DIMENSIONS, FACTUAL
from .tokens import count_tokens

_MOST_CHARACTERS = 2_000  # of one answer; no draft holds a third of that
# The paper's two failures (D.5): pictures of the music's tools, and lettering.
_INSTRUMENTS = (
    "instrument|instrumental|piano|pianist|keyboard|keys|harpsichord|celesta|organ|organist|synth|"
    "synthesi[sz]er|accordion|concertina|harmonica|harmonium|guitar|guitarist|bass|bassist|bassline|"
    "banjo|ukulele|mandolin|lute|lyre|harp|harpist|sitar|oud|koto|zither|dulcimer|violin|violinist|"
    "viola|cello|cellist|fiddle|fiddler|fretboard|trumpet|trumpeter|trombone|tuba|cornet|bugle|horn|"
    "sax|saxophone|saxophonist|clarinet|oboe|bassoon|flute|flautist|flutist|piccolo|bagpipe|"
    "didgeridoo|woodwind|drum|drummer|drumstick|drumbeat|drumkit|percussion|cymbal|snare|timpani|"
    "tambourine|bongo|conga|tabla|djembe|maraca|castanet|gong|xylophone|marimba|vibraphone|"
    "glockenspiel|kalimba|theremin|metronome|microphone|mic|amplifier|amp|loudspeaker|speaker|"
    "headphone|turntable|gramophone|phonograph|jukebox|boombox|cassette|vinyl"
)
_MUSIC = (
    "music|musical|musician|song|melody|melodies|melodic|tune|chord|lyric|tempo|bpm|singer|singing|"
    "vocal|vocalist|rapper|dj|choir|orchestra|orchestral|quartet|conductor|concert|performer|"
    "clef|stave|quaver|notation|note|score|sound ?wave|waveform|equali[sz]er"
)
_LETTERING = "text|lettering|caption|typography|font|title|word|watermark|logo|signature|token"
_LITERAL = re.compile(
    rf"\b(?:(?:{_INSTRUMENTS}|{_MUSIC}|{_LETTERING})(?:e?s)?\b|(?:band|string)s?\b(?! of\b)"
    r"|(?:signs?|banners?) (?:that )?(?:read|say))",
    re.IGNORECASE,
)
_CHAT = re.compile(r"\b(?:I|(?i:you|your|sorry|sure|certainly|here is|here's))\b|:\W*$")
_LABEL = re.compile(rf"^\W*(?:\d+[.)] |(?:{'|'.join(DIMENSIONS)}|colour|scene)\W*:)", re.I)
_PREAMBLE = re.compile(r"^\W*(?:the|this) (?:picture|image|scene) (?:shows|depicts|is) ", re.I)
_LINKS = "with|and|as|while|where|that|which|under|beneath|above|against|through|in|on|at|by"
_SMALL = {*_LINKS.split("|"), "a", "an", "the", "of", "to", "is", "are", "its", "or", "from", "for"}
_DANGLING = _SMALL - {"above", "beneath", "through", "by", "on"}
_REFERS_BACK = ("its", "his", "her", "their", "which", "whose")


def is_literal(text: str) -> bool:
    """Whether it names an instrument, a player, written music or lettering."""
    return bool(_LITERAL.search(unicodedata.normalize("NFKC", text)))


def phrases_of(answer: str) -> list[str]:
    """Without chat, markup, repeats or anything literal. Each fits the shortest draft."""
    kept: list[str] = []
    text = unicodedata.normalize("NFKC", answer[:_MOST_CHARACTERS]).replace("\u2019", "'")
    for sentence in re.split(r"(?<=[^\d][.!?])\s+|\n", text):
        if _CHAT.search(sentence):
            continue
        was_dropped = False
        for clause in _clauses(_PREAMBLE.sub("", _LABEL.sub("", sentence))):
            was_dropped = is_literal(clause) or (was_dropped and clause.split()[0] in _REFERS_BACK)
            if not (was_dropped or _is_stuck(clause)):
                kept += _shortened(clause.split())
    return list(dict.fromkeys(phrase for phrase in kept if content(phrase)))


def content(text: str) -> set[str]:
    """The words that carry its meaning, without plural endings."""
    words = re.findall(r"[^\W\d_]{2,}", text.lower())
    return {word.removesuffix("s") for word in words if word not in _SMALL}


def fitting(phrases: Iterable[str], tokens: int) -> list[str]:
    """Those that fit in `tokens` when joined by commas, taken in order."""
    kept: list[str] = []
    for phrase in phrases:
        if count_tokens(", ".join([*kept, phrase])) <= tokens:
            kept.append(phrase)
    return kept


def _is_stuck(clause: str) -> bool:
    """A small model may say one thing over and over."""
    words = clause.lower().split()
    return any(words.count(word) > 2 for word in set(words) - _SMALL)


def _clauses(sentence: str) -> list[str]:
    clauses: list[str] = []
    # Brackets, colons and the like go too, since ComfyUI reads them as weights and commands.
    for part in re.split(r"[;:()\u2013\u2014]|,(?!\d)", sentence):
        plain = "".join(c if c.isalnum() or c in "'-" else " " for c in part)
        if not (words := [word.strip("'-") for word in plain.split() if word.strip("'-")]):
            continue
        first = words[0].lower() if words[0].istitle() else words[0]
        clause = " ".join([first, *words[1:]])
        # "A grand, black piano" is one thing, and must not leave "a grand" behind.
        if clauses and re.fullmatch(r"(?:an?|the) \S+", clauses[-1]) and first not in _SMALL:
            clause = f"{clauses.pop()}, {clause}"
        clauses.append(clause)
    return clauses


def _shortened(words: list[str]) -> Iterator[str]:
    """Cut before a linking word where there is one."""
    while words:
        end = min(len(words), FACTUAL)
        while end and count_tokens(" ".join(words[:end])) > FACTUAL:
            end -= 1
        links = [index for index in range(3, end) if re.fullmatch(_LINKS, words[index])]
        end = links[-1] if links and end < len(words) else end
        head, words = words[:end], words[max(1, end) :]
        while head and head[-1].lower() in _DANGLING:
            head.pop()
        yield " ".join(head).removeprefix("and ").rstrip(",")
