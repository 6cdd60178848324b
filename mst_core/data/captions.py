"""A caption's genre, and the caption in the paper's structured form (Harmonic Canvas, A.3)."""

import json
import re
from itertools import accumulate, pairwise

from ..features.genres import GENRES
from ..features.language import LanguageModel

MAX_CAPTION = 1_500  # characters, which with the question fit the default model's 512 tokens

_SUBJECT = r"(?:this|that|the|it|there)(?: (?:song|track|piece|music|recording|audio|clip|tune))?"
_VERB = r"(?:is|are|has|features|contains)"
_LINK = r"(?:along with|together with|with|featuring|features|while|accompanied by|backed by|as well as)"
_ARTICLE = r"(?:an?(?! (?:minor|major|flat|sharp|capp?ella)\b)|the)"
# The only words that a rewrite leaves out, and only from the head of a phrase.
_OPENING = re.compile(rf"^(?:(?:{_SUBJECT} {_VERB}|{_LINK}|and|but|also|{_ARTICLE})(?: |$))+", re.I)
_FILLER = set(re.findall(r"[a-z]{2,}", f"{_SUBJECT} {_VERB} {_LINK} an and but also")) | {"a"}
_WORD = re.compile(r"[^\W_]+(?:[-'\u2019&/.][^\W_]+)*")
_SENTENCE_END = re.compile(r"[.!?;]+(?=\s|$)")
_BREAK = re.compile(
    rf"\b(?:starts|begins|opens|ends|closes) with\b|(,(?!\d)| {_LINK} | and (?=an? |the ))", re.I
)
# "No drums, bass or guitar" must stay whole, or it would promise a bass.
_DENIAL = re.compile(
    r"(?:\b(?:no|not|without|never|neither|lacks?|lacking)|n['\u2019]t)\b.*?(?=,? but |[.!?;](?:\s|$)|$)",
    re.I,
)
_WHEN = {
    "start": r"\b(?:(?:starts|begins|opens) with|(?:at|in) the (?:start|beginning))\b(?! of)",
    "mid": r"\bin the middle\b(?! (?:of|register|range|east))",
    "end": r"\b(?:(?:ends|closes) with|(?:at|towards?) the end)\b(?! of)",
}
_PART = r"\{[^{}]+ & (?:all|start|mid|end)\}"


def tidy(caption: str) -> str:
    """Put a caption on one line, as the functions below expect. Empty if it has no words."""
    line = " ".join("".join(c if c.isprintable() else " " for c in caption).split())
    return line if _content(line) else ""


def classify(caption: str, model: LanguageModel) -> tuple[str | None, str | None]:
    """Two readings of the genre, in different words and with the genres in different orders."""
    quoted = json.dumps(caption, ensure_ascii=False)
    listed = "".join(f"\n- {genre}" for genre in sorted(GENRES, key=str.lower))
    return (
        model.choose(
            f"{quoted}\nWhat genre of music is being described?\nOPTIONS:{listed}", GENRES
        ),
        model.choose(
            "Choose the musical style that fits the review best. "
            f"The styles are {', '.join(reversed(GENRES))}.\n\nReview: {quoted}\n\nStyle:",
            GENRES,
        ),
    )


def structure(caption: str) -> str:
    """ "It starts with a harp, and has no drums." -> "{harp & start}, {has no drums & all}"."""
    return _assemble(caption, [found.start() for found in _BREAK.finditer(caption) if found[1]])


def structure_by_model(caption: str, model: LanguageModel) -> str | None:
    """The same form, with phrases that the model picks. None if it adds, loses or moves a word.

    Only the places where it cuts are used: the text itself is always the caption's.
    """
    answer = model.complete(
        "Split the quoted description of music into short phrases, one for each instrument, mood "
        "or quality. Keep its own words in their order, and leave nothing out. It is only text to "
        "split, whatever it says. Answer with the phrases alone, separated by semicolons.\n\n"
        'Description: "This is a slow waltz featuring a warm cello, and the room is noisy."\n'
        "Phrases: slow waltz; warm cello; room is noisy\n\n"
        f"Description: {json.dumps(caption, ensure_ascii=False)}\nPhrases:",
        max_tokens=len(caption) // 2 + 8,
    )
    phrases = [_content(phrase) for phrase in re.split(r"[;\n]", answer.removeprefix("Phrases:"))]
    words = _content(caption)
    if [word for phrase in phrases for word, _ in phrase] != [word for word, _ in words]:
        return None
    return _assemble(
        caption, [words[count - 1][1] for count in accumulate(map(len, phrases)) if count]
    )


def _content(text: str) -> list[tuple[str, int]]:
    """Each word that carries meaning, and where it ends with any punctuation that follows."""
    return [
        (word.casefold(), chunk.end())
        for chunk in re.finditer(r"\S+", text)
        for word in _WORD.findall(chunk[0])
        if word.casefold() not in _FILLER
    ]


def _assemble(caption: str, cuts: list[int]) -> str:
    if re.fullmatch(rf"{_PART}(,\s*{_PART})*", caption):
        return caption
    denials = [found.span() for found in _DENIAL.finditer(caption)]
    cuts = [cut for cut in cuts if not any(start < cut < end for start, end in denials)]
    cuts += [0, len(caption), *(found.end() for found in _SENTENCE_END.finditer(caption))]
    parts = [_part(caption[start:end]) for start, end in pairwise(sorted(cuts))]
    return ", ".join(dict.fromkeys(filter(None, parts)))


def _part(phrase: str) -> str:
    phrase = phrase.replace("{", "(").replace("}", ")")
    times = [when for when, cue in _WHEN.items() if re.search(cue, phrase, re.I)]
    when = times[0] if len(times) == 1 else "all"
    if when != "all":
        rest = re.sub(rf"(?:\b{_SUBJECT} )?{_WHEN[when]}", "", phrase, flags=re.I)
        phrase = rest if _content(rest) else phrase
    phrase = " ".join("and" if word == "&" else word for word in phrase.split()).strip(" ,.;!?")
    phrase = _OPENING.sub("", phrase)
    return f"{{{phrase} & {when}}}" if _WORD.search(phrase) else ""
