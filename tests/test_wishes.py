"""Reading wishes: the words of a style, and the options band and mix."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_tunes import full_sheet
from support import quick

from mst_core import MSTError, PictureReading, Style
from mst_core.backbones.starter.lexicon import GENRES, MOODS
from mst_core.backbones.starter.palette import IDIOM_TRAITS, INSTRUMENTS, KITS, TRAITS
from mst_core.backbones.starter.wishes import Wishes, instruments, read_wishes
from mst_core.backbones.starter.wishes.vocabulary import TERMS
from mst_core.features.scenes import SCENES
from mst_core.leadsheet import PARTS

OPTIONS = TRAITS | IDIOM_TRAITS
SEATS = ("lead", "chords", "bass", "double")
# In the table, these stand for all of their instruments.
FAMILIES = ("ELECTRIC", "KEYBOARDS", "ELECTRONIC", "SYNTHS", "PLUCKED", "GUITARS", "BASSES")
FAMILIES += (
    "ELECTRIC_GUITARS",
    "WOODWINDS",
    "BRASS",
    "BOWED",
    "PIANOS",
    "ORGANS",
    "DRIVEN_GUITARS",
)
PICTURE = PictureReading(0.2, 0.9, "dark, stormy film score")


def table():
    lines = Path(__file__).with_name("wishes.txt").read_text(encoding="utf-8").splitlines()
    return [line.split(" => ") for line in lines if line and not line.startswith("#")]


def named(options):
    left, names = set(options), []
    for family in FAMILIES:
        if left.issuperset(members := getattr(instruments, family)):
            names.append(family)
            left -= set(members)
    return "|".join(names + sorted(left))


def summary(wishes):
    """In the table's notation."""
    allowed = {
        t: own for t, own in wishes.allowed.items() if t not in ("chord_manner", "bass_manner")
    }
    banned = set(INSTRUMENTS).difference(allowed.get("double", INSTRUMENTS))
    banned = banned if len(banned) < len(INSTRUMENTS) / 2 else set()
    facts = [f"no {named(banned)}"] * bool(banned)
    for trait, options in OPTIONS.items():
        own, refused = allowed.get(trait, options), set(options) - set(allowed.get(trait, options))
        is_implied = trait == "groove" and "drums" in wishes.silent
        if refused and not (is_implied or (trait in SEATS and refused == banned)):
            is_shorter = len(refused) < len(own)
            facts.append(f"{trait} not {named(refused)}" if is_shorter else f"{trait}={named(own)}")
    facts += [f"silent {' '.join(p for p in PARTS if p in wishes.silent)}"] * bool(wishes.silent)
    facts += [f"{part} {wishes.mix_db[part]:+g}" for part in PARTS if part in wishes.mix_db]
    return "; ".join(facts + ["a note"] * bool(wishes.notes)) or "nothing"


def read(text="", **options):
    return read_wishes(Style(text, **options))


def test_each_wish_of_the_table_is_read_as_it_was_meant():
    wrong = {text: got for text, meant in table() if (got := summary(read(text))) != meant}
    assert len(table()) > 400
    assert not wrong


@pytest.mark.parametrize("name", INSTRUMENTS)
def test_every_instrument_can_be_named_refused_and_given_any_part(name):
    assert {name} in [read(f"lullaby with {name}").allowed.get(seat) for seat in SEATS]
    assert not any(name in read(f"jazz, no {name}").allowed[seat] for seat in SEATS)
    for part, seat in zip(PARTS[:3], SEATS, strict=False):
        assert read(band=f"{part}={name}").allowed[seat] == {name}
        assert read(f"the {part} is played on {name}").allowed[seat] == {name}


def test_genres_and_moods_are_left_to_the_director():
    names = [*GENRES, *(name for mood in MOODS for name in mood.entry.names)]
    for name in names + [f"calm, bright {genre} music" for genre in GENRES]:
        assert replace(read(name), keeps_drums=False) == Wishes(name)


@pytest.mark.parametrize(
    ("keeps", "texts"),
    [
        (True, "heavy rock music with distorted guitar; calm rock with acoustic guitar; folk rock"),
        (
            True,
            "blues guitar; funk or soul; house music; kpop; rock with an atmospheric pad; jazz, no sax",
        ),
        (False, "rock, no drums; beatless techno; solo jazz piano; pop, only piano and bass"),
        (False, "metal for string quartet; a lullaby version of a rock song; not rock; flamenco"),
        (False, "distorted guitar; sad piano in an old house; film score; pop, all on harp"),
    ],
)
def test_a_genre_keeps_its_drummer_unless_the_words_say_otherwise(keeps, texts):
    for text in texts.split("; "):
        grooves = read(text).allowed_in_genre.get("groove", TRAITS["groove"])
        assert ("none" not in grooves) == keeps, text
    assert read("rock", picture=PICTURE).keeps_drums
    assert not read("rock", picture=PICTURE, image_weight=1).keeps_drums
    assert not read("rock", band="drums=none").keeps_drums


@pytest.mark.parametrize(
    ("typed", "read_as"),
    [
        ("regae", "reggae"),
        ("Paino", "piano"),
        ("hevy metl", "heavy metal"),
        ("clasical gitar", "classical guitar"),
        ("orkestra", "orchestra"),
        ("bossanova", "bossa nova"),
        ("rock witout durms", "rock"),
        ("jazz, no saxophone", "jazz"),
        ("sad but not too dark", "sad"),
        ("rock, quieter drums", "rock"),
        ("piano, twice as fast", "piano"),
        ("jazz but replace the sax with a clarinet", "jazz, clarinet"),
        ("anything but piano", ""),
        ("rock with walking bass", "rock"),
        ("rock with soft drums", "rock"),
        ("quiet trap beat", "quiet trap beat"),
        ("jazz, chords on harp", "jazz"),
        ("pop with a reggae bassline", "pop"),
        ("melody on a celtic flute", "melody on a celtic flute"),
        ("ska with a trombone", "ska with a french horn"),
    ],
)
def test_the_director_reads_the_style_without_typos_refusals_or_wishes_for_one_part(typed, read_as):
    assert read(typed).text == read_as


@pytest.mark.parametrize(
    "text",
    ["pain", "medal", "colourful", "like Korn", "Sia", "jazz in Tbilisi", "by Tiesto", "paint"],
)
def test_english_words_and_names_are_not_mended(text):
    assert read(text).text == text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("asdf qwer", '"asdf qwer" was not understood'),
        ("тяжёлый рок", '"тяжёлый рок" was not understood.*in English'),
        ("jazz xyzzy", '"xyzzy" was not understood; name genres'),
        ("banana", '"banana" was not understood'),
        ("piano, twice as fast", '"twice as fast", as the song keeps its tempo'),
        ("piano, in D minor", '"in D minor", as the song keeps its key'),
        ("make it a waltz", '"waltz", as the song keeps its metre'),
        ("pop with lyrics", '"lyrics", as the band sings no words'),
        ("rock, no hi-hats", '"hi-hats", as the drums are one part'),
        ("ska with a trombone", "no trombone, and uses french horn"),
        ("flute, oboe, clarinet, violin and trumpet", '"trumpet", as no part is free'),
        ("regae", 'Read "regae" as "reggae"'),
    ],
)
def test_what_is_not_understood_or_cannot_be_done_is_named(text, said):
    (note,) = read(text).notes
    assert re.search(said, note)


def test_our_own_descriptions_raise_no_note():
    song = "calm folk music with flute and acoustic guitar, no drums, in C major, 4/4 time, 100 bpm"
    assert not read_wishes(Style(song), full_sheet()).notes
    other = read_wishes(Style(song.replace("C major", "F# minor")), full_sheet())
    assert other.notes == ('Cannot be done: "in F# minor", as the song keeps its key.',)
    for scene in SCENES:
        for music in (scene.gloomy_music, scene.music):
            wishes = read(text := f"dark, brooding {music}")
            assert (wishes.text, wishes.notes, wishes.mix_db) == (text, (), {})
            assert not read(f"{text} meets folk music").silent


def test_the_description_of_a_style_recording_gives_way_to_the_users_words():
    heard = "calm jazz music with piano and saxophone, no drums"
    assert summary(read(heard)) == "lead=saxophone; chords=piano; silent drums"
    both = read(f"no sax, with drums, {heard}")
    assert summary(both) == "no saxophone; chords=piano; groove not none"


def test_words_bind_a_picture_unless_it_has_all_the_weight():
    assert read("no drums", picture=PICTURE, image_weight=0.99).silent == {"drums"}
    assert read("no drums", picture=PICTURE, image_weight=1) == Wishes()
    assert read(picture=PictureReading(0.5, 0.5, "solo harp")) == Wishes()
    assert read(picture=PICTURE, band="melody=oboe").text == ""  # the picture keeps its weight


@settings(quick, max_examples=100)
@given(
    st.lists(
        st.sampled_from([*sorted(TERMS), *[",", "no", "on", "-3 dB"] * 300]) | st.text(), max_size=9
    )
)
def test_any_words_leave_a_band_that_can_play(words):
    wishes = read(" ".join(words))
    assert all(own and own <= set(OPTIONS[trait]) for trait, own in wishes.allowed.items())
    assert wishes.silent < set(PARTS)


@pytest.mark.parametrize(
    "typed",
    [
        "melody=saxophone, chords=electric piano, bass=none, drums=brushes",
        "Lead: Sax; Harmony = Rhodes ;BASS: off; drums: brush kit",
        "tune=tenor sax chords=electric_piano bass=mute drums=brush",
        "melody on the sax\nchords e-piano\nno bass\ndrums brushes.",
        '{"melody": "saxophone", "chords": "electric piano", "bass": "none", "drums": "brushed"}',
    ],
)
def test_a_band_is_read_as_people_type_it(typed):
    wishes = read(band=typed)
    assert summary(wishes) == (
        "lead=saxophone; chords=electric piano; double=none; groove not none; kit=brush; silent bass"
    )
    assert wishes.text == "saxophone, electric piano"


@pytest.mark.parametrize(
    ("band", "meant"),
    [
        ("melody=flute+violin", "lead=flute; double=violin"),
        ("chords=strummed guitar", "chords=GUITARS; chord_idiom=strumming"),
        ("bass=walking upright bass", "bass=upright bass; bass_idiom=jazz"),
        ("bass=upright", "bass=upright bass"),
        ("chords+bass=harp", "chords=harp; bass=harp"),
        ("drums=power rock", "groove=rock; kit=power; drum_idiom=rock"),
        ("drums=bossa nova", "groove not none; drum_idiom=bossa nova"),
        ("backing=none", "silent chords bass drums"),
    ],
)
def test_a_band_may_name_a_double_or_a_way_of_playing(band, meant):
    assert summary(read(band=band)) == meant


def test_every_kit_and_groove_can_be_set():
    for trait, names in (("kit", KITS), ("groove", TRAITS["groove"])):
        for name in names:
            assert read(band=f"drums={name}").allowed[trait] == {name}


@pytest.mark.parametrize(
    "typed",
    [
        "melody=+3, drums=-4.5",
        "Lead: +3 dB; Drums: \N{MINUS SIGN}4,5dB",
        "tune = 3 drums = \N{EN DASH}4.5 DB",
        "melody+3,percussion -4.5",
    ],
)
def test_a_mix_is_read_as_people_type_it(typed):
    assert read("folk", mix=typed) == Wishes("folk", mix_db={"melody": 3, "drums": -4.5})


def test_the_options_win_over_the_words():
    band = "melody=saxophone, drums=machine"
    wishes = read(
        "flute melody, no sax, no drums, louder bass", band=band, mix="bass=-2, chords=mute"
    )
    assert wishes.allowed["lead"] == {"saxophone"}
    assert "none" not in wishes.allowed["groove"]
    assert (wishes.silent, wishes.mix_db) == ({"chords"}, {"bass": -2})
    crowded = read("jazz with a flute", band="melody=cello, chords=harp")
    assert "bass" not in crowded.allowed
    assert "no part is free" in crowded.notes[0]


@pytest.mark.parametrize(
    ("option", "typed", "said"),
    [
        ("band", "melody=chello", 'no instrument "chello"; try cello, violin or'),
        ("band", "melody=trombone", "try french horn, brass or tuba"),
        ("band", "bass=" + "x" * 500, "try electric bass"),
        ("band", "melodie=cello", "did you mean melody"),
        ("band", "guitar=loud", "the parts are melody, chords, bass and drums"),
        ("band", "drums=brusches", "try brushes"),
        ("band", "cello", "such as melody=cello"),
        ("band", "melody=harp, tune=flute", "melody twice"),
        ("band", "chords=harp+piano", "only one instrument"),
        ("band", "all=none", "every part"),
        ("mix", "piano=3", 'no part "piano"'),
        ("mix", "drums=nan", "takes decibels"),
        ("mix", "drums=400", "from -60 to \\+24 dB"),
    ],
)
def test_a_bad_band_or_mix_gets_one_short_sentence(option, typed, said):
    with pytest.raises(MSTError, match=said) as error:
        read(**{option: typed})
    assert len(str(error.value)) <= 105


@settings(quick, max_examples=100)
@given(
    st.lists(
        st.sampled_from([*PARTS, *"=:,;+- 3", "harp", "none", "no ", "dB"]) | st.text(max_size=3)
    )
)
def test_any_band_or_mix_is_read_or_refused(pieces):
    for option in ("band", "mix"):
        try:
            wishes = read(**{option: "".join(pieces)})
        except MSTError:
            continue
        assert all(wishes.allowed.values())
