"""A piece's emotion, usage, genre and feature, which its pictures are scored against.

The paper's labels (appendix D.4) are its experts'. The tables here are model-labelled.
"""

from functools import cache
from itertools import product

from ..features.genres import GENRES
from .moods import mood_of
from .request import Feel, Music

# Each with the valence and energy, and the genres, of the music that usually goes with it.
_USAGES: dict[str, tuple[float, float, tuple[str, ...]]] = {
    "a memorial": (0.15, 0.12, ("classical", "ambient")),
    "a horror film": (0.12, 0.42, ("ambient", "cinematic", "metal")),
    "a battle scene": (0.18, 0.85, ("metal", "cinematic")),
    "a film drama": (0.35, 0.22, ("classical", "cinematic", "blues", "folk")),
    "a crime thriller": (0.35, 0.5, ("jazz", "blues", "hip hop")),
    "a science fiction film": (0.38, 0.5, ("electronic", "ambient")),
    "an action film": (0.35, 0.78, ("rock", "metal", "cinematic")),
    "a fantasy adventure": (0.52, 0.45, ("cinematic", "classical", "folk")),
    "meditation": (0.55, 0.08, ("ambient", "world")),
    "a nature documentary": (0.58, 0.25, ("cinematic", "classical", "world", "folk")),
    "a late-night cafe": (0.58, 0.4, ("jazz", "blues", "R&B")),
    "a fashion show": (0.58, 0.6, ("electronic", "pop", "hip hop")),
    "a car commercial": (0.58, 0.8, ("rock", "electronic")),
    "sports highlights": (0.62, 0.9, ("rock", "metal", "hip hop")),
    "a road trip": (0.68, 0.55, ("country", "rock", "blues")),
    "a wedding": (0.78, 0.22, ("classical", "pop", "R&B")),
    "a corporate video": (0.72, 0.45, ("pop", "electronic")),
    "a travel vlog": (0.8, 0.55, ("reggae", "Latin", "world", "folk", "pop")),
    "a children's cartoon": (0.88, 0.6, ("jazz", "classical", "folk")),
    "a dance party": (0.82, 0.85, ("electronic", "pop", "Latin", "R&B", "hip hop")),
}
_FEATURES = {
    "sentimental": (0.28, 0.15),
    "dark": (0.12, 0.35),
    "suspense": (0.28, 0.5),
    "aggressive": (0.15, 0.88),
    "epic": (0.4, 0.7),
    "dreamy": (0.48, 0.2),
    "soothing": (0.68, 0.15),
    "cool": (0.55, 0.5),
    "powerful": (0.55, 0.85),
    "uplifting": (0.75, 0.42),
    "playful": (0.88, 0.6),
    "exciting": (0.78, 0.85),
}
_GENRE_WORTH = 0.2**2  # a usage of the right genre may lie this much further off in feeling


def propose_labels(music: Music) -> dict[str, str]:
    """By dimension. The genre is empty if the analysis names none."""

    def away(valence: float, energy: float) -> float:
        return (valence - music.feel.valence) ** 2 + (energy - music.feel.energy) ** 2

    def unsuited(usage: str) -> float:
        valence, energy, genres = _USAGES[usage]
        return away(valence, energy) - _GENRE_WORTH * (music.style in genres)

    return {
        "emotion": mood_of(music.feel).name,
        "usage": min(_USAGES, key=unsuited),
        "genre": music.style or "",
        "feature": min(_FEATURES, key=lambda name: away(*_FEATURES[name])),
    }


@cache
def known_labels() -> dict[str, list[str]]:
    """By dimension, all that can be proposed."""
    grid = product([step / 20 for step in range(21)], repeat=2)
    emotions = dict.fromkeys(mood_of(Feel(valence, energy, 0)).name for valence, energy in grid)
    return {
        "emotion": list(emotions),
        "usage": list(_USAGES),
        "genre": list(GENRES),
        "feature": list(_FEATURES),
    }
