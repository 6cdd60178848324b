"""Merging a dimension's three drafts into one, and the five dimensions into a prompt."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest

from .phrases import content, fitting
from .request import BALANCED, EXPRESSIVE, FACTUAL
from .tokens import count_tokens

_REPEATS = 0.6  # the share of a phrase's words from which it has been said already


def inconsistency(candidate: Sequence[str], drafts: Mapping[int, Sequence[str]]) -> float:
    """The share of a draft's words that `candidate` lacks, averaged over the drafts."""
    said = content(" ".join(candidate))
    wanted = [words for phrases in drafts.values() if (words := content(" ".join(phrases)))]
    return sum(len(words - said) / len(words) for words in wanted) / max(1, len(wanted))


def distill(drafts: Mapping[int, Sequence[str]], tokens: int = BALANCED) -> list[str]:
    """Equation 12 of MusePainter: the phrases, in `tokens`, most consistent with every draft.

    The paper gives no formula for its consistency loss; ours is `inconsistency`. The short draft's
    facts go in first, then one cue that only the long draft has, then whatever lowers the loss most
    for its tokens.
    """
    short, middle, long = (drafts.get(length, ()) for length in (FACTUAL, BALANCED, EXPRESSIVE))
    offered = list(dict.fromkeys([*short, *middle, *long]))
    kept = fitting(short or offered[:1], tokens)

    def add_best(phrases: Sequence[str]) -> bool:
        said, loss = content(" ".join(kept)), inconsistency(kept, drafts)
        gains = {
            phrase: (loss - inconsistency([*kept, phrase], drafts)) / (count_tokens(phrase) + 1)
            for phrase in phrases
            if len(content(phrase) & said) < _REPEATS * len(content(phrase))
            and count_tokens(", ".join([*kept, phrase])) <= tokens
        }
        kept.extend(sorted(gains, key=lambda phrase: -gains[phrase])[:1])
        return bool(gains)

    add_best([phrase for phrase in long if phrase not in (*short, *middle)])
    while add_best(offered):
        pass
    return [phrase for phrase in offered if phrase in kept]


def assemble(subject: str, parts: Mapping[str, Sequence[str]], tokens: int) -> str:
    """The subject, then as much of each dimension as fits. They take turns, iconography twice.

    With no subject, the medium follows the scene at once, as CLIP heeds early words most.
    """
    shown, others = parts["iconography"], ("lighting", "color", "composition")
    turns = zip_longest(shown[::2], parts["textures"], shown[1::2], *(parts[n] for n in others))
    offered = dict.fromkeys(phrase for turn in turns for phrase in turn if phrase)
    kept = fitting(offered, room_after(subject, tokens))
    opening = [] if subject else [*shown[:1], *parts["textures"][:1]]
    ordered = chain(opening, shown, *(parts[name] for name in (*others, "textures")))
    return after(subject, [phrase for phrase in dict.fromkeys(ordered) if phrase in kept])


def room_after(subject: str, tokens: int) -> int:
    return tokens - count_tokens(subject) - bool(subject)


def after(subject: str, phrases: Sequence[str]) -> str:
    """The subject word for word, and then the phrases."""
    link = " " if subject.endswith(tuple(".,;!?")) else ", "
    return link.join(filter(None, [subject, ", ".join(phrases)]))
