"""The starter does as it is told: wishes in words, and the options band and mix, end to end."""

from functools import cache
from pathlib import Path

import mido
import pytest
from known_band import balance_db, parts, players, restyler, write_band
from support import DEMO_PICTURE

from mst_core import Storyboard, Style, read_picture
from mst_core.backbones.starter.palette import KITS, midi_program
from mst_core.leadsheet import KICK, PARTS

STORM = DEMO_PICTURE.with_name("mst_demo_storm.jpg")
BAND = "melody=cello, chords=harp, bass=none, drums=brushes"


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    return cache(restyler(tmp_path_factory.mktemp("band") / "song.mid"))


def band(result):
    return {part: players(result, part) for part in parts(result)}


def programs(path):
    tracks = [one for one in mido.MidiFile(path).tracks if any(m.type == "note_on" for m in one)]
    return {one.name: {m.program for m in one if m.type == "program_change"} for one in tracks}


@pytest.mark.parametrize(
    ("style", "refused"),
    [
        ("jazz, no saxophone", {"saxophone"}),
        ("reggae, don't use organ", {"electric organ", "pipe organ"}),
        ("anything but piano", {"piano", "electric piano"}),
        ("metal without distortion", {"distorted guitar", "overdriven guitar"}),
    ],
)
def test_an_instrument_that_is_refused_does_not_play(style, refused, play):
    assert players(play(style)).isdisjoint(refused)
    assert parts(play(style)) >= {"melody", "chords"}


@pytest.mark.parametrize(
    ("style", "playing"),
    [
        ("pop, no bass", "melody chords drums"),
        ("drums only", "drums"),
        ("karaoke backing track without the melody", "chords bass drums"),
        ("solo flute", "melody"),
        ("ambient, with drums", "melody chords bass drums"),
    ],
)
def test_the_parts_that_play_are_those_asked_for(style, playing, play):
    result = play(style)
    assert parts(result) == set(playing.split())
    assert {p for p in PARTS if result.stems[p].waveform.abs().max() > 1e-3} == parts(result)


@pytest.mark.parametrize(
    ("style", "melody", "chords"),
    [
        ("melody on harp, chords on trumpet", "harp", "trumpet"),
        ("cello melody with flute accompaniment", "cello", "flute"),
    ],
)
def test_each_instrument_has_the_part_that_it_was_given(style, melody, chords, play):
    assert (band(play(style))["melody"], band(play(style))["chords"]) == ({melody}, {chords})


@pytest.mark.parametrize("wish", ["walking bass", "tuba on bass", "a reggae bassline"])
def test_a_wish_for_the_bass_changes_its_notes_or_its_player_and_leaves_the_band(wish, play):
    same = 0
    for seed in range(5):
        plain, result = play("rock", seed=seed), play(f"rock with {wish}", seed=seed)
        assert parts(result) == set(PARTS)
        assert all("guitar" in name for p in ("melody", "chords") for name in players(result, p))
        before, after = (
            [t for t in r.arrangement.tracks if t.part == "bass"] for r in (plain, result)
        )
        assert before != after
        same += band(result) | {"bass": None} == band(plain) | {"bass": None}
    assert same >= 3  # a walking bass can bring the cleaner guitars of rock and roll


def test_four_on_the_floor_puts_a_kick_on_every_beat_under_any_genre(play):
    tracks = play("classical, four on the floor").arrangement.tracks
    hits = [note for track in tracks if track.part == "drums" for note in track.notes]
    assert {round(2 * note.start_s, 1) for note in hits if note.pitch == KICK} >= set(range(12))


@pytest.mark.parametrize("style", ["heavy rock music with distorted guitar", "folk rock"])
def test_a_genre_that_has_a_drummer_has_drums_at_every_seed(style, play):
    assert all("drums" in parts(play(style, seed=seed)) for seed in range(6))


def test_a_film_score_has_a_tuba_only_if_it_is_asked_for(play):
    for style in ("dramatic cinematic music with brass and strings", "horror score with brass"):
        assert all("tuba" not in players(play(style, seed=seed)) for seed in range(4))
    for style in ("film score with a tuba", "marching band", "a parade"):
        assert players(play(style), "bass") == {"tuba"}


def test_every_instrument_that_is_named_is_heard(play):
    assert players(play("techno with oboe, banjo, tuba and flute")) == {
        "oboe",
        "banjo",
        "tuba",
        "flute",
    }


@pytest.mark.parametrize(("style", "most"), [("solo piano", 10), ("solo flute", 1)])
def test_a_solo_is_what_one_player_can_play(style, most, play):
    result = play(style)
    notes = [note for track in result.arrangement.tracks for note in track.notes]
    at_once = max(sum(n.start_s <= one.start_s + 0.03 < n.end_s for n in notes) for one in notes)
    assert players(result) == {style.removeprefix("solo ")}
    assert "drums" not in parts(result)
    assert at_once <= most


@pytest.mark.parametrize("style", [Style("rock, quieter drums"), Style("rock", mix="drums=-6")])
def test_quieter_drums_are_six_decibels_down_in_the_same_arrangement(style, play):
    plain, result = play("rock"), play(style)
    assert band(result) == band(plain)
    assert balance_db(result, "drums") - balance_db(plain, "drums") == pytest.approx(-6, abs=0.5)


@pytest.mark.parametrize(
    ("typo", "meant"), [("regae", "reggae"), ("paino", "piano"), ("hevy metl", "heavy metal")]
)
def test_a_typo_plays_as_the_word_that_was_meant(typo, meant, play):
    assert play(typo).arrangement == play(meant).arrangement


@pytest.mark.parametrize(
    ("style", "said"),
    [
        ("asdf qwer", '"asdf qwer" was not understood'),
        ("тяжёлый рок", '"тяжёлый рок" was not understood'),
        ("piano, twice as fast", 'Cannot be done: "twice as fast"'),
        ("piano, in D minor", 'Cannot be done: "in D minor"'),
    ],
)
def test_the_report_names_a_wish_that_is_not_met(style, said, play):
    assert said in str(play(style))


def test_the_songs_own_tempo_and_key_are_no_unmet_wish(play):
    assert "Cannot be done" not in str(play("piano, in C major, 120 bpm"))


@pytest.mark.parametrize("image_weight", [0.5, 0.95])
def test_explicit_words_win_over_a_picture(image_weight, play):
    storm = read_picture(STORM)
    assert "drums" not in parts(play(Style("no drums", storm, image_weight)))
    assert players(play(Style("melody on banjo", storm, image_weight)), "melody") == {"banjo"}


def test_a_band_is_a_style_by_itself_and_the_report_says_who_played(play):
    result = play(Style(band=BAND))
    assert band(result) == {"melody": {"cello"}, "chords": {"harp"}, "drums": {"brush"}}
    assert players(result) == {"cello", "harp"}
    assert any("cello" in note and "harp" in note for note in result.notes)


@pytest.mark.parametrize("settings", [{"strength": 0.5}, {"strength": 1}, {"melody": 1, "seed": 3}])
def test_a_band_holds_whatever_the_controls(settings, play):
    result = play(Style("metal", band=BAND), **settings)
    assert band(result) == {"melody": {"cello"}, "chords": {"harp"}, "drums": {"brush"}}


def test_each_style_of_a_storyboard_has_its_own_wishes(play):
    story = Storyboard((Style("rock, no drums"), Style("rock, no bass")), (0, 4))
    tracks = play(story).arrangement.tracks
    starts = {
        part: [n.start_s for t in tracks if t.part == part for n in t.notes] for part in PARTS
    }
    assert max(starts["bass"]) < 3.95 < min(starts["drums"])


def test_the_command_and_a_table_give_every_style_the_band(mst):
    write_band(Path("song.mid"))
    told = ("--band", BAND, "--midi", "morph.mid")
    assert (
        mst("restyle", "song.mid", "-o", "a.wav", "--style=rock", "--morph-to=jazz", *told)[0] == 0
    )
    Path("story.csv").write_text("time,style\n0,techno\n4,reggae")
    row = f'song.mid,b.wav,story.csv,story.mid,"{BAND}"'
    for mix, is_made in (("drums=-3", True), ("drums=-3", False), ("drums=-9", True)):
        Path("jobs.csv").write_text(f"audio,output,storyboard,midi,Band,Mix\n{row},{mix}")
        status, output, _ = mst("batch", "jobs.csv")
        assert (status, "already made" not in output) == (0, is_made)
    meant = {"melody": {midi_program("cello")}, "chords": {midi_program("harp")}}
    assert programs("morph.mid") == programs("story.mid") == meant | {"drums": {KITS["brush"]}}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--band", "melody=chello"), "try cello"),
        (("--style", "rock", "--mix", "drumz=-6"), "did you mean drums"),
        (("--band", "melody=cello", "--backbone", "maa3"), "cannot use band or mix"),
    ],
)
def test_a_band_that_cannot_be_played_is_refused_before_the_song_is_read(options, said, mst):
    Path("song.wav").write_text("not audio")
    status, _, error = mst("restyle", "song.wav", "-o", "out.wav", *options)
    assert (status, len(error.splitlines())) == (1, 1)
    assert said in error


@pytest.mark.parametrize("style", ["no bass", "quieter drums"])
def test_a_wish_alone_leaves_the_other_players_as_the_song_has_them(style, play):
    result = play(style)
    assert (players(result, "melody"), players(result, "chords")) == ({"flute"}, {"nylon guitar"})
    assert "drums" in parts(result)
