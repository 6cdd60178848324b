"""A text as tokens, which the grammar searches by their tags and joins into phrases."""

import re
from collections.abc import Iterator
from functools import cache

from .term import Tag
from .tokens import Token, tokenise

# PLAYER is whatever can be louder, silent or alone. TOPIC is whatever can be refused.
_CLASSES = {
    "PLAYER": "INSTRUMENT PART DRUMS ROLE WAY",
    "TOPIC": "INSTRUMENT PART DRUMS ROLE WAY SOUND ENSEMBLE GENRE MOOD VOCALS UNMET LOUD",
}
_BREAKS = (Tag.COMMA, Tag.STOP)
_CONTENT = {Tag[name] for name in f"{_CLASSES['TOPIC']} WORD SOLO DUET".split()} - {Tag.PART}


class Match:
    """What a pattern found: `match["name"]` is the tokens of that group, and `match[0]` all."""

    def __init__(self, found: re.Match[str], tokens: list[Token]) -> None:
        self._found, self._tokens = found, tokens
        self.before, self.after = tokens[: found.start()], tokens[found.end() :]

    def __getitem__(self, group: str | int) -> list[Token]:
        return self._tokens[slice(*self._found.span(group))]

    def tagged(self, *tags: Tag, group: str | int = 0) -> list[Token]:
        return [token for token in self[group] if token.tag in tags]

    def follows(self, *tags: Tag) -> bool:
        return bool(self.before) and self.before[-1].tag in tags

    def precedes(self, pattern: str) -> bool:
        return bool(_compiled(pattern).match(_letters(self.after)))


class Sentence:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenise(text)
        self._edits: list[tuple[int, int, str]] = []

    def find(self, pattern: str) -> Iterator[Match]:
        """`pattern` is a regular expression over the names of tags, in which spaces do not count."""
        tokens = list(self.tokens)
        return (Match(found, tokens) for found in _compiled(pattern).finditer(_letters(tokens)))

    def has(self, *tags: Tag) -> bool:
        return any(one.tag in tags for token in self.tokens for one in (token, *token.modifiers))

    def drop(self, *tokens: Token) -> None:
        """Take them out of the grammar's way. The director still reads them."""
        self.tokens = [token for token in self.tokens if token not in tokens]

    def join(self, head: Token, tokens: list[Token]) -> None:
        """`head` stands for all of `tokens` from now on."""
        others = [token for token in tokens if token is not head]
        head.modifiers += [modifier for token in others for modifier in token.modifiers]
        head.start, head.end = min(head.start, tokens[0].start), max(head.end, tokens[-1].end)
        self.drop(*others)

    def cut(self, *tokens: Token, put: str = "") -> None:
        """The director will read `put` in place of each."""
        self._edits += [(token.start, token.end, put) for token in tokens]

    def quote(self, token: Token) -> str:
        return self.text[token.start : token.end]

    def remainder(self) -> str:
        """The text after its cuts, without the small words that led up to them."""
        if not self._edits:
            return self.text
        runs: list[list[tuple[Token, str]]] = [[]]
        for token in tokenise(self.text):
            puts = [put for start, end, put in self._edits if start <= token.start < end]
            if token.tag in _BREAKS or "" in puts:
                runs.append([])
            else:
                runs[-1].append((token, puts[0] if puts else self.quote(token)))
        return ", ".join(filter(None, map(_trimmed, runs)))


def _trimmed(run: list[tuple[Token, str]]) -> str:
    """From the first word that tells of a style to the last."""
    content = [
        index
        for index, (token, _) in enumerate(run)
        if token.tag in _CONTENT and not token.words.isdigit()
    ]
    if not content:
        return ""
    end = content[-1] + 1
    end += end < len(run) and (run[end][0].tag is Tag.PART or run[end][0].words == "music")
    return " ".join(word for _, word in run[content[0] : end])


def _letters(tokens: list[Token]) -> str:
    return "".join(_letter(token.tag.name) for token in tokens)


def _letter(name: str) -> str:
    if name in _CLASSES:
        return "".join(map(_letter, _CLASSES[name].split()))
    return chr(0x100 + Tag[name].value)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Each tag becomes one letter. A class of tags may stand inside square brackets too."""

    def letters(found: re.Match[str]) -> str:
        return f"[{''.join(map(_letter, re.findall('[A-Z]+', found[0])))}]"

    return re.compile(re.sub(r"\s", "", re.sub(r"\[[A-Z ]+\]|[A-Z]{2,}", letters, pattern)))
