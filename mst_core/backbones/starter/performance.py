"""What a chart asks the band to play: who has which notes, and how they are to be mixed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, groupby

import numpy as np

from ...leadsheet import PARTS, Note, Track
from .bassline import BassLine, play_bass
from .book import BASS_STROKES, CHORD_STROKES, DRUM_KEYS, SLOTS, VOICINGS
from .comping import SHORT_STROKES, Comping, comp, emphasised, pedalling
from .encoder import Outline, plain_emphasis
from .hands import desks, playable
from .kept import clearest, inner_voices_beside, sounding_at
from .latent import BACKING, FLAGS, Chart, by_idiom, by_trait
from .melody import articulated, octave_shift, one_line, read_melody, register_shift
from .mixing import MixSettings
from .palette import (
    AMPLIFIED,
    BENDING,
    IDIOMS,
    INSTRUMENTS,
    KITS,
    ONE_NOTE,
    PEDALLED,
    TRAITS,
    midi_program,
)
from .strokes import Stroke, read_strokes
from .voicing import within

_TONES = {"neutral": 0.0, "dark": -1.0, "warm": -0.5, "bright": 0.5, "brilliant": 1.0}
# (seconds to die away, level beside the direct sound)
_SPACES = {"room": (0.7, 0.3), "dry": (0.3, 0.12), "hall": (1.7, 0.5), "cathedral": (3.2, 0.85)}
_LEADS_DB = {"even": 2.0, "lead": 4.0, "backing": 1.0}
_SWING = 0.64  # of an idiom that swings over a source that does not
_LAYERED = 0.25  # of the leading instrument's weight, from which another is heard beside it
_ARRANGED, _FULL_PULL = 0.5, 0.9  # the pulls from which patterns play, and one band alone
_TOPS = (0, -5, -1, -7)  # for each position: semitones from the usual top of a voicing
_LOWS = (0, 5, 1, 7)  # and from the bass's lowest root
_BASS_FOLLOWING = 0.6  # a bass evens out its emphasis, as the band stands on it
_HIT_S = 0.1  # a drum's note, which says nothing of how long it rings


class Performance:
    """A chart as it is played. A trait that lies between two options is layered or averaged.

    Traits may change from bar to bar, and a note is played by the instruments of its first beat.
    """

    def __init__(self, song: Outline, chart: Chart) -> None:
        self._song, self._grid = song, song.grid
        self._chart = Chart._make(rows.detach().movedim(-1, 0) for rows in chart)  # beats first
        self._weights = {n: w.numpy() for n, w in by_trait(self._chart.traits).items()}
        self._chosen = {
            trait: [TRAITS[trait][index] for index in weights.argmax(axis=1).tolist()]
            for trait, weights in self._weights.items()
        }
        self._leading = {trait: set(chosen) for trait, chosen in self._chosen.items()}
        # Steering scales all that a style writes, and this row with it.
        self._pull = self._chart.arranged[:, 0].numpy().clip(min=1e-3)
        self._is_arranged = self._pull > _ARRANGED
        self._sounds = dict(zip(PARTS, self._chart.mix[:, 1].numpy().T < 0.5, strict=True))
        self._sounds["drums"] = self._sounds["drums"] & (self._weights["groove"].argmax(axis=1) > 0)
        flags, voicings = np.split(self._chart.manners[:, len(BACKING) :].numpy(), [len(FLAGS)], 1)
        self._flags = dict(zip(FLAGS, flags.T > 0, strict=True))
        self._voicings = [VOICINGS[index] for index in voicings.argmax(axis=1).tolist()]
        self._kept = float(self._chart.kept.mean().clamp(0, 1))
        plain, emphasis = plain_emphasis(song), self._chart.emphasis.numpy()
        self._gains = np.where(plain > 0, emphasis / plain.clip(min=0.01), 1).clip(min=0)
        self._variation = self._chart.variation.argmax(dim=1).numpy()
        self._chord_position, self._bass_position = self._chart.position.argmax(dim=2).numpy().T
        self._swings = self._chart.manners[:, : len(BACKING)].numpy() > 0

    def tracks(self) -> list[Track]:
        """Every note and drum hit."""
        melody = self._melody()
        tune = sorted(note for track in melody if not track.is_double for note in track.notes)
        tracks = [*melody, *self._chords(tune), *self._bass(), *self._drums()]
        return playable(tracks, self._song.sheet.duration_s, bool(self._is_arranged.any()))

    def mix_settings(self) -> list[MixSettings]:
        def mean(trait: str, values: dict) -> np.ndarray:
            weights = self._weights[trait].clip(min=0)
            weights = weights * (weights >= _LAYERED * weights.max(axis=1, keepdims=True)) + 1e-9
            table = np.array([values[name] for name in TRAITS[trait]]).reshape(len(values), -1)
            return weights @ table / weights.sum(axis=1, keepdims=True)

        # A lead guitar cuts through by its tone, and sounds thin far in front of its riff.
        leads_db = mean("balance", _LEADS_DB) * [
            [name not in AMPLIFIED] for name in self._chosen["lead"]
        ]
        columns = mean("tone", _TONES), mean("space", _SPACES), leads_db
        rows = np.hstack([*columns, self._chart.mix[:, 0].numpy()]).round(2).tolist()
        sheet = self._song.sheet
        settings: list[MixSettings] = []
        # A bare tune's rests are no reason for its band to fade.
        follow = float(not (sheet.is_bare and self._is_arranged.any()))
        for row, run in groupby(enumerate(rows), key=lambda pair: pair[1]):
            start_s = max(0.0, float(self._grid.edges_s[next(run)[0]])) if settings else 0.0
            gains_db = {part: db for part, db in zip(PARTS, row[4:], strict=True) if db}
            settings.append(MixSettings(start_s, row[0], row[1], row[2], row[3], gains_db, follow))
        return settings

    def _melody(self) -> list[Track]:
        """The tune changes octave only where a new instrument cannot reach it."""
        heard = read_melody(self._song, self._chart.tune.numpy() > 0.5)
        manners = [self._chosen["lead_manner"][beat] for beat in self._beats(heard)]
        notes = articulated(heard, manners)
        tracks = [*self._layered("melody", "lead", notes), *self._doubles(notes)]
        leads = [track for track in tracks if not track.is_double]
        if not leads:
            return []
        register = TRAITS["register"][int(self._weights["register"].sum(axis=0).argmax())]
        common = octave_shift(
            [note for track in leads for note in track.notes],
            [track.instrument for track in leads for _ in track.notes],
            register_shift(notes, register, bool(self._is_arranged.any())),
        )
        played = []
        for track in tracks:
            name = track.instrument
            own = [note for other in tracks if other.instrument == name for note in other.notes]
            shift = octave_shift(own, [name] * len(own), common)
            moved = (
                note._replace(pitch=note.pitch + shift, curve=note.curve * (name in BENDING))
                for note in track.notes
            )
            played.append(track._replace(notes=tuple(moved)))
        return played

    def _doubles(self, notes: Sequence[Note]) -> Iterator[Track]:
        doubled = defaultdict(list)
        for note, beat in zip(notes, self._beats(notes), strict=True):
            name = self._chosen["double"][beat]
            if (
                name not in ("none", *dict(self._layers("lead", beat)))
                and self._sounds["melody"][beat]
            ):
                doubled[name].append(note)
        for name, own in doubled.items():
            yield Track("melody", name, midi_program(name), tuple(own), is_double=True)

    def _chords(self, tune: Sequence[Note]) -> list[Track]:
        tops, has_tune = self._tops(tune)
        ways = []
        for beat, voicing in enumerate(self._voicings):
            ways.append(
                Comping(
                    self._chosen["chords"][beat],
                    voicing,
                    tops[beat],
                    position=int(self._chord_position[beat]),
                    lowest_root=self._lowest_root(beat),
                    ring=self._flags["ring"][beat],
                    ties=self._flags["ties"][beat],
                    is_blue=bool(self._swings[beat, 0]) and voicing == "sevenths",
                    has_tune=has_tune[beat],
                )
            )
        strokes = self._strokes("chords", CHORD_STROKES, SHORT_STROKES)
        notes = comp(self._song, strokes, ways, self._chart.emphasis.numpy())
        has_room = [name not in ONE_NOTE | AMPLIFIED for name in self._chosen["chords"]]
        own = self._clearest(self._song.sheet.accompaniment)
        own = self._where(own, self._flags["inner_voices"] & self._plays("chords") & has_room)
        notes += inner_voices_beside(notes, own, [tops[b] for b in self._beats(own)], self._kept)
        notes += self._own(self._song.sheet.accompaniment)
        rings = self._flags["ring"] & self._plays("chords")
        tracks = []
        for track in map(_in_range, self._layered("chords", "chords", notes)):
            if track.instrument in PEDALLED:
                track = track._replace(pedal=pedalling(self._song, rings))
            is_parted = track.instrument in ONE_NOTE and not track.is_double
            tracks += desks(track) if is_parted else [track]
        return tracks

    def _tops(self, tune: Sequence[Note]) -> tuple[list[int], list[bool]]:
        """For each beat: the top of the chords, just under the tune; and whether that plays."""
        bars = self._grid.bar[self._beats(tune)]
        counts = np.bincount(bars, minlength=len(self._grid.bar_starts))
        lowest = np.full(len(counts), 127.0)
        np.minimum.at(lowest, bars, [note.pitch for note in tune])
        usual = np.median(lowest[counts > 0]) if tune else 72.0
        # A bar whose tune dips lowers its chords, but one that soars does not draw them up.
        under = np.minimum(lowest, usual + 2)[self._grid.bar] - 2
        highest = np.where(np.array(self._chosen["register"]) == "high", 84, 71)
        tops = under.clip(60, highest) + np.take(_TOPS, self._chord_position)
        tops = tops.clip(min=55) + 9 * (usual < 50)  # chords go over a tune that stays in the bass
        return tops.round().astype(int).tolist(), (counts > 0)[self._grid.bar].tolist()

    def _bass(self) -> list[Track]:
        emphasis, own = self._chart.emphasis.numpy(), self._clearest(self._song.sheet.bass)
        ways = [
            BassLine(name, self._lowest_root(beat), self._variation[beat], self._swings[beat, 1])
            for beat, name in enumerate(self._chosen["bass"])
        ]
        notes = play_bass(self._song, self._strokes("bass", BASS_STROKES), ways, emphasis, own)
        own = self._where(own, self._flags["own_bass"] & self._plays("bass"))
        # The pattern fills in only where the source's own line has a rest.
        notes = [
            n
            for n in notes
            if not any(sounding_at(own, n.start_s + late_s) for late_s in (0.05, 0.2))
        ]
        for note, beat in zip(own, self._beats(own), strict=True):
            notes.append(
                note._replace(pitch=within(note.pitch, ways[beat].low, ways[beat].low + 16))
            )
        notes = one_line(notes)
        weights = emphasis[self._beats(notes), [n.pitch % 12 for n in notes]]
        notes = [
            note._replace(level=min(1.0, note.level * emphasised(weight or 0.6) ** _BASS_FOLLOWING))
            for note, weight in zip(notes, weights.tolist(), strict=True)
        ]
        notes += self._own(self._song.sheet.bass)
        return list(map(_in_range, self._layered("bass", "bass", notes)))

    def _lowest_root(self, beat: int) -> int:
        _, low, high, _ = INSTRUMENTS[self._chosen["bass"][beat]]
        usual = 28 if high <= 64 else 46 if self._chosen["register"][beat] == "high" else 34
        return max(usual + _LOWS[self._bass_position[beat]], low)

    def _drums(self) -> list[Track]:
        form, pull = self._song.form, self._pull[:, None, None]
        chances = self._chart.drums.numpy() / pull + 0.5
        allowed = form.drums[:, None] & self._grid.has_slot
        is_hit = (chances > 0.5) & allowed[..., None]
        for drum in ("kick", "crash"):
            row = list(DRUM_KEYS).index(drum)
            is_hit[:, 0, row] |= form.last_hits & (chances[:, 0, row] > 0.5)
        is_hit &= self._is_arranged[:, None, None]
        levels = self._chart.levels[..., 2:].numpy() / pull / chances.clip(min=0.5)
        beat, slot, drum = np.nonzero(is_hit)
        starts_s = self._slot_times_s("drums")[beat, slot]
        levels = (levels[is_hit] * self._touch(beat, slot + SLOTS * drum)).clip(0.3, 1)
        columns = starts_s, starts_s + _HIT_S, np.take(list(DRUM_KEYS.values()), drum), levels
        notes = [Note(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]
        notes = [note for note in notes if note.start_s > -0.02]
        own = self._own(self._song.sheet.drums)
        notes += [note._replace(end_s=note.start_s + _HIT_S) for note in own]
        return list(self._layered("drums", "kit", notes))

    def _plays(self, part: str) -> np.ndarray:
        """Where a pitched part is arranged. With no drummer, it keeps time through a drum break."""
        form = self._song.form
        plays = form.plays | (form.breaks & ~self._sounds["drums"])
        return plays & self._is_arranged & self._sounds[part]

    def _strokes(self, part: str, names: Sequence[str], short: str = "") -> list[Stroke]:
        pull = self._pull[:, None]
        weights = getattr(self._chart, part).numpy() / pull[..., None]
        levels = self._chart.levels[..., BACKING.index(part)].numpy() / pull
        levels = levels * self._touch(np.arange(len(levels))[:, None], np.arange(SLOTS) + len(part))
        times_s = self._slot_times_s(part)
        return read_strokes(self._song, weights, levels, names, times_s, self._plays(part), short)

    def _slot_times_s(self, part: str) -> np.ndarray:
        own = self._grid.swing
        swung = own if own > 0.57 else _SWING
        return self._grid.slot_times_s(np.where(self._swings[:, BACKING.index(part)], swung, own))

    def _touch(self, beats: np.ndarray, which: np.ndarray) -> np.ndarray:
        """A factor on velocity: the section's energy, and the unevenness of a player's hand."""
        uneven = np.sin(12.9898 * beats + 78.233 * which + 37.719 * self._variation[beats])
        return (0.88 + 0.06 * self._song.form.energy[beats]) * (1 + 0.05 * uneven)

    def _own(self, notes: Sequence[Note]) -> list[Note]:
        """The source's own notes, where the edit has not gone far enough to replace them."""
        return [note._replace(curve=()) for note in self._where(notes, ~self._is_arranged)]

    def _clearest(self, notes: Sequence[Note]) -> list[Note]:
        return clearest(self._song, notes, self._gains, self._kept)

    def _where(self, notes: Sequence[Note], beats: np.ndarray) -> list[Note]:
        """Those that begin on one of `beats`."""
        return list(compress(notes, beats[self._beats(notes)])) if beats.any() else []

    def _beats(self, notes: Sequence[Note]) -> list[int]:
        return self._grid.beat_at(note.start_s for note in notes).tolist()

    def _layers(self, trait: str, beat: int) -> list[tuple[str, float]]:
        """The best option, and the runner-up if it is close enough to hear, each with its level.

        Two are layered only on the way from one to the other: in a weak edit, or in a morph.
        """
        weights = self._weights[trait][beat]
        best, second = np.argsort(-weights, kind="stable")[:2].tolist()
        layers, other = [(TRAITS[trait][best], 1.0)], TRAITS[trait][second]
        is_on_the_way = self._pull[beat] < _FULL_PULL or other in self._leading[trait]
        if is_on_the_way and weights[best] > 0 and weights[second] > _LAYERED * weights[best]:
            layers.append((other, float(weights[second] / weights[best]) ** 0.25))
        return layers

    def _layered(self, part: str, trait: str, notes: Sequence[Note]) -> Iterator[Track]:
        """Each note belongs to its leading instrument, and any other doubles it."""
        tracks, known = defaultdict(list), dict[int, list[tuple[str, float]]]()
        for note, beat in zip(notes, self._beats(notes), strict=True):
            if self._sounds[part][beat]:
                known[beat] = known.get(beat) or self._layers(trait, beat)
                for is_double, (name, level) in enumerate(known[beat]):
                    tracks[bool(is_double), name].append(note._replace(level=note.level * level))
        for (is_double, name), own in sorted(tracks.items(), key=lambda pair: pair[0][0]):
            program = KITS[name] if part == "drums" else midi_program(name)
            yield Track(part, name, program, tuple(own), is_double)


def _in_range(track: Track) -> Track:
    reach = INSTRUMENTS[track.instrument][1:3]
    notes = (note._replace(pitch=within(note.pitch, *reach)) for note in track.notes)
    return track._replace(notes=tuple(notes))


def played_idioms(chart: Chart) -> list[str]:
    """The song's, in the order in which they are played."""
    chosen = by_idiom(chart.idioms.T)["idiom"].argmax(dim=1)[chart.arranged[0] > _ARRANGED]
    return [IDIOMS[index] for index in dict.fromkeys(chosen.tolist())]


def credits(tracks: Sequence[Track], idioms: Sequence[str]) -> str:
    """Who played what, as a sentence."""
    said = []
    for part in PARTS:
        names = list(dict.fromkeys(track.instrument for track in tracks if track.part == part))
        players = " and ".join(names) + " kit" * (part == "drums")
        said.append(f"{part} on {players}" if names else f"no {part}")
    manner = f" as {', then '.join(idioms)}" if idioms else ""
    return f"Played{manner}: {', '.join(said)}."
