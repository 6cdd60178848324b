"""What people call the instruments, their families, and those that the starter lacks.

All of it is model-labelled.
"""

from ..lexicon import INSTRUMENT_WORDS
from ..palette import INSTRUMENTS, ONE_NOTE
from .term import Tag, Term, choices, names, terms

PIANOS = names("piano, electric piano")
ORGANS = names("pipe organ, electric organ")
DRIVEN_GUITARS = names("overdriven guitar, distorted guitar")
ELECTRIC_GUITARS = ("electric guitar", *DRIVEN_GUITARS, "jazz guitar")
ACOUSTIC_GUITARS = names("acoustic guitar, nylon guitar")
GUITARS = (*ACOUSTIC_GUITARS, *ELECTRIC_GUITARS)
BASS_GUITARS = names("electric bass, picked bass")
SYNTH_BASSES = names("synth bass, acid bass")
BASSES = (*BASS_GUITARS, "upright bass", *SYNTH_BASSES)
SYNTHS = names("poly synth, saw synth, square synth, synth pad, synth brass, synth pluck, supersaw")
BOWED = names("strings, violin, cello, pizzicato strings")
BRASS = names("brass, trumpet, french horn, tuba")
WOODWINDS = names("clarinet, flute, oboe, saxophone, pan flute")
BELLS = names("glockenspiel, celesta, music box")
MALLETS = names("vibraphone, marimba, glockenspiel, steel drums")
PLUCKED = (*GUITARS, *names("harp, banjo, koto, sitar, pizzicato strings"))
KEYBOARDS = (*PIANOS, *ORGANS, *names("harpsichord, celesta, accordion"), *SYNTHS)
ELECTRONIC = (*SYNTHS, *SYNTH_BASSES)
ELECTRIC = (*ELECTRONIC, *ELECTRIC_GUITARS, *BASS_GUITARS, "electric piano", "electric organ")
# One player of these plays one note at a time.
MONOPHONIC = ONE_NOTE | {"sitar"}

# The instrument that plays in place of each that the starter lacks.
_STAND_INS = {
    "piano": "fortepiano, honky tonk piano",
    "harpsichord": "clavichord, clavinet, clav, spinet",
    "celesta": "toy piano, glass harmonica",
    "glockenspiel": "handbell, carillon, sleigh bell, wind chime, tubular bell, church bell",
    "vibraphone": "singing bowl, metallophone",
    "marimba": "xylophone, balafon",
    "accordion": "bandoneon, concertina, harmonium, melodeon",
    "harmonica": "melodica, kazoo",
    "nylon guitar": "lute, ukulele, ukelele, uke, oud, charango, theorbo, cavaquinho",
    "acoustic guitar": "mandolin, bouzouki, balalaika, dobro, resonator guitar, slide guitar",
    "electric guitar": "pedal steel, lap steel, steel guitar, pedal steel guitar, lap steel guitar",
    "violin": "viola, erhu, hurdy gurdy, nyckelharpa, sarangi",
    "cello": "viola da gamba, viol",
    "harp": "lyre, zither, kora, autoharp, dulcimer, hammered dulcimer, cimbalom, santoor, qanun",
    "strings": "mellotron",
    "trumpet": "cornet, flugelhorn, bugle, muted trumpet, vuvuzela",
    "tuba": "sousaphone, euphonium, didgeridoo",
    "french horn": "trombone, alphorn, bass trombone",
    "oboe": "english horn, cor anglais, bagpipe, uilleann pipe, duduk, shehnai, shawm",
    "clarinet": "bassoon, bass clarinet, contrabassoon",
    "flute": "piccolo, recorder, tin whistle, penny whistle, whistle, whistling, whistled, fife",
    "pan flute": "shakuhachi, ocarina, bansuri, dizi, ney, quena, bamboo flute",
    "saw synth": "theremin, ondes martenot, keytar, vocoder, talkbox",
    "square synth": "stylophone, otamatone",
    "sitar": "sarod, tanpura, veena",
    "koto": "guzheng, shamisen, pipa, guqin",
    "steel drums": "handpan, hang drum, tongue drum",
}
# Names for them beside the lexicon's.
_SYNONYMS = {
    "piano": "acoustic piano, baby grand, steinway",
    "electric piano": "fender rhodes, rhodes piano, wurli, epiano",
    "glockenspiel": "glock",
    "vibraphone": "vibraharp",
    "electric organ": "hammond, hammond b3, b3 organ, farfisa",
    "nylon guitar": "nylon, nylon string, flamenco guitar, nylon acoustic guitar",
    "acoustic guitar": "steel string, 12 string, 12 string guitar, folk guitar, steel string acoustic",
    "electric guitar": "strat, e guitar, clean electric",
    "overdriven guitar": "overdrive guitar, overdriven electric guitar",
    "upright bass": "stand up bass, standup bass, bass fiddle, upright double bass",
    "electric bass": "electric bass guitar, fingered bass, finger bass, e bass",
    "picked bass": "pick bass, picked electric bass",
    "synth bass": "bass synth, 808, synthesizer bass, analog bass, subbass",
    "acid bass": "tb 303, 303 bass, tb303",
    "violin": "fiddler, electric violin",
    "cello": "celli",
    "pizzicato strings": "pizz, pizz strings, pizzicato violin",
    "harp": "harpist, celtic harp",
    "choir": "choral voices, church choir, gospel choir, ooh, aah, wordless vocals, wordless voices",
    "trumpet": "trumpeter",
    "saxophone": "saxes, alto sax, soprano sax, baritone sax, bari sax, tenor saxophone, "
    "soprano saxophone, baritone saxophone",
    "clarinet": "clarinetist",
    "flute": "flautist, flutist",
    "pan flute": "pan pipe, panflute, panpipe",
    "square synth": "square lead, square wave synth, pulse wave",
    "saw synth": "saw lead, saw wave, sawtooth, sawtooth synth",
    "synth pad": "pad, string pad",
    "synth pluck": "pluck synth, plucky synth, pluck",
    "supersaw": "super saw",
    "steel drums": "steel drum, steel pan",
}
# The lexicon has these under an instrument, but the grammar reads them word by word.
_PHRASES = names(
    "strummed guitar, fingerpicked guitar, lead guitar, guitar riffs, chugging riffs, synth lead, "
    "acoustic guitars, distorted guitars, violins, violas, cellos, trumpets, trombones, flutes, "
    "french horns, saxophones, clarinets, synth pads, synth plucks, handbells, sleigh bells, "
    "wind chimes, bagpipes, monks, humming, sequencer, bleeps, chip sounds"
)


def _instrument(
    *instruments: str,
    family: tuple[str, ...] = (),
    is_section: bool = False,
    bans_kits: bool = False,
) -> Term:
    """Asking for it gives one of `instruments`, and refusing it rules out all of `family` too."""
    bans = {"instrument": frozenset((*instruments, *family))}
    bans |= choices(kit="machine, electronic") if bans_kits else {}
    return Term(Tag.INSTRUMENT, instruments=instruments, bans=bans, is_section=is_section)


def _section(*instruments: str, family: tuple[str, ...] = ()) -> Term:
    return _instrument(*instruments, family=family, is_section=True)


def _named() -> dict[str, Term]:
    own = {name: _instrument(name) for name in INSTRUMENTS}
    own["piano"] = _instrument("piano", family=PIANOS)
    own["flute"] = _instrument("flute", family=("pan flute",))
    own["acoustic guitar"] = _instrument("acoustic guitar", family=ACOUSTIC_GUITARS)
    own["electric guitar"] = _instrument("electric guitar", family=ELECTRIC_GUITARS)
    own["electric bass"] = _instrument("electric bass", family=BASS_GUITARS)
    own["synth bass"] = _instrument("synth bass", family=SYNTH_BASSES)
    own["strings"] = _instrument("strings", family=(*BOWED, "harp"))
    own["brass"] = _instrument("brass", family=(*BRASS, "synth brass"))
    own |= {name: _instrument(name, family=DRIVEN_GUITARS) for name in DRIVEN_GUITARS}
    found: dict[str, Term] = {}
    for entry in INSTRUMENT_WORDS:
        instrument = entry.names[0] if entry.names[0] in own else entry.traits["lead"][0]
        found |= {name: own[instrument] for name in entry.names if name not in _PHRASES}
    for instrument, spellings in _SYNONYMS.items():
        found |= terms(spellings, own[instrument])
    for instrument, spellings in _STAND_INS.items():
        # Refusing what is not there rules nothing out.
        found |= terms(spellings, Term(Tag.INSTRUMENT, instruments=(instrument,), is_stand_in=True))
    return found | own | terms("string", own["strings"])


_FAMILIES = {
    "guitar, guitarist, six string, seven string": _instrument(*GUITARS),
    "rock guitar, heavy guitar, heavy guitars, distortion, overdrive, fuzz": _instrument(
        *DRIVEN_GUITARS
    ),
    "bass guitar": _instrument(*BASS_GUITARS),
    "organ, organist": _instrument(*ORGANS),
    "keyboard, keys, keyboard instrument": _instrument(
        *PIANOS, "electric organ", "poly synth", family=KEYBOARDS
    ),
    "synth, synths, synthesizer, synthesiser, synthesisers, analog synth, analog synthesizers, "
    "modular synth, synth sound": _instrument(*SYNTHS, family=ELECTRONIC),
    "electronics, electronic instrument, electronic sound, synthetic sound": _instrument(
        *SYNTHS, family=ELECTRONIC, bans_kits=True
    ),
    "electric instrument, amplified instrument": _instrument(*ELECTRIC, bans_kits=True),
    "bowed instrument, bowed strings": _section("strings", "violin", "cello"),
    "string instrument, stringed instrument": _section(*BOWED, *PLUCKED, family=BASSES[:3]),
    "plucked instrument": _section(*PLUCKED),
    "orchestra, orchestral instrument": _section("strings", family=(*BOWED, *BRASS, "oboe")),
    "horn": _instrument("french horn", "trumpet", "saxophone", family=BRASS),
    "horns, horn section": _section("brass", "french horn", family=(*BRASS, "saxophone")),
    "brass instrument": _section(*BRASS),
    "woodwind, woodwinds, woodwind instrument": _section(*WOODWINDS[:3], family=WOODWINDS),
    "reeds, reed instrument": _section("clarinet", "oboe", "saxophone"),
    "winds, wind instrument, wind section": _section(
        *WOODWINDS[:4], family=(*WOODWINDS, *BRASS, "harmonica")
    ),
    "bell, bells, chime, chimes": _instrument(*BELLS[:2], family=(*BELLS, "vibraphone")),
    "mallets, mallet instrument, mallet percussion, tuned percussion": _instrument(
        *MALLETS[:3], family=(*MALLETS, *BELLS, "kalimba")
    ),
}


def _all() -> dict[str, Term]:
    found = _named()
    for spellings, term in _FAMILIES.items():
        found |= terms(spellings, term)
    found["rhythm guitar"] = found["guitar"]._replace(tag=Tag.ROLE, parts=("chords",))
    found |= terms("square lead", found["square synth"]._replace(tag=Tag.ROLE, parts=("melody",)))
    found |= terms("saw lead", found["saw synth"]._replace(tag=Tag.ROLE, parts=("melody",)))
    for name in ("vibes", "winds", "recorder"):  # as in "summer vibes"
        found[name] = found[name]._replace(is_ambiguous=True)
    plurals = {f"{name}s": term._replace(is_section=True) for name, term in found.items()}
    return {name: term for name, term in plurals.items() if not name.endswith("ss")} | found


INSTRUMENT_TERMS = _all()
