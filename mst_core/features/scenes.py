"""Kinds of picture, how they feel, and the music that suits them. All model-labelled."""

from typing import NamedTuple


class Scene(NamedTuple):
    shows: str
    valence: float
    energy: float
    gloomy_music: str  # for when the light is against it
    cheerful_music: str


SCENES = (
    Scene("a beach, seashore, coast or sandbar", 0.75, 0.45, "ambient music", "calypso"),
    Scene("a lake, river, boat or quiet water", 0.6, 0.15, "nocturne", "folk music"),
    Scene("mountains, alps, cliffs or a valley", 0.6, 0.5, "film score", "orchestral music"),
    Scene("a forest, trees, moss or mushrooms", 0.55, 0.25, "ambient music", "celtic music"),
    Scene(
        "flowers, a daisy, a garden, bees or butterflies", 0.85, 0.35, "chamber music", "folk music"
    ),
    Scene("a farm, barn, hay field, horses or cattle", 0.7, 0.35, "blues", "country music"),
    Scene("a desert, sand dunes or camels", 0.5, 0.3, "ambient music", "middle eastern music"),
    Scene("snow, ice, a glacier or skiing", 0.55, 0.25, "ambient music", "lullaby"),
    Scene("a storm, volcano, geyser, smoke or fire", 0.2, 0.8, "film score", "rock"),
    Scene("the night sky, space, planets or a telescope", 0.5, 0.2, "ambient music", "synthwave"),
    Scene("the open sky, a balloon, kite or parachute", 0.8, 0.45, "ambient music", "indie pop"),
    Scene(
        "under the sea, a coral reef, fish or jellyfish",
        0.6,
        0.25,
        "ambient music",
        "new age music",
    ),
    Scene("a city street, traffic, taxis or tall buildings", 0.5, 0.65, "trip hop", "funk"),
    Scene("a stage, spotlight, neon lights or loudspeakers", 0.7, 0.9, "techno", "dance music"),
    Scene("a racing car, motorbike, jet or sport", 0.65, 0.9, "hard rock", "rock"),
    Scene("machines, a factory, computers or robots", 0.4, 0.6, "techno", "electronic music"),
    Scene("weapons, armour, a tank or a battle", 0.15, 0.85, "metal", "marching band"),
    Scene("a skull, mask, spider, prison or wreck", 0.1, 0.55, "horror score", "cartoon music"),
    Scene("a church, altar, monastery or vault", 0.5, 0.2, "requiem", "hymn"),
    Scene("a castle, palace, statue or old painting", 0.55, 0.4, "film score", "baroque music"),
    Scene("a temple, pagoda, stupa or kimono", 0.6, 0.25, "ambient music", "east asian music"),
    Scene("a cafe, coffee, wine, food or a restaurant", 0.7, 0.35, "jazz ballad", "bossa nova"),
    Scene("a room, sofa, books, a lamp or a candle", 0.6, 0.15, "nocturne", "lo-fi hip hop"),
    Scene("toys, a teddy bear, a cradle or sweets", 0.85, 0.35, "lullaby", "lullaby"),
    Scene("a pet cat, dog, rabbit or small bird", 0.8, 0.45, "jazz ballad", "cartoon music"),
    Scene("wild animals, a lion, elephant or zebra", 0.55, 0.65, "film score", "african music"),
    Scene("people, clothes, a portrait or a wedding", 0.7, 0.45, "pop ballad", "pop"),
    Scene("a comic, poster, pattern or abstract shapes", 0.6, 0.6, "ambient music", "synth-pop"),
)
