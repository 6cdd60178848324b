"""What styles are called and how they are played. All of it is model-labelled.

This is training data: the flow learns from captions built out of it, and meets other words
through the text encoder. An entry's names are separated by commas. In its traits, `a|b` offers
choices, each less likely than the one before.
"""

from typing import NamedTuple


class Entry(NamedTuple):
    names: list[str]
    traits: dict[str, list[str]]


def _entry(names: str, band: str = "", **traits: str) -> Entry:
    """`band` is lead, chords and bass, separated by slashes."""
    parts = dict(zip(("lead", "chords", "bass"), band.split("/"), strict=True)) if band else {}
    choices = {trait: options.split("|") for trait, options in (parts | traits).items()}
    return Entry(names.split(", "), choices)


# The first entry of each genre is the genre at large; the others are styles within it.
# fmt: off
GENRES = {
    "blues": [
        _entry("blues, bluesy, chicago blues, twelve-bar blues, electric blues, blues shuffle, juke joint",
               "harmonica|overdriven guitar/electric guitar|piano/electric bass",
               bass_manner="beats", groove="train|swing", tone="warm"),
        _entry("delta blues, acoustic blues, porch blues, slide guitar blues",
               "harmonica/acoustic guitar/acoustic guitar", chord_manner="beats", register="low"),
        _entry("boogie-woogie, ragtime, stride, honky-tonk saloon", "piano/piano/piano",
               lead_manner="detached", chord_manner="offbeats", bass_manner="beats", tone="bright"),
    ],
    "classical": [
        _entry("classical, orchestral, symphonic, symphony, romantic era, concerto, Mozart, Beethoven, "
               "Tchaikovsky, ballet, waltz, philharmonic",
               "violin|flute|oboe/strings/cello", double="strings", space="hall"),
        _entry("baroque, Bach, fugue, renaissance, minuet, Handel, early music",
               "harpsichord|violin|oboe/harpsichord/harpsichord|cello", space="hall"),
        _entry("chamber music, string quartet, Vivaldi, adagio, serenade",
               "violin/strings|cello/cello", double="none|strings", space="hall|room"),
        _entry("nocturne, Chopin, Debussy, sonata, etude, recital, Satie, impressionist, neoclassical",
               "piano/piano/piano", lead_manner="legato", chord_manner="held", space="hall"),
        _entry("hymn, sacred, liturgical, chorale, toccata, church music, mass",
               "pipe organ/pipe organ/pipe organ", double="none|choir", space="cathedral"),
        _entry("choral, gregorian chant, a cappella, opera, requiem", "choir/choir/choir",
               lead_manner="legato", space="cathedral"),
        _entry("march, marching band, military band, fanfare, oompah, circus",
               "trumpet/brass/tuba", chord_manner="offbeats", bass_manner="beats", groove="train"),
    ],
    "electronic": [
        _entry("electronic, EDM, electronica, dance, club, rave, electro, dancefloor, DJ set",
               "synth pluck|supersaw/synth pluck/acid bass", chord_manner="eighths",
               bass_manner="eighths", groove="dance", kit="machine", tone="bright"),
        _entry("techno, acid, house, deep house, minimal techno, industrial, warehouse party",
               "synth pluck/synth pluck|synth brass/acid bass", lead_manner="detached",
               chord_manner="eighths|offbeats", bass_manner="eighths|offbeats", groove="dance",
               kit="machine"),
        _entry("trance, eurodance, big room, hardstyle, future bass, festival drop",
               "supersaw/synth pluck|supersaw/acid bass", chord_manner="eighths",
               bass_manner="offbeats|eighths", groove="dance", kit="machine", tone="bright"),
        _entry("synthwave, retrowave, 80s, synth-pop, new wave, cyberpunk, outrun, vaporwave",
               "synth brass|saw synth/synth pluck|poly synth/synth bass", chord_manner="eighths|held",
               bass_manner="eighths", groove="rock|dance", kit="electronic", space="hall"),
        _entry("chiptune, 8-bit, retro video game, arcade, NES, game boy",
               "square synth/square synth/square synth", chord_manner="broken|eighths",
               bass_manner="eighths", groove="rock", kit="machine", space="dry"),
        _entry("dubstep, drum and bass, breakbeat, jungle, glitch, UK garage",
               "supersaw|saw synth/synth pluck/acid bass", bass_manner="held|eighths",
               balance="backing", groove="boom bap", kit="electronic|machine"),
    ],
    "folk": [
        _entry("folk, acoustic, singer-songwriter, unplugged, campfire, indie folk, americana, "
               "fingerstyle, coffeehouse",
               "acoustic guitar/acoustic guitar|nylon guitar/acoustic guitar",
               lead_manner="legato", chord_manner="broken|held", bass_manner="as played|light",
               tone="warm"),
        _entry("celtic, irish, scottish, jig, sea shanty, medieval, tavern",
               "violin|flute/harp|acoustic guitar/acoustic guitar", double="none|flute",
               chord_manner="broken", groove="none|hand drums"),
        _entry("polka, french musette, parisian cafe, klezmer, balkan",
               "accordion|clarinet/accordion/tuba|upright bass", chord_manner="offbeats",
               bass_manner="beats"),
    ],
    "jazz": [
        _entry("jazz, jazzy, bebop, swing, hard bop, cool jazz, jazz club, jazz combo, jazz quartet, "
               "film noir, Coltrane",
               "saxophone/piano|jazz guitar/upright bass", bass_manner="beats", register="low",
               balance="lead", groove="swing", kit="jazz", tone="warm"),
        _entry("big band, dixieland, New Orleans jazz, 1920s, swing orchestra",
               "trumpet|clarinet/brass|saxophone/upright bass", double="saxophone",
               bass_manner="beats", groove="swing", kit="jazz", tone="warm"),
        _entry("lounge, cocktail bar, piano trio, jazz ballad, elevator music",
               "piano|vibraphone/piano/upright bass", bass_manner="beats", groove="swing",
               kit="brush", tone="warm"),
        _entry("smooth jazz, jazz fusion, acid jazz", "saxophone/electric piano/electric bass",
               lead_manner="legato", balance="lead", groove="soft|rock", tone="warm"),
    ],
    "metal": [
        _entry("metal, heavy metal, thrash, death metal, metalcore, black metal, djent, nu metal, "
               "headbanging, hardcore, Metallica",
               "distorted guitar|overdriven guitar/distorted guitar/picked bass",
               chord_manner="power", bass_manner="eighths", register="low", groove="metal"),
        _entry("doom metal, sludge, stoner rock", "distorted guitar/distorted guitar/picked bass",
               chord_manner="power", bass_manner="held", register="low", groove="rock",
               kit="power", tone="warm", space="hall"),
    ],
    "pop": [
        _entry("pop, radio hit, top 40, k-pop, j-pop, dance pop, bubblegum pop, teen pop, jingle",
               "poly synth|piano/piano|electric piano/synth bass|electric bass",
               chord_manner="beats|eighths", bass_manner="eighths|beats", register="middle",
               groove="rock|dance", kit="standard|electronic", tone="bright"),
        _entry("pop ballad, power ballad, love song, easy listening, soft pop",
               "piano/piano|strings/electric bass", chord_manner="held", bass_manner="held",
               groove="soft", space="hall"),
        _entry("indie pop, dream pop, jangle pop, bedroom pop", "electric guitar/electric guitar/picked bass",
               chord_manner="broken", bass_manner="eighths", groove="rock", space="hall"),
        _entry("lullaby, nursery rhyme, cradle song, bedtime, baby music, toy, christmas",
               "music box|celesta/music box|celesta/celesta", double="none|glockenspiel",
               register="high"),
    ],
    "rock": [
        _entry("rock, rock band, classic rock, hard rock, alternative rock, grunge, stadium rock, "
               "garage rock, AC/DC",
               "overdriven guitar/overdriven guitar|distorted guitar/picked bass",
               chord_manner="power|eighths", bass_manner="eighths", register="low|middle",
               groove="rock", kit="standard|power"),
        _entry("punk, pop punk, emo", "overdriven guitar/distorted guitar/picked bass",
               chord_manner="power", bass_manner="eighths", groove="metal|rock", tone="bright"),
        _entry("indie rock, surf rock, rock and roll, rockabilly, 60s rock, soft rock, britpop",
               "electric guitar/electric guitar/picked bass", chord_manner="eighths",
               bass_manner="beats|eighths", groove="rock"),
        _entry("psychedelic rock, progressive rock, post-rock, shoegaze",
               "overdriven guitar/electric organ|electric guitar/electric bass",
               lead_manner="legato", chord_manner="held", groove="rock", space="cathedral|hall"),
    ],
    "ambient": [
        _entry("ambient, drone, soundscape, atmospheric, space music, pads, Brian Eno",
               "synth pad|electric piano/synth pad/synth pad", lead_manner="legato",
               chord_manner="held", bass_manner="held", tone="warm", space="cathedral"),
        _entry("new age, meditation, spa, yoga, sleep music, zen",
               "flute|pan flute|harp/synth pad|harp/synth pad", lead_manner="legato",
               chord_manner="held", bass_manner="light", tone="warm", space="cathedral"),
    ],
    "cinematic": [
        _entry("cinematic, film score, movie soundtrack, trailer, Hans Zimmer, battle theme, "
               "blockbuster, boss fight",
               "french horn|strings/strings/cello|tuba", double="strings|choir",
               chord_manner="eighths|held", bass_manner="held", groove="toms", kit="power",
               space="hall|cathedral"),
        _entry("fantasy score, fairy tale, anime soundtrack, storybook, Studio Ghibli",
               "flute|oboe|celesta/harp|strings/cello", chord_manner="broken", space="hall"),
        _entry("horror score, thriller, suspense, haunted house", "strings|choir/strings/cello",
               chord_manner="held", bass_manner="held", register="low", tone="dark", space="cathedral"),
        _entry("cartoon, comedy score, sneaky caper", "clarinet|marimba/pizzicato strings/pizzicato strings",
               lead_manner="detached", chord_manner="offbeats", bass_manner="beats"),
    ],
    "country": [
        _entry("country, country and western, Nashville, cowboy, wild west, outlaw country, twang",
               "electric guitar|violin/acoustic guitar/upright bass|electric bass",
               chord_manner="offbeats|broken", bass_manner="beats", groove="train", kit="brush"),
        _entry("bluegrass, hoedown, appalachian, old-time, barn dance",
               "banjo|violin/banjo/upright bass", chord_manner="broken", bass_manner="beats"),
    ],
    "hip hop": [
        _entry("hip hop, hip-hop, rap, boom bap, rap beat, old school rap, gangsta rap",
               "piano|electric piano/electric piano|strings/synth bass", lead_manner="detached",
               bass_manner="held|beats", balance="backing", groove="boom bap", kit="machine|standard"),
        _entry("trap, drill, phonk, grime", "synth pluck|celesta/synth pad/synth bass",
               bass_manner="held", balance="backing", groove="boom bap", kit="machine"),
        _entry("lo-fi, lofi hip hop, chillhop, study beats, trip hop, downtempo, chillout",
               "electric piano|jazz guitar/electric piano/upright bass|electric bass",
               chord_manner="held", bass_manner="held", groove="boom bap", kit="jazz", tone="dark"),
    ],
    "Latin": [
        _entry("latin, salsa, mambo, cuban, cha-cha, cumbia, merengue, samba, rumba, carnival",
               "trumpet/piano/upright bass|electric bass", chord_manner="offbeats|eighths",
               bass_manner="offbeats|beats", groove="latin", tone="bright"),
        _entry("bossa nova, brazilian, bolero", "flute|nylon guitar|saxophone/nylon guitar/upright bass",
               chord_manner="beats", bass_manner="beats", groove="soft", tone="warm"),
        _entry("flamenco, spanish, gypsy", "nylon guitar/nylon guitar/nylon guitar",
               chord_manner="eighths", bass_manner="light", groove="none|hand drums"),
        _entry("tango, argentine", "accordion|violin/accordion|piano/upright bass",
               chord_manner="beats", bass_manner="beats"),
        _entry("mariachi, mexican, ranchera", "trumpet/nylon guitar/upright bass", double="violin",
               chord_manner="offbeats", bass_manner="beats"),
        _entry("reggaeton, dembow, latin pop", "synth pluck/nylon guitar|synth pluck/synth bass",
               chord_manner="offbeats", bass_manner="beats", groove="dance", kit="machine"),
    ],
    "R&B": [
        _entry("R&B, rnb, rhythm and blues, neo soul, slow jam, quiet storm",
               "electric piano|jazz guitar/electric piano/electric bass", lead_manner="legato",
               chord_manner="held", groove="boom bap|soft", kit="machine|standard", tone="warm"),
        _entry("soul, motown, gospel", "saxophone|electric organ/electric organ|piano/electric bass",
               chord_manner="beats", bass_manner="beats", groove="rock", tone="warm"),
        _entry("funk, funky, disco, 70s, boogie", "brass|saxophone/electric guitar/electric bass",
               lead_manner="detached", chord_manner="offbeats", bass_manner="eighths",
               groove="dance|rock", tone="bright"),
    ],
    "reggae": [
        _entry("reggae, roots reggae, jamaican, rocksteady, Bob Marley, dancehall, rasta",
               "electric organ|harmonica/electric guitar|electric organ/electric bass",
               chord_manner="offbeats", bass_manner="beats|held", register="middle",
               balance="backing", groove="one drop"),
        _entry("dub", "harmonica/electric organ/electric bass", chord_manner="offbeats",
               bass_manner="held", balance="backing", groove="one drop", tone="dark", space="cathedral"),
        _entry("ska, two-tone", "trumpet/electric guitar/electric bass", double="saxophone",
               chord_manner="offbeats", bass_manner="beats", groove="rock"),
    ],
    "world": [
        _entry("world, ethnic, world fusion, traditional, tribal",
               "pan flute|sitar|kalimba/kalimba|koto|marimba/upright bass", chord_manner="broken",
               groove="hand drums"),
        _entry("indian, raga, bollywood, hindustani, middle eastern, arabic, persian, turkish",
               "sitar/sitar/upright bass", bass_manner="held", groove="hand drums"),
        _entry("japanese, chinese, east asian, korean traditional", "koto|pan flute/koto/koto",
               chord_manner="broken", space="hall"),
        _entry("african, afrobeat, west african, safari", "kalimba|marimba/marimba/electric bass",
               chord_manner="broken", bass_manner="offbeats", groove="hand drums"),
        _entry("caribbean, calypso, tropical, soca, hawaiian", "steel drums/steel drums|marimba/electric bass",
               chord_manner="offbeats", bass_manner="beats", groove="latin"),
        _entry("andean, peruvian, native american", "pan flute/nylon guitar/nylon guitar",
               chord_manner="eighths", groove="hand drums|none", space="hall"),
        _entry("gamelan, balinese, temple", "vibraphone/kalimba/marimba", chord_manner="broken"),
    ],
}

# Each instrument's names, the band around it when no genre says otherwise, and its habits.
# One that is its own chords can accompany; one that is only its own bass is a bass instrument.
INSTRUMENT_WORDS = [
    _entry("piano, grand piano, upright piano, pianist, concert grand, keys, pianoforte, felt piano",
           "piano/piano/piano", lead_manner="legato", chord_manner="held", space="hall|room"),
    _entry("electric piano, rhodes, wurlitzer, e-piano", "electric piano/electric piano/electric piano",
           chord_manner="held"),
    _entry("harpsichord, clavichord, cembalo, clavinet", "harpsichord/harpsichord/harpsichord"),
    _entry("celesta, celeste, toy piano", "celesta/celesta/celesta", space="hall"),
    _entry("glockenspiel, bells, chimes, handbells, carillon, sleigh bells, wind chimes",
           "glockenspiel/celesta|glockenspiel/celesta", register="high"),
    _entry("music box, musical box, wind-up music box, clockwork toy, musicbox",
           "music box/music box/music box", register="high|as played"),
    _entry("vibraphone, vibes, mallets", "vibraphone/vibraphone/vibraphone"),
    _entry("marimba, xylophone, balafon", "marimba/marimba/marimba", chord_manner="broken"),
    _entry("hammond organ, electric organ, drawbar organ, B3, rock organ, jazz organ",
           "electric organ/electric organ/electric organ"),
    _entry("pipe organ, church organ, organ, cathedral organ, organist, grand organ",
           "pipe organ/pipe organ/pipe organ", space="cathedral|hall"),
    _entry("accordion, bandoneon, concertina, harmonium, squeezebox", "accordion/accordion/accordion"),
    _entry("harmonica, blues harp, mouth organ, melodica", "harmonica/acoustic guitar/upright bass", balance="lead"),
    _entry("nylon guitar, classical guitar, spanish guitar, nylon-string guitar, lute, ukulele, oud",
           "nylon guitar/nylon guitar/nylon guitar", lead_manner="legato", chord_manner="broken|held"),
    _entry("acoustic guitar, guitar, steel-string guitar, strummed guitar, fingerpicked guitar, "
           "twelve-string guitar, acoustic guitars, mandolin",
           "acoustic guitar/acoustic guitar/acoustic guitar", lead_manner="legato",
           chord_manner="broken|held", tone="warm"),
    _entry("jazz guitar, archtop guitar, hollow-body guitar", "jazz guitar/jazz guitar/upright bass"),
    _entry("electric guitar, clean electric guitar, stratocaster, telecaster, pedal steel, clean guitar",
           "electric guitar/electric guitar/electric bass"),
    _entry("overdriven guitar, crunchy guitar, lead guitar, rock guitar, guitar riffs",
           "overdriven guitar/overdriven guitar/picked bass", chord_manner="power", register="low"),
    _entry("distorted guitar, distortion guitar, fuzz guitar, distorted electric guitar, power chords, "
           "heavy guitars, shredding guitars, distorted guitars, chugging riffs",
           "distorted guitar/distorted guitar/picked bass", chord_manner="power", register="low"),
    _entry("upright bass, double bass, walking bass, contrabass, acoustic bass, string bass",
           "upright bass/piano/upright bass", bass_manner="beats"),
    _entry("bass guitar, electric bass, slap bass, fretless bass", "electric bass/electric piano/electric bass",
           bass_manner="beats|eighths"),
    _entry("picked bass, rock bass", "picked bass/electric guitar/picked bass", bass_manner="eighths"),
    _entry("synth bass, sub bass, 808 bass, moog bass", "synth bass/synth pad/synth bass", bass_manner="held|eighths"),
    _entry("acid bass, 303, wobble bass, squelchy bassline", "acid bass/synth pluck/acid bass", bass_manner="eighths"),
    _entry("violin, violins, fiddle, viola, violas, violinist, erhu", "violin/strings/cello",
           balance="lead", space="hall"),
    _entry("cello, cellos, violoncello, cellist", "cello/cello/cello", register="low", space="hall"),
    _entry("pizzicato strings, pizzicato, plucked strings", "pizzicato strings/pizzicato strings/pizzicato strings",
           space="hall"),
    _entry("harp, lyre, concert harp, zither", "harp/harp/harp", chord_manner="broken", space="hall"),
    _entry("strings, string ensemble, string section, orchestra, string orchestra, bowed strings, "
           "orchestral strings, lush strings, chamber orchestra",
           "violin/strings/cello", double="strings", space="hall"),
    _entry("choir, voices, vocal ensemble, humming, chorus of singers, monks", "choir/choir/choir",
           lead_manner="legato", space="cathedral|hall"),
    _entry("trumpet, trumpets, cornet, flugelhorn, bugle, muted trumpet", "trumpet/brass|piano/tuba", balance="lead"),
    _entry("tuba, sousaphone, euphonium, bassoon", "tuba/french horn/tuba", bass_manner="beats"),
    _entry("french horn, french horns, trombone, trombones", "french horn/french horn/tuba", space="hall"),
    _entry("brass, brass section, brass band, horn section, horns, brass ensemble", "brass/brass/tuba"),
    _entry("saxophone, sax, tenor sax, alto saxophone, saxophones, saxophonist",
           "saxophone/saxophone|piano/upright bass",
           balance="lead", register="low"),
    _entry("oboe, english horn, bagpipes, duduk", "oboe/clarinet/clarinet", balance="lead"),
    _entry("clarinet, clarinets, woodwinds, wind quintet, reeds", "clarinet/clarinet/clarinet"),
    _entry("flute, flutes, piccolo, recorder, tin whistle, whistling",
           "flute/flute|harp/harp", balance="lead", space="hall"),
    _entry("pan flute, panpipes, bamboo flute, shakuhachi, ocarina",
           "pan flute/harp/harp", balance="lead", space="hall"),
    _entry("square wave, square synth, chip sounds, bleeps", "square synth/square synth/square synth"),
    _entry("saw synth, sawtooth lead, synth lead, moog", "saw synth/poly synth/synth bass"),
    _entry("synth pad, warm pads, synth pads, synth strings", "synth pad/synth pad/synth pad",
           chord_manner="held", space="cathedral"),
    _entry("poly synth, juno, polysynth, vintage synth", "poly synth/poly synth/synth bass"),
    _entry("synth brass, synth stabs, oberheim", "synth brass/synth brass/synth bass"),
    _entry("synthesizer, synth, synths, synthesisers, analog synthesizers, arpeggiator, synth plucks, "
           "modular synth, sequencer",
           "synth pluck/synth pluck/acid bass", chord_manner="eighths", bass_manner="eighths"),
    _entry("supersaw, detuned saws, trance lead", "supersaw/supersaw/acid bass"),
    _entry("sitar, sarod, tanpura", "sitar/sitar/sitar"),
    _entry("banjo, five-string banjo", "banjo/banjo/upright bass", chord_manner="broken"),
    _entry("koto, guzheng, shamisen, pipa", "koto/koto/koto"),
    _entry("kalimba, thumb piano, mbira", "kalimba/kalimba/kalimba"),
    _entry("steel drums, steelpan, handpan, steel band", "steel drums/steel drums/steel drums"),
]
BASS_INSTRUMENTS = ("upright bass", "electric bass", "picked bass", "synth bass", "acid bass", "tuba", "cello")

# A groove named here is played only if the genre has none of its own.
DRUM_WORDS = [
    _entry("drums, drum kit, a drummer, a beat, a backbeat, live drums, kick and snare, bass and drums", groove="rock"),
    _entry("drum machine, 808 drums, programmed beats, 909, electronic drums, drum machines",
           groove="dance|boom bap", kit="machine"),
    _entry("four on the floor, a thumping kick, a dance beat", groove="dance"),
    _entry("ride cymbal, cymbals, swung hi-hats", groove="swing", kit="jazz"),
    _entry("brushes, brushed drums, brushed snare", groove="swing|train", kit="brush"),
    _entry("double kick, blast beats, pounding drums, crashing cymbals", groove="metal"),
    _entry("congas, bongos, timbales, maracas", groove="latin"),
    _entry("hand drums, percussion, tabla, djembe, cajon, bodhran", groove="hand drums"),
    _entry("taiko, timpani, war drums, toms, big drums", groove="toms", kit="power"),
    _entry("shaker, light percussion, tambourine, soft drums", groove="soft"),
]

# Words that set traits outright.
DIRECTIONS = [
    _entry("no drums, without drums, drumless, no percussion, beatless, without a beat", groove="none"),
    _entry("staccato, choppy, short notes, punchy", lead_manner="detached"),
    _entry("legato, sustained, flowing, long notes", lead_manner="legato", chord_manner="held"),
    _entry("arpeggios, arpeggiated, broken chords, rippling", chord_manner="broken"),
    _entry("syncopated, offbeat chords, skanking", chord_manner="offbeats"),
    _entry("lots of reverb, echoing, in a cathedral, cavernous, in a church, spacious", space="cathedral"),
    _entry("in a concert hall, live on stage, in an arena", space="hall"),
    _entry("dry, no reverb, close-miked, tight", space="dry"),
    _entry("muffled, underwater, old tape, through a wall, vinyl", tone="dark"),
    _entry("crisp, shiny, clear, polished", tone="bright"),
    _entry("high-pitched, tiny, high register, tinkling", register="high"),
    _entry("low-pitched, deep, low register, rumbling", register="low"),
    _entry("bass-heavy, heavy bass, bass boosted", balance="backing", bass_manner="held|eighths"),
]


class MoodEntry(NamedTuple):
    """`entry` colours any style; `genres` names the styles that the mood suggests by itself."""

    entry: Entry
    genres: list[str]


def _mood(names: str, genres: str, **traits: str) -> MoodEntry:
    return MoodEntry(_entry(names, **traits), genres.split(", "))


MOODS = [
    _mood("dark, gloomy, bleak, brooding, sombre, grim, shadowy, murky, black, midnight",
          "horror score, ambient, nocturne", tone="dark", register="low"),
    _mood("ominous, menacing, tense, sinister, stormy, threatening, thunderous, evil, dramatic, turbulent",
          "cinematic, horror score", tone="dark", register="low", space="hall|cathedral"),
    _mood("sad, melancholic, mournful, lonely, sorrowful, tragic, heartbroken, rainy, grey, wistful",
          "nocturne, chamber music", tone="dark|warm", lead_manner="legato", space="hall"),
    _mood("eerie, mysterious, spooky, haunting, foggy, ghostly, creepy, cold",
          "horror score, ambient", tone="warm|dark", space="cathedral"),
    _mood("calm, peaceful, serene, gentle, soft, relaxing, quiet, tranquil, soothing, slow, still",
          "new age, nocturne, folk", tone="warm", lead_manner="legato", space="hall"),
    _mood("dreamy, ethereal, floating, celestial, heavenly, misty, airy, starry",
          "ambient, new age, fantasy score", chord_manner="held", space="cathedral"),
    _mood("warm, mellow, cosy, romantic, tender, nostalgic, intimate, smooth, laid-back, smoky, chill",
          "folk, lounge, bossa nova", tone="warm"),
    _mood("bright, sunny, happy, cheerful, joyful, uplifting, radiant, summery, optimistic, feel-good",
          "pop, caribbean, indie pop", tone="brilliant|bright"),
    _mood("sparkling, magical, delicate, shimmering, glittering, icy, innocent, sweet, light",
          "lullaby, fantasy score", tone="brilliant|bright", register="high"),
    _mood("playful, quirky, whimsical, bouncy, silly, cute, funny, lively",
          "cartoon, caribbean", tone="bright", lead_manner="detached"),
    _mood("energetic, upbeat, driving, fast, exciting, festive, euphoric, groovy, vibrant, party",
          "electronic, pop, funk", tone="bright", bass_manner="eighths"),
    _mood("aggressive, angry, intense, fierce, brutal, violent, wild, loud, fiery, gritty",
          "metal, rock", register="low", bass_manner="eighths"),
    _mood("epic, heroic, majestic, triumphant, grand, powerful, adventurous, soaring",
          "cinematic, classical", space="hall|cathedral"),
    _mood("futuristic, robotic, neon, sci-fi, digital, mechanical", "synthwave, techno"),
]
# fmt: on

# Words that say nothing about the style, which the flow must learn to pass over.
SUBJECTS = (
    "a mountain", "the sea", "a city street", "a forest", "a valley", "a lake", "a garden", "a cat",
    "an old house", "a road trip", "a friend", "flowers", "a field", "the sky", "a castle", "a dog",
    "a harbour", "a bridge", "a meal", "a portrait", "a car", "sand dunes", "a bird", "my video",
)  # fmt: skip
ASIDES = (
    "instrumental", "high quality", "120 bpm", "90 bpm", "in C major", "in A minor", "4/4", "melodic",
    "studio recording", "catchy", "beautiful", "expressive", "professional mix", "stereo", "modern",
    "same melody", "well played", "masterpiece", "simple", "classic", "no vocals", "authentic",
)  # fmt: skip
