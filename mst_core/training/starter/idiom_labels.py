"""Which idioms a caption asks for. All of it is model-labelled."""

from collections.abc import Mapping, Sequence

from ...backbones.starter.palette import GROOVE_IDIOMS

# For each idiom: the lexicon's styles that are played in it, and the instruments that suggest it
# when a caption names no style.
_IDIOMS = {
    "blues": "blues, delta blues, harmonica",
    "boogie": "boogie-woogie",
    "classical": "classical, strings, violin, cello, oboe, clarinet, flute",
    "baroque": "baroque, harpsichord",
    "chorale": "hymn, choral, chamber music, pipe organ, choir, brass, french horn, trumpet, tuba",
    "piano": "nocturne, piano",
    "march": "march",
    "house": "electronic, techno, synth pluck, acid bass",
    "trance": "trance, supersaw",
    "synthwave": "synthwave, saw synth, poly synth, synth brass, synth bass",
    "chiptune": "chiptune, square synth",
    "breakbeat": "dubstep",
    "folk": "folk, celtic, acoustic guitar",
    "picking": "nylon guitar",
    "strumming": "andean, indie pop",
    "polka": "polka, cartoon, mariachi, accordion, pizzicato strings",
    "jazz": "jazz, big band, lounge, saxophone, jazz guitar, vibraphone, upright bass",
    "metal": "metal, distorted guitar",
    "doom": "doom metal",
    "pop": "pop",
    "ballad": "pop ballad, electric piano",
    "lullaby": "lullaby, music box, celesta, glockenspiel",
    "arpeggios": "fantasy score, japanese, harp, koto, pan flute",
    "rock": "rock, indie rock, psychedelic rock, overdriven guitar, electric guitar, picked bass",
    "punk": "punk",
    "ambient": "ambient, new age, horror score, synth pad",
    "cinematic": "cinematic",
    "country": "country",
    "bluegrass": "bluegrass, banjo",
    "boom bap": "hip hop, lo-fi",
    "trap": "trap",
    "salsa": "latin",
    "bossa nova": "bossa nova",
    "flamenco": "flamenco",
    "tango": "tango",
    "reggaeton": "reggaeton",
    "R&B": "R&B, smooth jazz",
    "soul": "soul, electric organ",
    "funk": "funk, electric bass",
    "reggae": "reggae, dub",
    "ska": "ska",
    "world": "world, african, gamelan, marimba, kalimba",
    "drone": "indian, sitar",
    "calypso": "caribbean, steel drums",
}
IDIOM_OF = {name: idiom for idiom, names in _IDIOMS.items() for name in names.split(", ")}
_CHORD_IDIOMS = {"broken": "arpeggios", "held": "ambient", "offbeats": "ska"}


def idiom_choices(
    styles: Sequence[str], choices: Mapping[str, list[str]], asked: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """For a caption that names `styles` and has `choices`, of which it `asked` for some outright."""
    idioms = {"idiom": IDIOM_OF[styles[0] if styles else choices["lead"][0]]}
    if len(styles) == 2:
        idioms |= dict.fromkeys(("bass_idiom", "drum_idiom"), IDIOM_OF[styles[1]])
    if (groove := asked.get("groove", ["none"])[0]) != "none":
        idioms["drum_idiom"] = GROOVE_IDIOMS[groove]
    if "chord_manner" in asked:
        idioms["chord_idiom"] = _CHORD_IDIOMS[asked["chord_manner"][0]]
    return {trait: [idiom] for trait, idiom in idioms.items()}
