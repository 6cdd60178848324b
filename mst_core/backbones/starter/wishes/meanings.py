"""Deciding what each ambiguous word is, from its neighbours."""

from .sentence import Sentence
from .term import Tag, Term


def settle_meanings(sentence: Sentence) -> None:
    for match in sentence.find("[MOOD GENRE WORD LOUD] INSTRUMENT"):  # "summer vibes"
        if match[0][1].term.is_ambiguous:
            match[0][1].retag(Tag.WORD)
    for match in sentence.find("THE [MOOD WORD LOUD GENRE]* NO"):  # "a huge drop"
        if match[0][-1].words in ("drop", "cut", "skip"):
            match[0][-1].retag(Tag.WORD)
    for match in sentence.find("ENSEMBLE [PART WORD]"):  # "a sing-along chorus"
        if match[0][0].words in ("sing along", "singalong"):
            match[0][0].retag(Tag.MOOD)
    sentence.drop(*(token for token in sentence.tokens if token.tag is Tag.FILLER))
    for match in sentence.find("INSTRUMENT [PLAYS ON]+ THE? DRUMS"):
        if match[0][-1].words == "rhythm":  # "the guitar plays the rhythm"
            match[0][-1].term = Term(Tag.PART, ("chords",))
    for match in sentence.find("(^ | [COMMA STOP GENRE]) OR"):
        if match[0][-1].words == "nor":
            match[0][-1].retag(Tag.NO)
    for match in sentence.find("[PART DRUMS] LOUD (?! PLAYER)"):
        if match[0][1].words == "heavy":  # "bass-heavy dub"
            match[0][1].retag(Tag.UP)
    for match in sentence.find("INSTRUMENT VOCALS | [VOCALS OFF] (?= INSTRUMENT)"):
        word = match[0][-1]
        if word.words in ("singing", "muted"):
            word.retag(Tag.PLAYS if len(match[0]) > 1 else Tag.MOOD)
