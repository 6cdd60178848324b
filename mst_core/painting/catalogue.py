"""The default writer, which needs no language model. It composes a scene from model-labelled parts:
a figure, a place where that figure can be, and a light that such a place can have.
"""

import csv
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from .moods import ANY_MEDIA, IN_THREES, MEDIA, TOUCH, is_gloomy, looks
from .phrases import fitting
from .request import BALANCED, EXPRESSIVE, FACTUAL, TAKES, Drafts, Request

TABLES = Path(__file__).parent / "data"
_REACH = 0.15  # a part this far off in feeling must suit the sound a standard deviation better
# Each part's cost gains a random amount up to this, seeded by the music's description, so that two
# songs of one kind draw differently among the parts that suit both.
_JITTER = 10.0
_CLASH_COST = 4.0  # of a gloomy part for bright music, or the reverse
_REUSE_COST = 6.0  # of a part that an earlier seed or section has


class Figure(NamedTuple):
    """`music` is what it suits. It is matched with a piece, and never goes in a brief."""

    valence: float
    energy: float
    music: str
    grounds: str  # where it can be: some of land, water, city, room, sky and space
    shows: str
    detail: str


class Place(NamedTuple):
    valence: float
    energy: float
    music: str
    ground: str
    shows: str
    detail: str
    composition: str
    textures: str


class Light(NamedTuple):
    valence: float
    energy: float
    grounds: str
    lighting: str
    color: str


class Scene(NamedTuple):
    figure: Figure
    place: Place
    light: Light

    @property
    def iconography(self) -> str:
        return _shown(self.figure, self.place)

    def facts(self, dimension: str) -> str:
        """What the scene itself says of one of the brief's dimensions."""
        owner = {"iconography": self, "color": self.light, "lighting": self.light}
        return getattr(owner.get(dimension, self.place), dimension)


@cache
def parts[Part: (Figure, Place, Light)](kind: type[Part]) -> tuple[Part, ...]:
    text = (TABLES / f"{kind.__name__.lower()}s.csv").read_text(encoding="utf-8")
    _, *rows = csv.reader(text.splitlines(), delimiter="|")
    return tuple(kind(float(valence), float(energy), *words) for valence, energy, *words in rows)


def motifs() -> tuple[Figure | Place, ...]:
    """The parts that are matched with music, in the order of `Music.fits`."""
    return *parts(Figure), *parts(Place)


@cache
def pairings() -> dict[str, tuple[Figure, Place]]:
    """Each figure in each place where it can be, by what the two show together."""
    return {
        _shown(figure, place): (figure, place)
        for figure in parts(Figure)
        for place in parts(Place)
        if place.ground in figure.grounds.split()
    }


def _shown(figure: Figure, place: Place) -> str:
    return f"{figure.shows} {place.shows}"


@lru_cache(maxsize=8)  # a brief asks once for each dimension
def choose_scene(request: Request) -> Scene:
    """Seed 0 gives the scene of least cost, and each next seed the best one unlike those before."""
    valence, energy, _ = request.music.feel
    fits = dict(zip(motifs(), request.music.fits, strict=True))
    rng = Random(request.music.words)
    costs = {
        part: ((part.valence - valence) ** 2 + (part.energy - energy) ** 2) / _REACH**2
        + _CLASH_COST * (is_gloomy(part.valence) != is_gloomy(valence))
        + _JITTER * rng.random()
        - fits.get(part, 0)  # type: ignore[arg-type]
        for part in (*motifs(), *parts(Light))
    }
    scenes = _in_turn(costs, request.avoid)
    return [next(scenes) for _ in range(request.seed % TAKES + 1)][-1]


def _in_turn(costs: dict[Figure | Place | Light, float], avoid: Sequence[str]) -> Iterator[Scene]:
    unused = dict(pairings())
    for shown in avoid:
        for part in unused.pop(shown, ()):
            costs[part] += _REUSE_COST
    while True:
        best = min(unused, key=lambda shown: sum(costs[part] for part in unused[shown]))
        figure, place = unused.pop(best)
        lights = (light for light in parts(Light) if place.ground in light.grounds.split())
        yield (scene := Scene(figure, place, min(lights, key=costs.__getitem__)))
        for used in scene:
            costs[used] += _REUSE_COST


class Catalogue:
    name = "the catalogue of scenes"

    def draft(self, request: Request, dimension: str, scene: str) -> Drafts:
        """Three drafts: the scene's facts, those with details, and those with vivid phrases too."""
        music, chosen = request.music, choose_scene(request)
        plain, cues = looks(music.feel, dimension)
        # Of a scene that is not shown, only the palette still makes sense.
        is_shown = not request.subject and scene in ("", chosen.iconography)
        facts = [chosen.facts(dimension)] * (is_shown or dimension == "color") + plain[:1]
        details = plain[1:]
        if dimension == "iconography" and is_shown:
            others = [chosen.figure.detail, chosen.place.detail]
            details = (others[::-1] if request.seed // TAKES % 2 else others) + details
        elif dimension == "composition" and music.time_signature in ("3/4", "6/8"):
            details.insert(0, IN_THREES)
        elif dimension == "textures":
            touches = [next((TOUCH[w] for w in TOUCH if w in n), "") for n in music.instruments]
            details += dict.fromkeys(filter(None, touches))
            if not request.subject:  # which may name a medium of its own
                media = MEDIA.get(music.style or "", ANY_MEDIA)
                facts.insert(0, Random(request.seed).choice(media) if request.seed else media[0])
        offered = {FACTUAL: facts, BALANCED: facts + details, EXPRESSIVE: facts + cues + details}
        return {length: ", ".join(fitting(offer, length)) for length, offer in offered.items()}
