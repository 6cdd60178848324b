"""Every word and phrase that the parser of wishes knows. All of it is model-labelled."""

from ....features import vocabulary as captions
from ..lexicon import ASIDES, GENRES, MOODS
from ..palette import GENRE_IDIOMS, IDIOMS, TRAITS
from .instruments import BASS_GUITARS, ELECTRIC, ELECTRIC_GUITARS, GUITARS, INSTRUMENT_TERMS
from .term import Choices, Tag, Term, choices, names, terms

STEP_DB = 6.0  # how much louder "louder" is
ANY_GROOVE = frozenset(TRAITS["groove"]) - {"none"}
KEEPS_TEMPO = "the song keeps its tempo"
KEEPS_KEY = "the song keeps its key"
KEEPS_METRE = "the song keeps its metre"
KEEPS_FORM = "the song keeps its length and form"
KEEPS_LOUDNESS = "the song keeps its loudness, and only a part can be louder or quieter"
KEEPS_TUNE = "the band plays the song's own tune, and writes no other"
CANNOT_SING = "the band sings no words, and only keep_vocals keeps the song's own singer"


def _part(*parts: str) -> Term:
    return Term(Tag.PART, parts)


def _drums(**traits: str) -> Term:
    return Term(Tag.DRUMS, ("drums",), asks=choices(**traits), bans=choices(**traits))


def _way(part: str, **traits: str) -> Term:
    return Term(Tag.WAY, (part,), asks=choices(**traits), bans=choices(**traits))


def _ambiguous(term: Term) -> Term:
    return term._replace(is_ambiguous=True)


def _sound(bans: Choices | None = None, **traits: str) -> Term:
    return Term(Tag.SOUND, asks=choices(**traits), bans=bans or choices(**traits))


def _ensemble(band: str, has_drums: bool | None = None, **traits: str) -> Term:
    """`band` is the choices for lead, chords and bass, separated by slashes."""
    asks = choices(**dict(zip(("lead", "chords", "bass"), band.split("/"), strict=True)), **traits)
    asks |= {"groove": ANY_GROOVE} if has_drums else {}
    return Term(Tag.ENSEMBLE, asks=asks, silent=("drums",) * (has_drums is False))


def _unmet(note: str) -> Term:
    return Term(Tag.UNMET, note=note)


_WALKING = _way("bass", bass_idiom="jazz", bass_manner="beats")
_HELD = _way("chords", chord_idiom="ambient, chorale", chord_manner="held")
_SKANK = _way("chords", chord_idiom="reggae, ska", chord_manner="offbeats")
_PICKED = _way("chords", chord_idiom="picking", chord_manner="broken")
_ROOMS = choices(space="room, hall, cathedral")
_POWER = ", ".join((*GENRE_IDIOMS["rock"], *GENRE_IDIOMS["metal"]))
_ROCK_GUITARS, _GUITARS = ", ".join(ELECTRIC_GUITARS[:3]), ", ".join(GUITARS)
_ACOUSTIC = {
    "instrument": frozenset(TRAITS["lead"]).difference(ELECTRIC),
    "kit": frozenset(TRAITS["kit"]) - {"machine", "electronic"},
}

# fmt: off
_NOUNS = {
    "melody, melodies, tune, lead, theme, main theme, main melody, melody line, melodic line, lead line, "
    "lead melody, lead part, lead voice, lead instrument, main instrument, melody instrument, melody part, "
    "top line, topline, top voice, main line, vocal line, vocal melody, vocal part, lead vocal, led, leading, "
    "soloist, hook, right hand": _part("melody"),
    "chord, cords, harmony, harmonies, comping, comp, chord part, chord progression, chordal part, "
    "inner voices": _part("chords"),
    "bass, base, bassline, bass line, base line, baseline, bass part, bass note, low end, bottom end, bottom line, "
    "bassist, bass player, low note, bass instrument": _part("bass"),
    "accompaniment, backing, backup, backing band, backing instrument, rhythm section, rest of the band":
        _part("chords", "bass", "drums"),

    "drum, drummer, drumming, drum kit, drumkit, drum set, drumset, kit, beat, drumbeat, drum beat, backbeat, "
    "percussion, percussive, perc, drum track, drum part, drum groove, groove, rhythm": _drums(),
    "drum machine, 808 drum, 808 beat, 909, 909 drum, tr 808, programmed drum, programmed beat, machine drum, "
    "machine kit": _drums(kit="machine")._replace(bans=choices(kit="machine, electronic")),
    "electronic drum, electronic kit, electric drum, synth drum, electronic percussion":
        _drums(kit="electronic, machine"),
    "live drum, real drum, acoustic drum, acoustic kit": _drums(kit="standard, power, jazz, brush"),
    "brush, brushes, brushed, brushed drum, brushed snare, brush kit, brush drum, brushed kit": _drums(kit="brush"),
    "standard kit": _drums(kit="standard"),
    "power kit, power drum": _drums(kit="power"),
    "jazz kit": _drums(kit="jazz"),
    "four on the floor, 4 on the floor, four to the floor, 4 to the floor":
        _drums(groove="dance", drum_idiom="house, trance"),
    "one drop": _drums(groove="one drop", drum_idiom="reggae"),
    "train beat": _drums(groove="train", drum_idiom="country"),
    "double kick, blast beat, double bass drum": _drums(groove="metal", drum_idiom="metal"),
    "conga, bongo, timbales, latin percussion": _drums(groove="latin, hand drums", drum_idiom="salsa, world"),
    "hand drum, hand percussion, tabla, djembe, cajon, bodhran, darbuka":
        _drums(groove="hand drums", drum_idiom="world"),
    "taiko, taiko drum, timpani, war drum": _drums(groove="toms", drum_idiom="cinematic"),
    "kick, kick drum, bass drum, snare, snare drum, hi hat, hihat, high hat, hats, cymbal, ride cymbal, "
    "crash cymbal, toms, clap, handclap, hand clap, shaker, maracas, tambourine, cowbell, rimshot, drum fill, "
    "gong, triangle, woodblock, claves, castanet":
        _drums()._replace(note="the drums are one part, and no drum of the kit can be changed by itself"),

    "walking bass, walking bassline, walking bass line, walking base, walking line": _WALKING,
    "walking, walk": _ambiguous(_WALKING),
    "root note, pedal bass, drone bass, long bass note": _way("bass", bass_idiom="ambient", bass_manner="held"),
    "boogie bass": _way("bass", bass_idiom="boogie"),
    "tumbao": _way("bass", bass_idiom="salsa"),
    "arpeggio, arpeggiated, arpeggiate, arpeggiating, arp, arpeggiator, broken chord":
        _way("chords", chord_idiom="arpeggios", chord_manner="broken"),
    "alberti bass": _way("chords", chord_idiom="piano", chord_manner="broken"),
    "strummed, strumming, strum, strummy": _way("chords", chord_idiom="strumming", chord_manner="beats, eighths"),
    "fingerpicked, fingerpicking, fingerpick, finger picked, finger picking, fingerstyle, finger style, "
    "travis picking": _PICKED,
    "picked, picking": _ambiguous(_PICKED),
    "skank, skanking, upstroke, offbeat chord, off beat chord": _SKANK,
    "offbeat, off beat": _ambiguous(_SKANK),
    "power chord, powerchord, power cords": _way("chords", chord_idiom=_POWER, chord_manner="power"),
    "block chord, held chord, sustained chord, long chord": _HELD,
    "montuno": _way("chords", chord_idiom="salsa"),
    "oom pah": _way("chords", chord_idiom="polka, march", chord_manner="offbeats"),
    "stab, riff": _ambiguous(_way("chords")),
}
_OTHERS = {
    "reverb, echo, reverberation, reverberant, echoing, echoey, echoy, wet": _sound(_ROOMS, space="hall, cathedral"),
    "cathedral, in a church, in a cave, cavernous, huge reverb, massive reverb, drenched in reverb, "
    "cathedral reverb, church reverb": _sound(space="cathedral"),
    "concert hall, in a hall, hall reverb, large hall, big hall, in an arena": _sound(space="hall"),
    "small room, room reverb, in a room, little reverb, bit of reverb, touch of reverb, less reverb, less echo":
        _sound(space="room"),
    "dry, bone dry, close miked": _sound(space="dry"),
    "muffled, through a wall, dark tone, dark sound, darker, less treble, less bright": _sound(tone="dark"),
    "warm tone, warm sound, warmer, mellower": _sound(tone="warm"),
    "bright tone, bright sound, brighter, crisp, crisper, more treble": _sound(tone="bright, brilliant"),
    "high register, upper register, high pitched, octave higher, octave up, up an octave, up one octave, "
    "up high, higher register, higher octave": _sound(register="high"),
    "low register, lower register, low pitched, octave lower, octave down, down an octave, down one octave, "
    "down low, lower octave": _sound(register="low"),
    "staccato, detached, short notes": _sound(lead_manner="detached"),
    "legato": _sound(lead_manner="legato"),
    "acoustic instruments, real instruments, all acoustic, fully acoustic, purely acoustic, acoustic only, "
    "unplugged, nothing electric, nothing electronic, nothing amplified, nothing synthetic":
        Term(Tag.SOUND, asks=_ACOUSTIC, bans={"instrument": _ACOUSTIC["instrument"]}),

    "string quartet, string trio, string quintet, string sextet, strings quartet":
        _ensemble("violin/strings, violin/cello", False, double="none"),
    "string orchestra, string ensemble": _ensemble("violin, strings/strings/cello", False, double="none, strings"),
    "classical piano trio, piano quartet, piano quintet": _ensemble("violin/piano/cello", False, double="none"),
    "piano concerto": _ensemble("piano/strings/cello"),
    "jazz trio, piano trio, jazz piano trio": _ensemble("piano/piano/upright bass", True, double="none"),
    "guitar trio, jazz guitar trio": _ensemble("jazz guitar/jazz guitar/upright bass", True, double="none"),
    "organ trio": _ensemble("electric organ, jazz guitar/electric organ/electric organ", True, double="none"),
    "jazz quartet, jazz combo": _ensemble("saxophone, trumpet/piano/upright bass", True, double="none"),
    "jazz quintet": _ensemble("trumpet/piano/upright bass", True, double="saxophone"),
    "big band, bigband": _ensemble("trumpet, saxophone, brass, clarinet/brass, saxophone/upright bass", True),
    "brass band, marching band, military band":
        _ensemble("trumpet, brass/brass, french horn/tuba", double="none, trumpet, french horn"),
    "brass quintet, brass quartet, brass ensemble, brass choir":
        _ensemble("trumpet/brass, french horn/tuba", False, double="none"),
    "wind quintet, woodwind quintet, wind quartet, woodwind quartet, woodwind ensemble, woodwind trio, "
    "wind ensemble": _ensemble("flute, oboe/clarinet/clarinet", False, double="none"),
    "power trio, rock trio":
        _ensemble(f"{_ROCK_GUITARS}/{_ROCK_GUITARS}/{', '.join(BASS_GUITARS)}", True, double="none"),
    "guitar band": _ensemble(f"{_GUITARS}/{_GUITARS}/{', '.join(BASS_GUITARS)}", True, double="none"),
    "a cappella, a capella, acapella, acappella, barbershop, barbershop quartet":
        _ensemble("choir/choir/choir", False, double="none"),
    "karaoke, backing track, minus one, music minus one, sing along, singalong, sing over, to sing to, "
    "so i can sing, so i can sing the melody, for me to sing, i will sing, ill sing, i want to sing, "
    "for a singer, play along, playalong, jam track": Term(Tag.ENSEMBLE, silent=("melody",)),

    "vocals, vocal, vocalist, singer, singers, singing, voice, lyrics, rapper, rapping, rap verse, "
    "sing it, backing vocals, spoken word, screaming, yodelling, yodeling": Term(Tag.VOCALS, ("melody",), note=CANNOT_SING),
    "faster, slower, quicker, twice as fast, twice as slow, half as fast, double time, half time, double speed, "
    "half speed, double tempo, half tempo, double the tempo, double the speed, twice the speed, twice the tempo, "
    "half the speed, half the tempo, halve the tempo, speed up, speed it up, sped up, speeding up, slow down, "
    "slow it down, slowed, slowed down, slowing down, accelerando, ritardando, change the tempo, "
    "increase the tempo, raise the tempo, lower the tempo, reduce the tempo, tempo up, tempo down":
        _unmet(KEEPS_TEMPO),
    "transpose, transposed, minor key, major key, in minor, in major, to minor, to major, it minor, it major, "
    "minor version, major version, key change, change the key, change key, different key, another key, "
    "higher key, lower key, modulate, modulation, semitone, semitones, half step, half steps, whole step, "
    ""
    "pitch up, pitch down, pitched up, pitched down, pitch shift, dorian, phrygian, lydian, mixolydian, 432 hz, "
    "432hz": _unmet(KEEPS_KEY),
    "waltz time, triple time, time signature, odd time": _unmet(KEEPS_METRE),
    "longer, shorter, twice as long, half as long, extend, shorten, fade out, fade in, fadeout, intro, outro, "
    "add a bridge, extra verse, extra chorus, another verse, another chorus, backwards, in reverse, reversed":
        _unmet(KEEPS_FORM),
    "halfway through, at the end, at the start, at the beginning, in the chorus, in the verse, in the verses, "
    "in the bridge, in the intro, in the first half, in the second half, until the chorus, after the intro":
        _unmet("a style holds throughout, so use a region or a storyboard"),
    "improvise, improvised, improvising, improvisation, new melody, different melody, countermelody, "
    "counter melody, new tune": _unmet(KEEPS_TUNE),
    "reharmonise, reharmonize, reharmonised, reharmonized, new chords, different chords":
        _unmet("the song keeps its chords, unless progression gives others"),
    "autotune, auto tune, wah, wah wah, flanger, phaser, delay, sidechain, sidechained, bitcrush, bitcrushed, "
    "vinyl crackle, tape hiss, rain sounds, sound of rain, birdsong, bird sounds, nature sounds, sound effects, "
    "ocean sounds, wave sounds, applause, crowd noise, white noise, scratching, panned, binaural, 8d, "
    "beatbox, beatboxing":
        _unmet("the starter has no such effect or sound"),

    "louder, more, boost, boosted, raise, increase, amplify, turn up, bring up, pump up, crank, crank up, "
    "push up, bump up, bring out, bring forward, emphasise, emphasize, emphasis, highlight, accentuate, "
    "stronger, bigger, heavier, fatter, prominent, more prominent, more present, more audible, stand out, "
    "stands out, up front, upfront, in front, out front, to the front, at the front, front and center, "
    "front and centre, in the foreground, higher in the mix, high in the mix, not enough, not loud enough, "
    "isnt loud enough, arent loud enough, loud enough, cant hear, cannot hear, barely hear, hard to hear, "
    "extra, more loudly, twice as loud, buried, drowned out, gets lost, inaudible": Term(Tag.LEVEL, number=STEP_DB),
    "quieter, softer, less, fewer, lower, reduce, reduced, decrease, turn down, bring down, tone down, "
    "toned down, dial down, dial back, pull back, pull down, push back, cut back, hold back, ease off, ease up, "
    "back off, go easy, easy on, light on, soften, quieten, tame, duck, gentler, lighter, subtler, weaker, "
    "less loud, less prominent, more subtle, more quiet, more quietly, more softly, more gentle, "
    "in the background, into the background, to the background, in the back, further back, "
    "lower in the mix, low in the mix, barely audible, barely there, not much, "
    "drop the volume, cut the volume, drop the level, quiet down, to a minimum, half volume, half the volume, half as loud":
        Term(Tag.LEVEL, number=-STEP_DB),
    "too much, too many, so much, overpowering, overwhelming": Term(Tag.LEVEL, number=-STEP_DB, is_complaint=True),
    "drown, drowns, drowning, drown out, drowns out, drowning out, overpower, overpowers":
        Term(Tag.UP, number=-STEP_DB, is_complaint=True),
    "up, forward, forwards, to the foreground, to the fore, shine, shines, cut through": Term(Tag.UP, number=STEP_DB),
    "down, back": Term(Tag.UP, number=-STEP_DB),
    "loud, loudly, lots of, a lot of, plenty of, booming, thunderous, deafening, dominant":
        Term(Tag.LOUD, number=STEP_DB / 2),
    "heavy, strong": _ambiguous(Term(Tag.LOUD, number=STEP_DB / 2)),
    "quiet, quietly, soft, softly, subtle, faint, subdued, understated, background, a hint of, a touch of, "
    "hushed, minimal, discreet, unobtrusive, restrained, distant, a little bit of":
        Term(Tag.LOUD, number=-STEP_DB * 2 / 3),
    "gentle, light, low, weak": _ambiguous(Term(Tag.LOUD, number=-STEP_DB * 2 / 3)),
    "slightly, a bit, a little, a little bit, a tad, a touch, a notch, a hair, somewhat, bit":
        Term(Tag.DEGREE, number=0.5),
    "much, way, a lot, far, significantly, considerably": Term(Tag.DEGREE, number=1.6),

    "duet, duo, duets": Term(Tag.DUET, number=2),
    "trio": Term(Tag.DUET, number=3),
    "quartet": Term(Tag.DUET, number=4),
    "quintet, ensemble, consort": Term(Tag.DUET, number=5),
}
_GRAMMAR = {
    Tag.NO: "no, without, w/o, w/out, wo, sans, sin, ohne, senza, minus, zero, neither, none of, no more, "
            "no need for, avoid, avoiding, skip, drop, lose, ditch, remove, removing, delete, mute, kill, cut, "
            "cut out, exclude, excluding, omit, omitting, ban, nix, axe, scrap, eliminate, disable, leave out, "
            "leaving out, leave off, take out, take away, take off, strip out, strip away, turn off, switch off, "
            "get rid of, rid of, hold the, silence the, stop the, forget, stay away from, steer clear of, "
            "free of, free from, devoid of, lacking, hate, dislike, cant stand, sick of, tired of, fed up with, "
            "allergic to, enough with, enough of, spare me, negative, negative prompt, "
            "strip, drop out, kick out, throw out, toss, dump, shut off, do away with, do without, go without, "
            "live without, lay off, forgo, suppress, erase, refrain from, barring, not a trace of, "
            "so i can play, for me to play, ill play, i will play",
    Tag.NOT: "not, non, never, dont, doesnt, shouldnt, mustnt, cant, cannot, wont, wouldnt, isnt, arent, "
             "rather not, no longer, away from, under no circumstances, by no means, on no account, no way",
    Tag.OFF: "off, out, away, free, none, gone, muted, removed, silent, silenced, omitted, excluded, banned, "
             "dropped, disabled, forbidden, left out, tacet, not allowed, not needed, not wanted, not required, "
             "not necessary, not welcome, unnecessary, no thanks, has to go, must go, can go, "
             "a break, the night off, the day off, absent, missing, rests, resting",
    Tag.EXCEPT: "except, except for, other than, apart from, aside from, besides, but for, save for, "
                "with the exception of, as long as its not, as long as it isnt",
    Tag.ALL: "all, everything, anything, whatever, any instrument, all instruments, all the instruments, "
             "every instrument, instruments, all parts, all the parts, every part, everything else, the rest, "
             "whole thing, entirely, whole band, full band, any style, any genre",
    Tag.NOTHING: "nothing",
    Tag.ONLY: "only, just, purely, solely, exclusively, isolate, isolated, unaccompanied, down to, "
              "no more than, nothing more than",
    Tag.ALONE: "alone, by itself, by themselves, on its own, on their own, nothing else, nothing more, "
               "no other instruments, no other instrument, without anything else, without other instruments, "
               "without any other instruments, in isolation, stem",
    Tag.SOLO: "solo, solos, soloing, lone",
    Tag.TOO: "too, overly",
    Tag.THAN: "than",
    Tag.REPLACE: "replace, swap, swap out, switch, switch out, change, trade, exchange, substitute",
    Tag.BECOMES: "becomes, become, into, replaced by, replaced with, swapped for, changed to",
    Tag.INSTEAD: "instead of, rather than, in place of, in lieu of, as opposed to, replaces, replacing, to replace, "
                 "takes the place of, take the place of, taking the place of, standing in for, takes over from",
    Tag.DOUBLED: "doubled, in unison with",
    Tag.DOUBLING: "doubling, doubles, double",
    Tag.OVER: "over, up top, above, atop, on top, on top of, accompanied by, backed by, supported by",
    Tag.UNDER: "under, underneath, beneath, below, behind, supporting, supports, accompanying, accompanies, accompany",
    Tag.PLAYS: "play, plays, played, playing, take, takes, taking, taken, take over, takes over, carry, carries, "
               "carried, carrying, sing, sings, sung, handle, handles, handled, handling, has, gets, does, doing, "
               "provide, provides, provided, providing, performs, performed, holds, holding, covers, covering, "
               "is, are, be, being, goes, go, given, lays down, laying down, states, "
               "stay, stays, staying, remain, remains, sit, sits, sitting, lay, lays, belongs, kept, left",
    Tag.USE: "use, using, uses, add, adding, added, include, including, includes, keep, keeping, want, wants, "
             "need, needs, like, put, have, make, give, let, bring, bring in, bring back, hear, try, set, prefer, "
             "used, included, heard, present, drop in, drop some, throw in, allow, "
             "bother with, feature, contain, contains, involve, involving, a fan of",
    Tag.KEEP: "alter, changing, changes, touch, bury, burying, ruin, mess with, overdo, mind, leave, "
              "losing, removing any, dont forget, not only, not just, no matter, why not",
    Tag.ON: "on, for, as, to, in, by, from, at, via, onto, about, :, =",
    Tag.WITH: "with, w/, featuring, feat, ft, features",
    Tag.AND: "and, &, +, n, plus, as well as, along with",
    Tag.OR: "or, nor, /, and/or",
    Tag.BUT: "but, though, although, however, yet, while, whereas",
    Tag.THE: "the, a, an, some, any, my, that, this, those, these, its, their, one, two, single, all the, "
             "all of the, any kind of, any sort of, any of the",
    Tag.FILLER: "please, pls, plz, thanks, i, id, im, me, you, it, them, there, we, should, must, would, could, can, "
                "will, shall, do, really, very, so, quite, pretty, absolutely, definitely, ever, even, also, both, "
                "either, at all, of, volume, level, in the mix, sound, sounds, sounding, turn, turned, push, "
                "pushed, pull, think, maybe, actually, whatsoever, completely, totally, altogether, kind of, "
                "sort of, section, player, players, part, parts, line, lines, track, version, music, song, "
                "instead, which, who, whatever you do, have to, has to, needs to, need to, ought to, anywhere, "
                "come, comes, dial, get, kind, sort, type, strip down, strip it down, strip it back, "
                "somehow, simply, literally",
}
# Phrases that hold one of the terms, and do not mean it.
_OTHERWISE = (
    "no strings attached, in tune, out of tune, bass drop, beat drop, the drop, stripped down, stripped back, "
    "lead to, leads to, leading to, theme song, theme tune, theme park, rhythm game, bells and whistles, "
    "black keys, beach house, no doubt, guitar hero, no worries, no problem, chill out, in harmony, "
    "silent night, sin city, zero gravity, more or less, once more, just like, "
    "just as, upright, up tempo, down tempo, up beat, low key, light hearted"
)
# Styles and words of the trade that the lexicon and the dictionary lack. They are not typos.
_JARGON = (
    "hifi, dubby, idm, bgm, ost, synthy, vibey, vibe, chillwave, darkwave, gabber, nightcore, amapiano, "
    "bachata, zydeco, fado, bhangra, qawwali, bossa, prog, alt, indie, screamo, doo wop, skiffle, highlife, "
    "manouche, muzak, ambience, ambiance, uptempo, midtempo, midi, bpm, remix, mashup, breakcore, "
    "electroswing, bass music, blue grass, gypsy jazz"
)
# Other names for the lexicon's genres.
_GENRE_SYNONYMS = {
    "rock": "heavy rock",
    "rock and roll": "rock n roll, rock & roll",
    "metal": "heavy medal, soft metal, grindcore, deathcore",
    "jazz": "light jazz, soft jazz",
    "pop": "kpop, jpop, electropop, hyperpop",
    "dream pop": "dreampop",
    "synth-pop": "synthpop",
    "house": "house music, house track, tech house, acid house, progressive house, bass house",
    "trance": "psytrance",
    "drum and bass": "dnb, drum n bass, drum & bass",
    "trap": "trap music",
    "lo-fi": "lofi",
    "soul": "soul music, soul song, soul ballad",
    "R&B": "r n b",
    "afrobeat": "afrobeats",
}
# fmt: on


def _styles() -> dict[str, Term]:
    """Each genre asks for nothing, but knows its usual band, and the idioms that go by its name."""
    described = [*captions.STYLES.values(), *captions.MOODS.values(), *captions.MOODS]
    found = terms(
        ", ".join([*described, *captions.PACES.values()]).replace(";", ","), Term(Tag.MOOD)
    )
    found |= terms(", ".join(name for mood in MOODS for name in mood.entry.names), Term(Tag.MOOD))
    found |= terms(", ".join(ASIDES), Term(Tag.WORD)) | terms(_JARGON, Term(Tag.MOOD))
    found |= terms("instrumental, melodic", Term(Tag.MOOD))
    found |= terms(
        "distorted, overdriven", Term(Tag.MOOD, bans=INSTRUMENT_TERMS["distortion"].bans)
    )
    found["electric"] = Term(Tag.MOOD, bans=INSTRUMENT_TERMS["electric instrument"].bans)
    for genre, entries in GENRES.items():
        for entry in entries:
            own = [idiom for idiom in GENRE_IDIOMS[genre] if idiom in entry.names]
            usual = {trait: frozenset(options) for trait, options in entry.traits.items()}
            for name in entry.names:
                idioms = [name] if name in IDIOMS else own or GENRE_IDIOMS[genre][:1]
                refused = GENRE_IDIOMS[genre] if name.lower() == genre.lower() else idioms
                found[name] = Term(
                    Tag.GENRE,
                    asks=usual | {"idiom": frozenset(idioms)},
                    bans={
                        f"{part}_idiom": frozenset(refused) for part in ("chord", "bass", "drum")
                    },
                )
    for name, spellings in _GENRE_SYNONYMS.items():
        found |= terms(spellings, found[name])
    return found


def _all() -> dict[str, Term]:
    found = _styles() | INSTRUMENT_TERMS
    for spellings, term in _NOUNS.items():
        found |= {f"{name}s": term for name in names(spellings) if not name.endswith("s")}
        found |= terms(spellings, term)
    for spellings, term in _OTHERS.items():
        found |= terms(spellings, term)
    for tag, spellings in _GRAMMAR.items():
        found |= terms(spellings, Term(tag))
    found["electronic"] = found["electronic"]._replace(bans=found["electronics"].bans)
    found["waltz"] = found["waltz"]._replace(note=KEEPS_METRE)
    for phrase in names("no vocals, same melody, trap beat, lo fi beat, house beat, rap beat"):
        del found[phrase]  # it is read word by word
    return found | terms(_OTHERWISE, Term(Tag.WORD))


TERMS = _all()
