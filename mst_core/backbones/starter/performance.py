"""What a latent's sheet asks the band to play: who has which notes, how loudly, in what room."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...audio.regions import cut_note
from ...features.rolls import (
    LOW_PITCH,
    Notes,
    find_notes,
    inside_roll,
    nearby_max,
    peaks,
    smoothed,
)
from ...features.spectrum import FRAME_RATE_HZ
from ...leadsheet import Note, Track
from .latent import PARTS, Sheet, by_trait
from .melody import articulated, octave_shift, read_melody, register_shift
from .orchestra import MAX_NOTE_FRAMES, Orchestra
from .palette import BENDING, DRUMS, INSTRUMENTS, KITS, TRAITS, midi_program

_DOUBLE_GAIN = 0.6
_TONES = {"neutral": 0.0, "dark": -1.0, "warm": -0.5, "bright": 0.5, "brilliant": 1.0}
# (seconds to die away, level beside the direct sound)
_SPACES = {"room": (0.7, 0.3), "dry": (0.3, 0.12), "hall": (1.7, 0.5), "cathedral": (3.2, 0.85)}
# For each balance: a factor on the tune's heard amplitude, and the least power that the tune has
# beside the backing around it.
_BALANCES = {"even": (1.0, 1.0), "lead": (1.3, 1.3), "backing": (0.8, 0.8)}
_MASKING = {"chords": 1.0, "bass": 0.5}  # how much each part's power counts in that backing
_SKANK_FRAMES = 4 * FRAME_RATE_HZ
_AROUND_FRAMES = 15
_ATTACK_FRAMES = 20  # a tune that dies away is judged by this much of each note
_LEAST_POWER = 0.25  # nor is a faint instrument made up for beyond this
_HIT_S = 0.1  # a drum's note, which says nothing of how long it rings
_QUIETEST = 1e-5  # the amplitude of a note that is not worth playing


class Player(NamedTuple):
    """One instrument's share of one part."""

    part: str  # melody, chords or bass
    instrument: str
    is_double: bool
    which: Tensor  # of its part's notes
    notes: Notes  # the same, in the rows of the pitches that they sound at
    weights: Tensor  # its share of each one's amplitude


class Performance:
    """An unbatched sheet as it is played. A trait between two options is layered or averaged.

    Traits may change over time, and a note is played by the instruments of the frame where it
    starts. `timing`, (frames,), is how far from each frame, in frames, a note there really begins.
    `written` is the lead sheet's melody.
    """

    def __init__(
        self, orchestra: Orchestra, sheet: Sheet, timing: Tensor, written: Sequence[Note] = ()
    ) -> None:
        weights = by_trait(sheet.traits.detach().T)
        shares = {trait: _shares(TRAITS[trait], weights[trait]) for trait in TRAITS}
        self._frames = frames = len(timing)
        self._starts_s = ((torch.arange(frames) + timing.double()) / FRAME_RATE_HZ).clamp(min=0)

        heard = read_melody(sheet.notes, self._starts_s, written)
        manners = weights["lead_manner"][_on_frames(heard, frames).start].argmax(dim=1).tolist()
        self._melody = articulated(heard, [TRAITS["lead_manner"][index] for index in manners])
        self._tune = tune = _on_frames(self._melody, frames)
        louder, prominence = _mean(shares["balance"], _BALANCES)[:, tune.start]
        self._tune_gains = louder * torch.tensor([note.level for note in self._melody]).square()
        register = TRAITS["register"][int(weights["register"].sum(dim=0).argmax())]
        self.players = self._soloists(_layers(shares["lead"], shares["double"]), register)

        self._backing = {}
        for part in _MASKING:
            held, struck = sheet.played.detach()[PARTS.index(part) :: len(PARTS)][:2]
            self._backing[part] = notes = _backing_notes(held, struck)
            self.players += map(_in_range, _players(part, notes, _layers(shares[part])))
        self._cells = {part: _cells(notes, frames) for part, notes in self._backing.items()}
        powers = self._powers(orchestra)
        self._masking = {part: weight * powers[part] for part, weight in _MASKING.items()}
        self._prominence = prominence / powers["melody"].clamp(min=_LEAST_POWER)

        drums = sheet.drums.detach()
        self.hits = peaks(drums, 0.2, 1) * drums.clamp(max=1.2).square()  # (drums, frames)
        self.hits[0] *= ~_skank(sheet.pulse.detach())
        self.kits = shares["kit"]  # each one's share of each frame
        tones = {name: (tone,) for name, tone in _TONES.items()}
        # (3, frames): the fields of `Room`
        self.rooms = torch.cat([_mean(shares["tone"], tones), _mean(shares["space"], _SPACES)])

    def gains(self, levels: Tensor) -> dict[str, Tensor]:
        """The amplitude of each note of each part, for played `levels`, (pitches, frames).

        Differentiable. The tune is as loud as it was heard, or as it must be to stay in front.
        """
        gains, cells = {}, levels.flatten()
        changes = torch.zeros(self._frames + 1, dtype=torch.float64)
        for part, notes in self._backing.items():
            note, cell = self._cells[part]
            sums = cells.new_zeros(len(notes.row)).index_add(0, note, cells.index_select(0, cell))
            gains[part] = (sums / notes.frames).clamp(0, 2).square()
            power = self._masking[part] * gains[part].double().square()
            changes = changes.index_add(0, notes.start, power)
            changes = changes.index_add(0, notes.start + notes.frames, -power)
        energy = functional.pad(changes.cumsum(0).cumsum(0), (1, 0))
        first = (self._tune.start - _AROUND_FRAMES).clamp(min=0)
        end = (self._tune.start + self._tune.frames + _AROUND_FRAMES).clamp(max=self._frames)
        backing = ((energy[end] - energy[first]) / (end - first)).float().clamp(min=1e-12)
        return gains | {"melody": self._tune_gains.maximum((self._prominence * backing).sqrt())}

    def tracks(self, levels: Tensor, end_s: float) -> list[Track]:
        """Every note and drum hit that starts before `end_s`. A level may be above 1."""
        gains, tracks = self.gains(levels), []
        for player in self.players:
            amplitudes = gains[player.part][player.which] * player.weights
            notes = self._notes(player, amplitudes)
            name = player.instrument
            tracks.append(Track(player.part, name, midi_program(name), notes, player.is_double))
        tracks += self._drummers()
        ended = (track._replace(notes=_playable(track.notes, end_s)) for track in tracks)
        return [track for track in ended if track.notes]

    def _powers(self, orchestra: Orchestra) -> dict[str, Tensor]:
        """The mean power of each note of each part at an amplitude of 1, over all its players."""
        written = {"melody": self._tune, **self._backing}
        powers = {part: torch.zeros(len(notes.row)) for part, notes in written.items()}
        for part, name, _, which, notes, weights in self.players:
            frames = notes.frames.clamp(max=_ATTACK_FRAMES) if part == "melody" else notes.frames
            energy = orchestra.outline(name)[1].cumsum(dim=1)[inside_roll(notes.row), frames - 1]
            powers[part][which] += weights.square() * energy / frames
        return powers

    def _soloists(self, layers: Mapping[str, Tensor], register: str) -> list[Player]:
        """The tune's players. It changes octave only where a new instrument cannot reach it."""
        players = _players("melody", self._tune, layers)
        if not players:
            return []
        own = [[self._melody[index] for index in player.which.tolist()] for player in players]
        leads = [pair for pair in zip(players, own, strict=True) if not pair[0].is_double]
        common = octave_shift(
            [note for _, notes in leads for note in notes],
            [player.instrument for player, notes in leads for _ in notes],
            register_shift(self._melody, register),
        )
        shifts = {}
        for name in {player.instrument for player in players}:
            mine = [
                n
                for p, notes in zip(players, own, strict=True)
                if p.instrument == name
                for n in notes
            ]
            shifts[name] = octave_shift(mine, [name] * len(mine), common)
        return [
            player._replace(
                notes=player.notes._replace(row=player.notes.row + shifts[player.instrument])
            )
            for player in players
        ]

    def _notes(self, player: Player, amplitudes: Tensor) -> tuple[Note, ...]:
        pitches, levels = (player.notes.row + LOW_PITCH).tolist(), amplitudes.sqrt().tolist()
        if player.part == "melody":
            bends = player.instrument in BENDING
            tune = (self._melody[index] for index in player.which.tolist())
            return tuple(
                Note(note.start_s, note.end_s, pitch, level, note.curve if bends else ())
                for note, pitch, level in zip(tune, pitches, levels, strict=True)
            )
        starts_s = self._starts_s[player.notes.start]
        ends_s = starts_s + player.notes.frames.double() / FRAME_RATE_HZ
        return tuple(map(Note, starts_s.tolist(), ends_s.tolist(), pitches, levels))

    def _drummers(self) -> Iterable[Track]:
        drum, frame = self.hits.nonzero(as_tuple=True)
        keys = torch.tensor(list(DRUMS.values()))[drum]
        hits = Notes(keys, frame, torch.ones_like(frame))
        for player in _players("drums", hits, self.kits):
            levels = (self.hits[drum, frame][player.which] * player.weights).sqrt()
            starts_s = self._starts_s[player.notes.start]
            columns = starts_s, starts_s + _HIT_S, player.notes.row, levels
            notes = tuple(map(Note, *(column.tolist() for column in columns)))
            yield Track(
                "drums", player.instrument, KITS[player.instrument], notes, player.is_double
            )


def _skank(pulse: Tensor) -> Tensor:
    """The offbeats of any stretch that leans on them more than on its beats.

    The kick follows the source's syncopations, but these are a texture, and it stays off them.
    """
    accent, offbeats = nearby_max(pulse[0], 1), (pulse[3] > 0.5).float()
    beats = (pulse[1:3].amax(dim=0) > 0.5).float()
    off, on = (
        smoothed(accent * marks, _SKANK_FRAMES) / (smoothed(marks, _SKANK_FRAMES) + 1e-6)
        for marks in (offbeats, beats)
    )
    return (off > 1.2 * on) & (nearby_max(offbeats, 2) > 0)


def _shares(options: tuple[str, ...], weights: Tensor) -> dict[str, Tensor]:
    """At each frame, the best option and the runner-up if it is close enough to hear.

    `weights` is (frames, options), and the shares of a frame sum to 1.
    """
    top, chosen = weights.topk(2)
    best, second = top.T
    share = torch.where((second > 0.1 * best) & (best > 0), second / (best + second), 0.0)
    shares = torch.stack([1 - share, share], dim=1)
    return {
        options[index]: (shares * (chosen == index)).sum(dim=1)
        for index in chosen[shares > 0].unique().tolist()
    }


def _mean(shares: Mapping[str, Tensor], values: Mapping[str, tuple[float, ...]]) -> Tensor:
    """(values, frames): the options' `values`, weighted by their `shares`."""
    return torch.stack([s * torch.tensor(values[name])[:, None] for name, s in shares.items()]).sum(
        0
    )


def _layers(shares: Mapping[str, Tensor], doubles: Mapping[str, Tensor] = {}) -> dict[str, Tensor]:
    """Each instrument's amplitude at each frame. A part's power is the same however it is shared."""
    layers = {name: share.sqrt() for name, share in shares.items()}
    for name, share in doubles.items():
        own = layers.get(name, 0 * share)
        layers[name] = own.where(own > 0, _DOUBLE_GAIN * share.sqrt())
    layers.pop("none", None)
    return layers


def _players(part: str, notes: Notes, layers: Mapping[str, Tensor]) -> list[Player]:
    """Each note belongs to its loudest layer, and any other layer doubles it."""
    weights = torch.stack([layer[notes.start] for layer in layers.values()])
    loudest, players = weights.argmax(dim=0), []
    for index, name in enumerate(layers):
        for is_double in (False, True):
            which = ((weights[index] > 0) & ((loudest != index) == is_double)).nonzero()[:, 0]
            if len(which):
                own = notes.where(which), weights[index, which]
                players.append(Player(part, name, is_double, which, *own))
    return sorted(players, key=lambda player: player.is_double)


def _in_range(player: Player) -> Player:
    """A backing note outside its instrument's range moves into it by the fewest octaves."""
    instrument, pitch = INSTRUMENTS[player.instrument], player.notes.row + LOW_PITCH
    low, high = instrument.low, instrument.high
    pitch = torch.where(pitch < low, low + (pitch - low) % 12, pitch)
    pitch = torch.where(pitch > high, high - (high - pitch) % 12, pitch)
    return player._replace(notes=player.notes._replace(row=pitch - LOW_PITCH))


def _backing_notes(held: Tensor, struck: Tensor) -> Notes:
    starts = peaks(struck, 0.35, 1)
    sounding = (held > 0.5) | starts
    notes = find_notes(sounding, starts)
    # A drone is struck again rather than synthesised without end.
    note, row, frame = notes.cells()
    starts[row, frame] = (frame - notes.start[note]) % MAX_NOTE_FRAMES == 0
    notes = find_notes(sounding, starts)
    return notes.where(notes.frames >= 2)


def _on_frames(notes: Sequence[Note], frames: int) -> Notes:
    spans_s = torch.tensor([note[:2] for note in notes], dtype=torch.float64).view(-1, 2)
    start, end = (spans_s * FRAME_RATE_HZ).round().long().T
    start = start.clamp(max=frames - 1)
    rows = torch.tensor([note.pitch - LOW_PITCH for note in notes], dtype=torch.long)
    return Notes(rows, start, (end.clamp(max=frames) - start).clamp(min=1))


def _cells(notes: Notes, frames: int) -> tuple[Tensor, Tensor]:
    """For each frame of each note: the note, and its place in a flattened roll."""
    note, row, frame = notes.cells()
    return note, row * frames + frame


def _playable(notes: Iterable[Note], end_s: float) -> tuple[Note, ...]:
    """`notes` in order and up to `end_s`, as one player can play them and MIDI can hold them.

    A key is released before it is struck again, and struck once for notes that start together.
    """
    keys: dict[int, list[Note]] = defaultdict(list)
    for note in sorted(notes):
        if note.start_s >= end_s or note.level**2 < _QUIETEST:
            continue
        played = keys[note.pitch]
        if played and played[-1].end_s > note.start_s:
            held = played.pop()
            note = note._replace(end_s=max(note.end_s, held.end_s))
            if held.start_s < note.start_s:
                played.append(held._replace(end_s=note.start_s))
            else:
                note = note._replace(level=(held.level**4 + note.level**4) ** 0.25)
        played.append(note if note.end_s <= end_s else cut_note(note, note.start_s, end_s))
    return tuple(sorted(note for played in keys.values() for note in played))
