"""Random styles, each with a caption as a user might write it."""

from random import Random

from ...backbones.starter.lexicon import (
    ASIDES,
    BASS_INSTRUMENTS,
    DIRECTIONS,
    DRUM_WORDS,
    GENRES,
    INSTRUMENT_WORDS,
    MOODS,
    SUBJECTS,
    Entry,
)
from ...backbones.starter.palette import TRAITS
from .associations import ASSOCIATIONS
from .idiom_labels import idiom_choices

Choices = dict[str, list[str]]  # for each trait, its options from most to least likely

_STYLES = {entry.names[0]: entry for entries in GENRES.values() for entry in entries}
_RHYTHM_SECTION = ("bass", "bass_manner", "groove", "kit")
_NOUNS = (
    "",
    "",
    "",
    "music",
    "music",
    "song",
    "track",
    "piece",
    "tune",
    "style",
    "version",
    "band",
)
_OPENINGS = (
    "a",
    "some",
    "make it",
    "in the style of",
    "turn it into",
    "like",
    "play it as",
    "I want",
    "sounds like",
    "something like",
    "an",
    "the sound of",
)
_LINKS = ("with", "with", "on", "featuring", "played on", "for", "played by", ",", ",")


def describe_a_style(rng: Random) -> tuple[str, Choices]:
    """A caption, and the traits and idioms that it allows."""
    moods = [rng.choice(MOODS)] if rng.random() < 0.4 else []
    genres = [_genre(rng) for _ in range(rng.choices((0, 1, 2), (0.4, 0.55, 0.05))[0])]
    count = rng.choices((0, 1, 2, 3), (4, 3.5, 2, 1) if genres else (6 * len(moods), 5, 3, 1.5))[0]
    choices: Choices = dict(genres[0].traits) if genres else {}
    styles, asked = [entry.names[0] for entry in genres], dict[str, list[str]]()
    if len(genres) == 2:  # a fusion: one genre's tune over the other's rhythm section
        choices |= {t: genres[1].traits.get(t, [TRAITS[t][0]]) for t in _RHYTHM_SECTION}
    elif not genres and not count:
        styles = [pick(moods[0].genres, rng)]
        choices = dict(_STYLES[styles[0]].traits)
    instruments = _instruments(count, choices, rng)
    solo = count == 1 and rng.random() < 0.25
    choices = _cast(instruments, choices, solo) if instruments else choices
    named = [rng.choice(entry.names) for entry in instruments]

    if not solo and (genres or count) and rng.random() < 0.25:
        groove = choices.get("groove", ["none"])
        fitting = [entry for entry in DRUM_WORDS if entry.traits["groove"][0] in groove]
        drums = rng.choice(
            [*fitting, DRUM_WORDS[0]] if fitting and rng.random() < 0.7 else DRUM_WORDS
        )
        choices |= drums.traits
        if drums is DRUM_WORDS[0] and groove[0] != "none":  # plain "drums" are the genre's own
            choices["groove"] = groove
        if choices["groove"][0] != groove[0]:
            asked["groove"] = choices["groove"]
        named.append(rng.choice(drums.names))
    adjectives = []
    for mood in moods:
        choices |= mood.entry.traits
        adjectives = rng.sample(mood.entry.names, rng.choice((1, 1, 2, 3)))
    asides = rng.sample(ASIDES, rng.choice((0, 0, 0, 0, 1, 2)))
    if rng.random() < 0.18:
        direction = rng.choice(DIRECTIONS)
        choices |= direction.traits
        asked |= direction.traits
        asides.append(rng.choice(direction.names))
    genre = rng.choice((" ", " and ", " meets ")).join(_name(entry, rng) for entry in genres)
    choices |= idiom_choices(styles, choices, asked)
    return _caption(adjectives, genre, named, asides, solo, rng), choices


def pick(options: list[str], rng: Random) -> str:
    return rng.choices(options, odds(len(options)))[0]


def odds(count: int) -> list[float]:
    """How likely each of `count` ranked options is."""
    weights = [1.0, *[0.2] * (count - 1)]
    return [weight / sum(weights) for weight in weights]


def _genre(rng: Random) -> Entry:
    entries = rng.choice(list(GENRES.values()))
    return rng.choice([entries[0], *entries] if rng.random() < 0.5 else list(_STYLES.values()))


def _name(genre: Entry, rng: Random) -> str:
    return rng.choice(genre.names if rng.random() < 0.7 else ASSOCIATIONS[genre.names[0]])


def _instruments(count: int, choices: Choices, rng: Random) -> list[Entry]:
    """People mostly name instruments that belong to the style, or to each other."""
    chosen: list[Entry] = []
    while len(chosen) < count:
        around = choices or (chosen[0].traits if chosen else {})
        usual = {name for part in ("lead", "chords", "bass") for name in around.get(part, [])}
        fitting = [entry for entry in INSTRUMENT_WORDS if entry.traits["lead"][0] in usual]
        entry = rng.choice(fitting if fitting and rng.random() < 0.5 else INSTRUMENT_WORDS)
        if entry not in chosen:
            chosen.append(entry)
    return chosen


def _cast(instruments: list[Entry], genre: Choices, solo: bool) -> Choices:
    """Give the named instruments their parts. The genre, or else their habits, fills the rest."""

    def own(entry: Entry) -> list[str]:
        return entry.traits["lead"]

    low = [entry for entry in instruments if own(entry)[0] in BASS_INSTRUMENTS]
    upper = [entry for entry in instruments if entry not in low]
    if not upper and (solo or not genre or own(low[0]) == ["cello"]):
        upper = low[:1]
    # Instruments that play one note at a time take the tune first.
    upper.sort(key=lambda entry: entry.traits["chords"] == own(entry))
    if solo and "double" not in upper[0].traits:  # an ensemble has no solo
        return upper[0].traits | dict.fromkeys(("chords", "bass"), own(upper[0]))
    choices = dict(genre or upper[0].traits)
    if upper:
        first, last = upper[0], upper[-1]
        if choices["lead"][0] != own(first)[0]:
            choices["double"] = first.traits.get("double", ["none"])
        choices["lead"] = own(first)
        if last.traits["chords"] == own(last) or "double" in last.traits:
            choices["chords"] = last.traits["chords"]
            if choices.get("groove", ["none"])[0] == "none":
                choices["bass"] = last.traits["bass"]
            upper = upper[:-1]
        if len(upper) > 1:
            choices["double"] = own(upper[1])
    if low:
        choices["bass"] = own(low[-1])
    return choices


def _caption(
    adjectives: list[str], genre: str, named: list[str], asides: list[str], solo: bool, rng: Random
) -> str:
    if solo:
        forms = ("{} solo", "unaccompanied {}", "{} alone", "just a {}", "solo {}", "solo {}")
        named = [rng.choice(forms).format(named[0])]
    if rng.random() < 0.12:  # the plainest prompts are the commonest
        asides = [aside for aside in asides if aside not in ASIDES]
        return " ".join(word for word in (*adjectives, genre, *named, *asides) if word)
    if rng.random() < 0.2:  # tags
        tags = [tag for tag in (*adjectives, genre, *named, *asides) if tag]
        return ", ".join(rng.sample(tags, len(tags)))
    head = [rng.choice((", ", " ", " and ")).join(adjectives), genre]
    if named and (not genre or rng.random() < 0.35):
        head.insert(rng.choice((1, 2)), named.pop(0))
    words = [*head, rng.choice(_NOUNS)]
    if named:
        listed = [", ".join(named[:-1]), named[-1]] if len(named) > 1 else named
        words += [
            rng.choice(_LINKS if genre else (*_LINKS, "and", "and", "and")),
            " and ".join(listed),
        ]
    if rng.random() < 0.2:
        words.insert(0, rng.choice(_OPENINGS))
    if rng.random() < 0.12:
        words += [rng.choice(("for", "about", "evoking")), rng.choice(SUBJECTS)]
    return ", ".join([" ".join(word for word in words if word), *asides]).replace(" ,", ",")
