"""The English words that a caption may use for each descriptor. They are model-labelled.

In each entry, the phrases before a semicolon state the value and those after it only hint at it.
A value's own name states it too, unless it is in `OTHERWISE`. Plurals need no entry.
"""

# fmt: off
# A recording's reading is taken to agree with any instrument of the same family.
FAMILIES = {
    "keyboards": {
        "piano": "pianist, pianoforte", "electric piano": "rhodes, wurlitzer, e piano",
        "keyboard": "", "harpsichord": "", "organ": "hammond", "pipe organ": "church organ",
    },
    "guitars": {
        "guitar": "guitarist", "electric guitar": "e guitar", "ukulele": "", "mandolin": "",
        "acoustic guitar": "classical guitar, spanish guitar, nylon guitar, folk guitar",
        "distorted guitar": "distorted electric guitar, overdriven guitar, fuzz guitar",
        "steel guitar": "pedal steel, lap steel, slide guitar", "banjo": "", "harp": "",
        "lute": "", "sitar": "", "oud": "", "koto": "",
        "bass guitar": "electric bass, slap bass, e bass", "bass": "bassline",
    },
    "bowed": {
        "strings": "string section, string quartet, string orchestra, string ensemble",
        "orchestra": "", "violin": "fiddle, violinist", "viola": "", "cello": "cellist", "erhu": "",
        "double bass": "upright bass, contrabass, acoustic bass",
    },
    "horns": {
        "trumpet": "cornet, flugelhorn", "brass": "horn section", "horn": "", "trombone": "",
        "tuba": "", "saxophone": "sax, saxes, saxophonist",
    },
    "woodwinds": {
        "flute": "piccolo, shakuhachi, tin whistle, panpipe", "clarinet": "bass clarinet",
        "oboe": "english horn", "bassoon": "", "woodwinds": "woodwind", "bagpipes": "bagpipe",
        "accordion": "bandoneon, concertina", "harmonica": "blues harp, mouth organ",
    },
    "synthesizers": {"synthesizer": "synth, synthesiser, synth bass, moog", "theremin": ""},
    "mallets": {
        "music box": "musical box", "glockenspiel": "", "celesta": "celeste", "kalimba": "",
        "bells": "bell, chime", "vibraphone": "", "marimba": "", "xylophone": "",
        "steel drums": "steel drum, steel pan, steelpan",
    },
    "voices": {
        "choir": "choral",
        "vocals": "vocal, vocalist, singer, singing, sing, sung, voice, lyrics, rapper, rapping, "
                  "a cappella, a capella, acapella",
    },
    "drums": {
        "drums": "drum, drummer, drumming, drumbeat, bass drum, electronic drum, snare, hi hat, "
                 "cymbal",
        "percussion": "conga, bongo, tabla, djembe, shaker, tambourine, timpani, taiko",
    },
}
STYLES = {
    "blues": "; bluesy",
    "classical": "baroque, opera, chamber music, sonata, concerto, symphony, fugue; operatic",
    "electronic": "electronica, electro, edm, techno, trance, dubstep, drum and bass, dnb, "
                  "drum n bass, synthwave, chiptune, house music, house track, house beat, "
                  "deep house, tech house, acid house, progressive house; 8 bit",
    "folk": "celtic, singer songwriter, sea shanty; folksy",
    "jazz": "bebop, big band, ragtime, dixieland; jazzy, swing",
    "metal": "metalcore, thrash, djent",
    "pop": "synthpop, disco; poppy",
    "rock": "punk, grunge, rockabilly, rock and roll, shoegaze",
    "ambient": "new age; soundscape",
    "cinematic": "film score, film music, movie score, trailer music; soundtrack",
    "country": "bluegrass, honky tonk, americana",
    "hip hop": "rap, boom bap, trap beat, trap music; trap, lo fi beat",
    "Latin": "salsa, samba, bossa nova, tango, rumba, cumbia, mambo, reggaeton, mariachi",
    "R&B": "rnb, r and b, r n b, rhythm and blues, funk, motown, gospel, neo soul, soul music, "
           "soul song, soul ballad; funky",
    "reggae": "ska, dub, dancehall, rocksteady",
    "world": "world music, afrobeat, flamenco, gamelan, klezmer, raga, carnatic, hindustani, "
             "indian classical",
}
MOODS = {
    "calm": "peaceful, serene, tranquil, relaxing, relaxed, soothing, gentle, mellow, dreamy, "
            "tender, meditative, chill, laid back, romantic, restful; soft, quiet, warm, lullaby",
    "cheerful": "happy, joyful, joyous, uplifting, upbeat, playful, festive, merry, hopeful, "
                "triumphant, euphoric, optimistic, sunny, carefree, jolly, fun, whimsical; "
                "bright, lively, energetic, groovy, bouncy, exciting",
    "melancholic": "melancholy, sad, sorrowful, mournful, wistful, nostalgic, lonely, sombre, "
                   "somber, gloomy, bittersweet, tragic, heartbroken, grieving, longing, "
                   "yearning, depressing, bleak; sentimental, haunting, pensive",
    "tense": "angry, aggressive, fierce, furious, violent, menacing, ominous, sinister, scary, "
             "eerie, creepy, suspenseful, anxious, frantic, brutal, threatening, unsettling, "
             "stormy; dark, intense, dramatic, mysterious, epic",
}
PACES = {
    "slow": "slowly, largo, lento, adagio, downtempo, down tempo, unhurried; ballad",
    "moderate": "moderato, andante, allegretto, midtempo, mid tempo, medium tempo, medium paced, "
                "medium pace, tempo is medium",
    "fast": "quick, rapid, brisk, allegro, vivace, presto, uptempo, up tempo",
}
METRES = {
    "3/4": "waltz, waltzes, minuet, mazurka, polonaise, three four time, three quarter time, "
           "triple time, triple metre, triple meter",
    "4/4": "common time, four four time, four on the floor",
    "2/4": "two four time, polka",
    "2/2": "cut time, alla breve",
    "6/8": "six eight time, jig, tarantella",
    "9/8": "slip jig",
}
# Phrases that hold one of the words above, and do not mean it.
OTHERWISE = (
    "world", "ambient noise", "ambient sound", "country road", "pop up", "rock solid", "in latin",
    "metal string", "nylon string", "steel string", "heart string", "car horn", "moderate volume",
    "slow attack", "fast attack",
)
# fmt: on
