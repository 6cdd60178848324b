"""Each genre's idiom, the song's form, and takes."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from charts import arranged, backing_difference, in_beats, part, sheet_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from known_songs import drums_alone, line
from support import C_MAJOR_SCALE, quick

from mst_core import EditSettings, MSTError, Storyboard, Style, preparing, restyle
from mst_core.backbones.starter.book import BOOK, Metre, beat_of, read_book
from mst_core.backbones.starter.mixing import play_arrangement
from mst_core.backbones.starter.palette import IDIOMS
from mst_core.features.genres import GENRES
from mst_core.leadsheet import Arrangement, Beat, Note, Track

KICK, RIM, SNARE, CLAP, CRASH, RIDE, CLAVE = 36, 37, 38, 39, 49, 51, 75
TOMS, CONGAS = (41, 45, 50), (63, 64)
SONG = sheet_of()
VERSES = sheet_of(32, sections=[(8, "A", -6, True), (8, "B", 0, True)] * 2)


class Heard:
    """The first six bars of an arrangement, before any fill. Each part is `in_beats`."""

    def __init__(self, sheet, tracks):
        self.beats = 6 * max(beat.number for beat in sheet.beats)
        rows = (in_beats(sheet, part(tracks, name)) for name in ("chords", "bass", "drums"))
        self.chords, self.bass, self.drums = (own[own[:, 0] < self.beats] for own in rows)
        self.strikes, self.sizes = np.unique(self.chords[:, 0], return_counts=True)

    def hits(self, *keys):
        return np.unique(self.drums[np.isin(self.drums[:, 2], keys), 0])

    def always(self, keys, *places, bar=4):
        """Whether one of those drums is hit at each of `places` in every bar."""
        wanted = np.add.outer(np.arange(0, self.beats, bar), places)
        return np.isin(wanted.round(2), self.hits(*keys).round(2)).all()


def is_swung(times):
    return set((times % 1).round(2)) == {0, 0.67}


def walks(band):
    on_beats = band.bass[band.bass[:, 0] % 1 == 0]
    return len(on_beats) == band.beats and (np.diff(on_beats[:, 2]) % 12 != 0).all()


def has_power_chords(band):
    """Whatever is not a riff's single note has only roots and fifths."""
    chords = [band.chords[band.chords[:, 0] == at, 2] for at in band.strikes[band.sizes > 1]]
    shapes = [set((pitches - pitches.min()) % 12) for pitches in chords]
    return len(chords) >= 6 and all(shape in ({0, 7}, {0, 5}) for shape in shapes)


def has_backbeat(band):
    return band.always([SNARE, RIM, CLAP], 1, 3) and band.always([KICK], 0)


MARKS = {
    "blues": lambda b: is_swung(b.drums[:, 0]) and is_swung(np.r_[0, 2 / 3, b.strikes]),
    "classical": lambda b: not len(b.drums) and (b.bass[:, 0] % 1 == 0).mean() > 0.6,
    "electronic": lambda b: b.always([KICK], 0, 1, 2, 3) and (b.bass[:, 0] % 1 > 0).mean() >= 0.5,
    "folk": lambda b: len(b.strikes) >= b.beats and (b.bass[:, 0] % 2 == 0).mean() > 0.7,
    "jazz": lambda b: walks(b) and is_swung(b.hits(RIDE)) and (b.strikes % 1 > 0).any(),
    "metal": lambda b: has_power_chords(b) and len(b.hits(KICK)) >= 1.5 * b.beats,
    "pop": lambda b: has_backbeat(b) and b.always([CLAP], 1, 3) and b.sizes.min() >= 3,
    "rock": lambda b: has_backbeat(b) and has_power_chords(b),
    "ambient": lambda b: not len(b.drums) and np.median(b.chords[:, 1]) >= 3.5,
    "cinematic": lambda b: b.always(TOMS, 0) and not len(b.hits(SNARE)),
    "country": lambda b: b.always([KICK], 0, 2) and not (b.strikes % 2 == 0).any(),
    "hip hop": lambda b: has_backbeat(b) and (b.hits(KICK) % 0.5 > 0).any(),
    "Latin": lambda b: len(b.hits(CLAVE)) == 15 and (b.strikes % 1 > 0).mean() >= 0.5,
    "R&B": lambda b: has_backbeat(b) and len(b.hits(42)) >= 3 * b.beats,
    "reggae": lambda b: set(b.hits(KICK) % 4) == {2} and not (b.strikes % 2 == 0).any(),
    "world": lambda b: len(b.hits(*CONGAS)) > b.beats and not len(b.hits(KICK, SNARE)),
    "bossa nova": lambda b: (b.strikes % 1 > 0).mean() > 0.3 and b.always([KICK], 0, 1.5, 2, 3.5),
    "string quartet": lambda b: set(b.sizes) == {2} and not len(b.drums),
    "bluegrass": lambda b: set(b.sizes) == {1} and len(b.strikes) >= 2 * b.beats,
}


@pytest.mark.parametrize("style", MARKS)
def test_each_genre_has_its_mark_at_any_seed(style):
    assert set(GENRES) <= set(MARKS)
    assert [MARKS[style](Heard(SONG, arranged(SONG, style, seed=n))) for n in range(4)] == [
        True
    ] * 4


@pytest.mark.parametrize(("metre", "count"), [("3/4", 3), ("2/4", 2), ("6/8", 2)])
def test_idioms_keep_their_marks_in_other_metres(metre, count):
    sheet = sheet_of(metre=metre, bpm=70 if metre == "6/8" else 120)
    rock, reggae, jazz = (Heard(sheet, arranged(sheet, s)) for s in ("rock", "reggae", "jazz"))
    assert rock.always([KICK], 0, bar=2 * count)
    assert rock.always([SNARE], 1, bar=count)
    assert not (rock.hits(SNARE) % count == 0).any()
    assert len(reggae.strikes) >= 6
    assert not (reggae.strikes % count == 0).any()
    assert walks(jazz)
    steps = 6 if metre == "6/8" else 4  # sixteenths in a beat
    assert ((rock.drums[:, 0] * steps).round(1) % 1 == 0).all()
    assert metre != "6/8" or (rock.drums[:, 0] % 1 * 3).round(1).max() >= 2  # its third eighth


def test_the_band_swings_as_the_source_does():
    sheet = sheet_of(swing=2 / 3)
    assert is_swung(Heard(sheet, arranged(sheet, "rock")).drums[:, 0])


def test_drums_enter_and_stop_with_the_source_and_the_band_holds_the_last_chord():
    form = [(4, "A", -3, False), (4, "B", 0, True), (2, "C", -3, False), (4, "B", 0, True)]
    sheet = sheet_of(16, 120, sections=[*form, (2, "C", -3, False)], chords=["C"])

    def ringing(notes):
        """Bars 9 and 10 are one held chord, and so are 15 and 16."""
        kept = (n for n in notes if not (16 < n.start_s < 20 or n.start_s > 28))
        return tuple(n._replace(end_s=n.start_s + 4) if n.start_s in (16, 28) else n for n in kept)

    pitched = {name: ringing(getattr(sheet, name)) for name in ("melody", "bass", "accompaniment")}
    sheet = replace(sheet, **pitched)
    tracks = arranged(sheet, "rock")
    drums, chords = (in_beats(sheet, part(tracks, name)) for name in ("drums", "chords"))
    grooving = {int(at // 4) + 1 for at in drums[:, 0] if at % 4}
    assert grooving == {5, 6, 7, 8, 11, 12, 13, 14}
    assert drums[drums[:, 2] == CRASH, 0].tolist() == [16, 32, 40, 56]
    assert set(chords[chords[:, 0] >= 56, 0]) == {56}
    assert chords[-1, 1] > 7.5


def test_fills_and_crashes_mark_sections_and_repeats_are_alike_but_not_identical():
    alike = []
    for seed in range(3):
        tracks = arranged(VERSES, "rock", seed=seed)
        drums = in_beats(VERSES, part(tracks, "drums"))
        assert drums[drums[:, 2] == CRASH, 0].tolist() == [32, 64, 96]
        sixteenths = drums[(drums[:, 0] % 0.5 > 0) & np.isin(drums[:, 2], [SNARE, *TOMS]), 0]
        assert set(sixteenths // 4) == {7, 15, 23}
        rows = np.vstack([in_beats(VERSES, part(tracks, n)) for n in ("chords", "bass", "drums")])
        first, chorus, second = (
            {(at % 32, pitch) for at, _, pitch in rows if at // 32 == n} for n in range(3)
        )
        assert len(first & chorus) < len(first & second)
        alike.append(len(first & second) / len(first | second))
    assert min(alike) > 0.6
    assert max(alike) < 1


def test_loud_sections_have_a_fuller_backing_than_quiet_ones_on_average():
    counts = np.zeros(2)
    for style, seed in product(("rock", "pop", "electronic", "solo piano"), range(6)):
        tracks = [one for one in arranged(VERSES, style, seed=seed) if one.part != "melody"]
        starts = in_beats(VERSES, [note for track in tracks for note in track.notes])[:, 0]
        counts += np.bincount((starts // 32 % 2).astype(int))
    assert counts[1] > 1.15 * counts[0]


def test_takes_are_different_arrangements():
    shares = [
        backing_difference(SONG, *pair)
        for style in ("rock", "reggae", "jazz", "solo piano", "techno", "strings")
        for pair in combinations([arranged(SONG, style, seed=seed) for seed in range(3)], 2)
    ]
    assert np.median(shares) > 0.35
    assert np.percentile(shares, 25) > 0.25


def test_a_weak_edit_keeps_the_sources_own_backing():
    tracks = arranged(SONG, "reggae", strength=0.2)
    assert [note[:3] for note in part(tracks, "bass")] == [note[:3] for note in SONG.bass]


def test_a_bare_tune_gets_chords():
    tracks = restyle(line(C_MAJOR_SCALE * 2).audio, "string quartet").arrangement.tracks
    tune = part(tracks, "melody")
    middles_s = [(note.start_s + note.end_s) / 2 for note in tune]
    notes = [note for track in tracks for note in track.notes]
    sizes = [len({n.pitch % 12 for n in notes if n.start_s < at < n.end_s}) for at in middles_s]
    assert min(sizes) >= 2
    assert np.mean(sizes) > 2.5


def test_a_pianist_keeps_time_through_a_drum_break():
    audio = drums_alone().audio
    result = restyle(audio, "solo piano")
    assert {track.instrument for track in result.arrangement.tracks} == {"piano"}
    bars = result.audio.waveform[0, : 12 * audio.sample_rate].view(6, -1).std(dim=1)
    assert bars.min() > 0.3 * audio.waveform.std()


def test_a_storyboard_changes_the_band_on_a_bar_line(demo):
    story = Storyboard([Style("solo piano"), Style("heavy metal")], [0, 5.0])
    arrangement = restyle(demo, story).arrangement
    bar_s = min(arrangement.sheet.downbeats_s, key=lambda time_s: abs(time_s - 5))
    for track in arrangement.tracks:
        assert {note.start_s < bar_s - 0.07 for note in track.notes} == {
            track.instrument == "piano"
        }


@pytest.mark.parametrize(("style", "name"), [("rock", "bass"), ("strings", "chords")])
def test_more_melody_keeps_more_of_the_sources_own_lines(style, name, monkeypatch):
    """Under one chord of C, the source's line moves between A and B."""
    sheet = sheet_of(4, chords=["C"])
    times_s, low = [*sheet.beats_s, sheet.duration_s], 45 if name == "bass" else 57
    own = tuple(map(Note, times_s, times_s[1:], [low, low + 2] * 8, np.linspace(0.5, 0.9, 16)))
    sheet = replace(sheet, **{"bass" if name == "bass" else "accompaniment": own})
    parts = {"melody": sheet.melody, "chords": sheet.accompaniment, "bass": sheet.bass}
    tracks = tuple(Track(part, "pipe organ", 19, notes) for part, notes in parts.items())
    audio = play_arrangement(Arrangement(sheet, tracks), sheet.duration_s)
    monkeypatch.setattr(preparing, "hear", lambda *_: sheet)

    def passing(melody):
        result = restyle(audio, style, EditSettings(melody=melody))
        return sum(note.pitch % 12 in (9, 11) for note in part(result.arrangement.tracks, name))

    assert 0 == passing(0) < passing(0.2) < passing(1)


@st.composite
def odd_sheets(draw):
    """Any stretch of a song, with parts, beats or chords missing, and in any time signature."""
    sheet = sheet_of(
        6,
        draw(st.sampled_from([30, 110, 260])),
        sections=[(3, "A", -9, draw(st.booleans())), (3, "B", 0, True)],
    )
    count, unit = draw(st.sampled_from([(1, 4), (4, 4), (5, 4), (7, 8), (9, 8), (12, 8), (2, 2)]))
    first, gap = draw(st.integers(0, 23)), draw(st.integers(0, 24))
    beats = (
        Beat(beat.time_s, n % count + 1, f"{count}/{unit}") for n, beat in enumerate(sheet.beats)
    )
    sheet = replace(
        sheet, beats=tuple(b for n, b in enumerate(beats) if not first <= n < first + gap)
    )
    names = ["melody", "bass", "accompaniment", "drums", "chords", "sections"]
    sheet = replace(sheet, **dict.fromkeys(draw(st.sets(st.sampled_from(names), max_size=3)), ()))
    start_s = draw(st.floats(-0.2, 0.9)) * sheet.duration_s
    return sheet.excerpt(start_s, start_s + draw(st.floats(0.1, sheet.duration_s)))


@settings(quick, max_examples=30)
@given(odd_sheets(), st.sampled_from(IDIOMS), st.sampled_from([0.3, 0.85]))
def test_any_lead_sheet_is_arranged_with_its_whole_tune_and_within_its_length(
    sheet, style, strength
):
    assume(sheet.has_notes or sheet.drums)
    tracks = arranged(sheet, style, strength=strength)
    tune = [note.start_s for note in sheet.melody if note.end_s > 0.02]
    assert [note.start_s for note in part(tracks, "melody") if note.start_s in tune] == tune
    for note in (note for track in tracks for note in track.notes):
        assert 0 <= note.start_s < note.end_s <= sheet.duration_s
        assert 0 < note.level <= 1


def test_the_book_has_every_idiom_in_every_metre():
    book = read_book()
    assert set(book) == set(IDIOMS)
    patterns = [
        pattern for page in book.values() for own in page.patterns.values() for pattern in own
    ]
    for pattern in (pattern for pattern in patterns if pattern.metre == (4, False)):
        for metre in (Metre(beats, is_compound) for beats in range(1, 8) for is_compound in (0, 1)):
            beats = (beat_of(pattern, n, metre, 1, metre.beats - 1) for n in pattern.lines)
            assert {len(slots) for slots in beats} == {6 if metre.is_compound else 4}


@pytest.mark.parametrize(
    ("wrong", "said"),
    [('"Q . . ."', "'q'"), ('"X..... X..."', "different metres"), ('"X. ', "rock.toml")],
)
def test_a_mistake_in_a_pattern_is_named(wrong, said, tmp_path):
    page = (BOOK / "rock.toml").read_text().replace('"Pp pp Pp pp"', wrong, 1)
    (tmp_path / "rock.toml").write_text(page)
    with pytest.raises(MSTError, match=said):
        read_book(tmp_path)
