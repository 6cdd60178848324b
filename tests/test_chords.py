"""Chord symbols, progressions and corrections, as musicians type them."""

import dataclasses

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mst_core import MSTError
from mst_core.chords import (
    PITCH_CLASSES,
    key_signature,
    parse_chord,
    parse_progression,
    pitch_class,
    plain_symbol,
    spell_chord,
)
from mst_core.corrections import Corrections

CHORDS = [
    ("C c C:maj Cmaj Cmajor", "C", "C E G"),
    ("Am am Amin A- A:min AMIN Ami", "Am", "A C E"),
    ("F#m7 f♯m7 F#-7 F#min7 F#m⁷", "F#m7", "F# A C# E"),
    ("Bb/D B♭/D bb/d BB/D Bb:maj/3", "Bb/D", "Bb D F"),
    ("Cmaj7 CM7 CΔ7 CΔ C△7 C^7 CMAJ7 Cma7 CMaj7", "Cmaj7", "C E G B"),
    ("Bø Bø7 Bm7b5 Bm7(b5) Bm7-5 B:hdim7 B-7♭5", "Bm7b5", "B D F A"),
    ("Bdim B° Bo", "Bdim", "B D F"),
    ("Bdim7 B°7 Bo7", "Bdim7", "B D F Ab"),
    ("Caug C+", "Caug", "C E G#"),
    ("C7#5 C7+ C7+5 C7(#5) C7aug", "C7#5", "C E G# Bb"),
    ("Dsus Dsus4 D4", "Dsus4", "D G A"),
    ("Dsus2 D2", "Dsus2", "D E A"),
    ("G7sus G7sus4 G:sus4(b7)", "G7sus4", "G C D F"),
    ("Cadd9 C(add9) C(9)", "Cadd9", "C E G D"),
    ("Amadd9 Am(add9)", "Amadd9", "A C E B"),
    ("C6 C:maj6", "C6", "C E G A"),
    ("C69 C6/9 C6add9", "C69", "C E G A D"),
    ("Cmmaj7 CmM7 Cm(maj7) C-Δ7 C:minmaj7", "Cmmaj7", "C Eb G B"),
    ("E5 E(no3)", "E5", "E B"),
    ("G9", "G9", "G B D F A"),
    ("G13", "G13", "G B D F A E"),
    ("G7b9#11 G7(b9,#11)", "G7b9#11", "G B D F Ab C#"),
    ("C(b5)", "C(b5)", "C E Gb"),
    ("Ab7 ab7", "Ab7", "Ab C Eb Gb"),
]


@pytest.mark.parametrize(("spellings", "plain", "notes"), CHORDS)
def test_every_spelling_of_a_chord_has_its_notes(spellings, plain, notes):
    for typed in spellings.split():
        chord = parse_chord(typed)
        assert chord.symbol == plain, typed
        assert chord.pitch_classes == tuple(map(pitch_class, notes.split()))
        assert chord.bass == pitch_class(plain.partition("/")[2] or notes.split()[0])


def test_no_chord_has_no_notes():
    assert [parse_chord(typed) for typed in ("N.C.", "NC", "n.c.", "N")] == [None] * 4
    assert plain_symbol("nc") == "N.C."


@pytest.mark.parametrize("typed", ["H7", "Cxyz", "vi", "C/H", "7", "Chorus", "C8", "AM", "C##"])
def test_an_unreadable_chord_is_named(typed):
    with pytest.raises(MSTError, match=f"The chord '{typed}' "):
        Corrections(progression=f"C | {typed} | G")


@pytest.mark.parametrize(
    ("key", "chords"),
    [
        ("F minor", "Fm Db Eb Ab Bbm C7 Gb"),
        ("A major", "A C#m F#m G#dim E/G# F#7 C#7"),
        ("C major", "Bb Eb Ab Db F#dim C#dim D/F# Cm/Eb C/Bb"),
        ("Gb major", "Gb Ebm Db Abm"),
        ("F# major", "F# D#m C# G#m"),
        (None, "Bb Eb F#m C#m Ab"),
    ],
)
def test_chords_are_spelled_in_their_key(key, chords):
    for chord in map(parse_chord, chords.split()):
        assert spell_chord(chord.root, chord.quality, key, chord.bass) == chord.symbol


def test_key_signatures_count_sharps_and_flats():
    keys = "C major", "F major", "E major", "D minor", "F# minor", "Ab minor", "C# major"
    assert list(map(key_signature, keys)) == [0, -1, 4, -1, 3, 5, -5]


def test_a_spelled_chord_reads_back_in_every_key():
    for tonic in PITCH_CLASSES:
        for root in range(12):
            for quality in {parse_chord(plain).quality for _, plain, _ in CHORDS}:
                chord = parse_chord(spell_chord(root, quality, f"{tonic} minor", (root + 7) % 12))
                assert (chord.root, chord.quality, chord.bass) == (root, quality, (root + 7) % 12)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("|C|G|Am F|", "C | G | Am F"),
        ("C, G, Am F", "C | G | Am F"),
        ("C - G - Am F", "C | G | Am F"),
        ("C\r\nG\r\nAm F\r\n", "C | G | Am F"),
        ("C | G\nAm, F ||", "C | G | Am F"),
        ("c g am f", "C | G | Am | F"),
        ("C-G-Am-F", "C | G | Am | F"),
        ("C\N{EN DASH}G\N{EN DASH}A minor\N{EN DASH}F", "C | G | Am | F"),
        ("C G Am F\nC G F C", "C | G | Am | F | C | G | F | C"),
        ("D-7 G7(b9,#11) C^7", "Dm7 | G7b9#11 | Cmaj7"),
        ("D-7-G7-C-", "Dm7 | G7 | Cm"),
        ("C G | % | N.C.", "C G | C G | N.C."),
        ("C / / G | F . . .", "C C C G | F"),
        ("Am |: C | G :| F", "Am | C | G | C | G | F"),
        ("| C G |", "C G |"),
        ("  ", ""),
    ],
)
def test_a_progression_is_read_as_it_is_typed(typed, plain):
    corrections = Corrections(progression=typed)
    assert corrections.progression == plain
    assert corrections.bars == parse_progression(typed)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.text("ACGbm#7/|%:-,() \n.9susΔ", max_size=14))
def test_any_progression_is_refused_in_a_sentence_or_stays_as_it_was_read(typed):
    try:
        corrections = Corrections(progression=typed)
    except MSTError:
        return
    assert dataclasses.replace(corrections) == corrections
    assert corrections.bars == parse_progression(typed)


@pytest.mark.parametrize(
    ("metre", "spellings"),
    [
        ("2/4", ["2/4", 2, "2/2", "cut time", "4-Feb"]),
        ("3/4", [" 3 / 4 ", 3, "3.0", "3/8", "9/8", "¾", "4-Mar", "03-Apr"]),
        ("4/4", ["C", "4", "12/8"]),
        ("6/8", ["6/8", "6", "8-Jun"]),
        (None, [None, "", "auto"]),
    ],
)
def test_time_signatures_keep_their_count_of_beats(metre, spellings):
    assert {Corrections(time_signature=typed).time_signature for typed in spellings} == {metre}


def test_numbers_are_read_as_they_are_typed():
    assert Corrections(bpm="92,5 BPM", downbeat="1:02.5") == Corrections(bpm=92.5, downbeat=62.5)
    assert Corrections(downbeat=0)
    assert not Corrections(bpm="", progression=None)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("bpm", 0, "between 30 and 300"),
        ("bpm", float("nan"), "between"),
        ("bpm", "fast", "'fast'"),
        ("time_signature", "5/4", "one of 2/4, 3/4, 4/4, 6/8, but it is '5/4'"),
        ("downbeat", -1, "between 0"),
        ("downbeat", "soon", "'soon'"),
        ("progression", "| |", "no chord"),
        ("progression", "% | C", "no chord before it"),
        ("progression", "C|" * 5000, "limit"),
        ("lead_sheet", "song.mid", "read_lead_sheet"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_wrong_correction_is_named(name, value, said):
    with pytest.raises(MSTError, match=f"{name}.*{said}"):
        Corrections(**{name: value})
