"""The default writer, which needs no language model: it picks from model-labelled scenes."""

import csv
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

from .moods import ANY_MEDIA, IN_THREES, MEDIA, TOUCH, looks
from .phrases import fitting
from .request import BALANCED, EXPRESSIVE, FACTUAL, TAKES, Drafts, Request

SCENES = Path(__file__).parent / "data" / "scenes.csv"
_REACH = 0.15  # a scene this far off in feeling must suit the sound a standard deviation better


class Scene(NamedTuple):
    """`music` is what it suits. It is matched with a piece, and never goes in a brief."""

    valence: float
    energy: float
    music: str
    iconography: str
    detail: str
    other_detail: str
    color: str
    lighting: str
    composition: str
    textures: str


@cache
def scenes() -> tuple[Scene, ...]:
    _, *rows = csv.reader(SCENES.read_text(encoding="utf-8").splitlines(), delimiter="|")
    return tuple(Scene(float(valence), float(energy), *words) for valence, energy, *words in rows)


def choose_scene(request: Request) -> Scene:
    """Seed 0 gives the best match, and the next seeds the runners-up."""
    valence, energy, _ = request.music.feel
    costs = {
        scene: ((scene.valence - valence) ** 2 + (scene.energy - energy) ** 2) / _REACH**2 - fit
        for scene, fit in zip(scenes(), request.music.fits, strict=True)
        if scene.iconography not in request.avoid
    }
    return sorted(costs, key=costs.__getitem__)[request.seed % TAKES]


class Catalogue:
    name = "the catalogue of scenes"

    def draft(self, request: Request, dimension: str, scene: str) -> Drafts:
        """Facts; then details too; then vivid cues before the details."""
        music, chosen = request.music, choose_scene(request)
        plain, cues = looks(music.feel, dimension)
        # Of a scene that is not shown, only the palette still makes sense.
        is_shown = not request.subject and scene in ("", chosen.iconography)
        facts = [getattr(chosen, dimension)] * (is_shown or dimension == "color") + plain[:1]
        details = plain[1:]
        if dimension == "iconography" and is_shown:
            others = [chosen.detail, chosen.other_detail]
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
