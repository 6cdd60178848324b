"""How a feeling, a tone, an instrument and a genre look, in any scene. All model-labelled."""

import math
from bisect import bisect
from typing import NamedTuple

from .request import Feel


class Mood(NamedTuple):
    """`name` is for music. In the others, phrases run from the plainest to the most vivid."""

    name: str
    iconography: str
    color: str
    lighting: str
    textures: str


# fmt: off
# Rows run from gloomy to joyful, columns from still to wild.
_MOODS = (
    (
        Mood("desolate", "desolate and silent, a sense of loss, everything left behind long ago, time standing still",
             "drained sombre tones, cold greys in the shadows, colour fading like an old bruise",
             "dim failing light, deep soft shadows, darkness pooling at the edges",
             "worn and weathered surfaces, a veil of cold mist"),
        Mood("ominous", "ominous and brooding, a sense of dread, something waiting unseen, air heavy before a storm",
             "dark smouldering tones, murky blacks, one accent burning like a warning",
             "dark theatrical lighting, long looming shadows, shapes half swallowed by the dark",
             "rough and corroded surfaces, smoke creeping along the ground"),
        Mood("furious", "violent and furious, a sense of chaos, everything tearing apart, debris hurled through the air",
             "searing high-contrast tones, scorched blacks, colour like an open furnace",
             "harsh dramatic lighting, jagged black shadows, flashes ripping through the gloom",
             "shattered and scorched surfaces, grit flying like shrapnel"),
    ),
    (
        Mood("wistful", "wistful and lonely, a sense of longing, traces of someone just gone, a half remembered moment",
             "muted cool tones, faded blues in the shadows, colour washed thin by time",
             "soft subdued light, gentle shadows, a last glow slipping away",
             "faded and delicate surfaces, a fine haze like breath on glass"),
        Mood("mysterious", "moody and mysterious, a sense of secrets, a story caught halfway, the air charged and watchful",
             "deep shadowy tones, smoky midtones, accents glinting like jewels",
             "moody directional light, layered shadows, edges traced by a thin glow",
             "slick and shadowed surfaces, haze curling through the air"),
        Mood("restless", "restless and dramatic, a sense of urgency, wind tearing at everything, the instant before impact",
             "intense stormy tones, bold darks, hot accents slashing through the cold",
             "stark contrasting light, racing shadows, a hard glare breaking through",
             "raw and windswept surfaces, streaks dragged by speed"),
    ),
    (
        Mood("calm", "calm and dreamlike, a sense of stillness, the world holding its breath, a moment of quiet wonder",
             "gentle harmonious tones, soft gradients, colours melting into each other",
             "soft diffused light, barely any shadow, a faint halo around every form",
             "smooth and misty surfaces, edges dissolving like vapour"),
        Mood("easy-going", "relaxed and inviting, a sense of ease, life going by unhurried, small stories in every corner",
             "rich balanced tones, mellow midtones, warm and cool in easy conversation",
             "warm glowing light, soft-edged shadows, highlights sliding over every curve",
             "tactile lived-in surfaces, a mellow sheen of age"),
        Mood("driving", "bold and exhilarating, a sense of speed, everything surging forward, the thrill of the chase",
             "bold saturated tones, strong contrasts, colour crackling with electricity",
             "vivid dynamic light, crisp shadows, streaks flaring past",
             "sleek and sharp surfaces, trails smeared by motion"),
    ),
    (
        Mood("tender", "tender and peaceful, a sense of comfort, everything safe and at rest, the hush of a happy memory",
             "warm pastel tones, creamy highlights, colour as soft as a blush",
             "gentle warm light, feathery shadows, a glow that wraps around everything",
             "soft and downy surfaces, motes floating like pollen"),
        Mood("cheerful", "cheerful and carefree, a sense of welcome, a light breeze lifting everything, a perfect moment",
             "fresh warm tones, clean highlights, colour as ripe as summer fruit",
             "clear friendly light, playful shadows, sparkles scattered everywhere",
             "crisp and handmade surfaces, a freshly washed shine"),
        Mood("euphoric", "joyful and exuberant, a sense of celebration, everything leaping at once, delight spilling over",
             "vivid festive tones, brilliant highlights, colour bursting like confetti",
             "radiant dazzling light, dancing reflections, rays flung in every direction",
             "glossy and glittering surfaces, a shower of bright flecks"),
    ),
)
_VALENCE_EDGES, _ENERGY_EDGES, _BRIGHTNESS_EDGES = (0.28, 0.46, 0.64), (0.35, 0.62), (0.35, 0.65)
# Where each of `describe`'s moods lies: its lowest and highest valence, and the same of energy.
_DARK, _BRIGHT, _STILL, _MOVING = (0.0, 0.45), (0.48, 1.0), (0.0, 0.34), (0.38, 1.0)
_DESCRIBED = {
    "calm": (_BRIGHT, _STILL), "cheerful": (_BRIGHT, _MOVING),
    "melancholic": (_DARK, _STILL), "tense": (_DARK, _MOVING),
}
_MARGIN = 0.12
_COMPOSITIONS = (
    "a still and spacious composition, generous empty space, long level lines, one quiet focal point, "
    "the eye left free to wander, distance opening layer after layer",
    "a flowing balanced composition, a clear focal point, gently repeating shapes, a layered foreground, "
    "curves leading the eye inward, forms spaced like easy footsteps",
    "a dynamic composition, strong diagonals, a tilted viewpoint, tightly packed shapes, "
    "motion bursting past the edges, perspective stretched to breaking point",
)
_TONES = (  # from dull to brilliant
    {"color": "velvety matte shades, a narrow palette, hues that sink in like dye",
     "lighting": "a soft bloom of light, rounded highlights, brightness seeping in as if through cloth"},
    {"color": "natural saturation, a few related hues, one touch of contrast to catch the eye",
     "lighting": "a natural falloff, clear depth, brightness gathering on the focal point"},
    {"color": "clear luminous shades, a wide palette, pure hues that seem lit from within",
     "lighting": "sharp glints, bright rims, brightness splintering on every edge"},
)
IN_THREES = "a circling sway of forms"
# What an instrument's sound would be to touch, by a word of its name.
TOUCH = {
    "distorted": "torn and abrasive edges", "piano": "a clear liquid polish", "organ": "monumental solidity",
    "acoustic": "a warm woody grain", "guitar": "a wiry metallic edge", "strings": "long silky strokes",
    "violin": "fine sweeping lines", "cello": "a deep burnished grain", "harp": "fine rippling threads",
    "trumpet": "a burnished golden gleam", "brass": "a burnished golden gleam", "saxophone": "a smoky softness",
    "flute": "an airy translucence", "clarinet": "a rounded matte finish", "accordion": "pleats and creases",
    "harmonica": "a dusty patina", "banjo": "quick scratchy marks", "synthesizer": "an iridescent sheen",
    "box": "tiny crystalline details", "glockenspiel": "tiny crystalline details", "vibraphone": "a glassy shimmer",
    "marimba": "rounded dabs", "choir": "translucent layers", "drums": "punchy stippled marks",
}
MEDIA = {
    "blues": ("grainy vintage photograph", "rough woodcut print", "thick oil painting"),
    "classical": ("romantic oil painting", "luminous old master painting", "fine storybook illustration"),
    "electronic": ("sleek digital art", "retro airbrush art", "cinematic 3d render"),
    "folk": ("gouache illustration", "hand-coloured linocut", "loose watercolour painting"),
    "jazz": ("mid-century gouache illustration", "grainy film photograph", "bold modernist painting"),
    "metal": ("dark fantasy oil painting", "intricate ink illustration", "epic concept art"),
    "pop": ("glossy editorial photograph", "vibrant digital illustration", "surreal paper collage"),
    "rock": ("gritty film photograph", "bold screen print", "expressive acrylic painting"),
    "ambient": ("minimal fine art photograph", "soft ink wash painting", "ethereal digital painting"),
    "cinematic": ("cinematic matte painting", "widescreen film still", "epic oil painting"),
    "country": ("faded colour photograph", "american realist painting", "vintage travel illustration"),
    "hip hop": ("urban film photograph", "spray paint mural", "graphic novel illustration"),
    "Latin": ("vivid mural painting", "saturated travel photograph", "bold gouache illustration"),
    "R&B": ("soft focus film photograph", "smooth airbrush painting", "rich pastel drawing"),
    "reggae": ("naive folk painting", "sun-faded photograph", "bold block print"),
    "world": ("richly patterned painting", "documentary photograph", "woodblock print"),
}
ANY_MEDIA = ("atmospheric oil painting", "cinematic photograph", "detailed illustration")
# fmt: on


def mood_of(feel: Feel) -> Mood:
    return _MOODS[bisect(_VALENCE_EDGES, feel.valence)][bisect(_ENERGY_EDGES, feel.energy)]


def is_gloomy(valence: float) -> bool:
    return valence < _VALENCE_EDGES[1]


def in_mood(feel: Feel, mood: str | None) -> Feel:
    """`feel`, rounded, and drawn into the quarter of the scales where `describe`'s `mood` lies."""
    ranges = (*_DESCRIBED.get(mood or "", ((0.0, 1.0),) * 2), (0.0, 1.0))
    return Feel(*(round(_within(value, *own), 2) for value, own in zip(feel, ranges, strict=True)))


def _within(value: float, low: float, high: float) -> float:
    """Near an edge that is not the scale's own, values are squeezed, so that they keep their order."""
    inside = min(max(value, low + _MARGIN * (low > 0)), high - _MARGIN * (high < 1))
    return inside + _MARGIN * math.tanh((value - inside) / (2 * _MARGIN))


def looks(feel: Feel, dimension: str) -> tuple[list[str], list[str]]:
    """Phrases for a feeling: the plain ones, of which the first says most, and the vivid ones."""
    if dimension == "composition":
        phrases = _COMPOSITIONS[bisect(_ENERGY_EDGES, feel.energy)].split(", ")
    else:
        phrases = getattr(mood_of(feel), dimension).split(", ")
    cues = 2 if dimension in ("composition", "iconography") else 1
    tone = _TONES[bisect(_BRIGHTNESS_EDGES, feel.brightness)].get(dimension)
    toned = tone.split(", ") if tone else []
    return phrases[:-cues] + toned[:-1], phrases[-cues:] + toned[-1:]
