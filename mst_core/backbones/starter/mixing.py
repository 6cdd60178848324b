"""From the notes that the band plays to a balanced mix and its stems."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...audio.cores import side_by_side
from ...audio.filters import Overlap
from ...audio.levels import BLOCKS_PER_S, apply_gain, block_size, plain_power
from ...audio.memory import trim_heap
from ...leadsheet import PARTS, Arrangement, Track
from ...types import Audio, Played
from . import balance
from .orchestra import shipped_orchestra
from .room import PLAIN_ROOM, Room, reverberate
from .sounds import Instruments, Performer, Rendition, restruck, sustained
from .voices import SYNTH_RATE_HZ

_PIECE_BLOCKS = 200  # made at a time; at least `balance.RIDE_BLOCKS`
_PIECES_UNTRIMMED = 4
_SENDS = {"melody": 1.0, "chords": 1.0, "bass": 0.5, "drums": 0.6}  # each part's share of reverb
_BRIEF_BLOCKS = 80
_INAUDIBLE = 1e-3  # the gain under which a note counts as not played


class MixSettings(NamedTuple):
    """How the band is mixed from `start_s` until the next settings."""

    start_s: float
    tone: float  # -1 (dark) to 1 (bright)
    reverb_s: float
    reverb_level: float
    lead_db: float  # how far the tune stands in front of the loudest other part, 0 or more
    gains_db: Mapping[str, float]  # what the user asked of any of `PARTS`, on top of that balance
    follow: float = 1.0  # how closely the level follows the source's, from 0 to 1


def mix_down(
    orchestra: Instruments,
    tracks: Sequence[Track],
    settings: Sequence[MixSettings],
    source: Audio,
    tuning: float,
    stems: bool = False,
) -> Played:
    """`tracks` in stereo, balanced, with the length and the dynamics of `source`.

    The rate is 48 kHz for a source at a multiple of that, and otherwise `SYNTH_RATE_HZ`. The
    tracks come back with the velocities and volumes that they are heard at.
    """
    rate = 48_000 if source.sample_rate % 48_000 == 0 else SYNTH_RATE_HZ
    samples = math.ceil(source.waveform.shape[1] * rate / source.sample_rate)
    size, timeline = block_size(rate), _Timeline(settings, math.ceil(samples / block_size(rate)))
    tracks = [track for track in tracks if track.notes]
    channels = [_Strip(orchestra, track, tuning, rate) for track in tracks]
    levels = side_by_side(lambda channel: channel.loudness(timeline), channels)
    for channel, gain in zip(channels, balance.track_gains(tracks, levels), strict=True):
        channel.gain = gain

    lead = 10 ** (timeline.curve([s.lead_db for s in settings]) / 20)
    faders = {
        part: 10 ** (timeline.curve([s.gains_db.get(part, 0.0) for s in settings]) / 20)
        for part in PARTS
    }
    faders["melody"] *= lead
    mix = torch.zeros(2, samples)
    parts = {part: torch.zeros(2, samples) for part in PARTS if stems}
    power, ride = np.zeros((len(PARTS), 2, timeline.blocks + 1)), np.ones(timeline.blocks + 1)
    for part, first, piece in _ridden(channels, timeline, rate, samples, power, ride):
        edges = slice(first, first + _PIECE_BLOCKS + 1)
        apply_gain(piece, faders[part][edges] * (ride[edges] if part == "melody" else 1), size)
        for bus in (mix, parts[part]) if stems else (mix,):
            bus[:, first * size :][:, : piece.shape[1]] += piece

    # What the user asked of a part is left out here, or the others would make up for it.
    ours = power[0, 0] * (lead * ride) ** 2 + power[1:, 0].sum(axis=0)
    swell = _following(ours[:-1], source) ** timeline.curve([s.follow for s in settings])
    for bus in (mix, *parts.values()):
        apply_gain(bus, swell, size)
    faders["melody"] *= ride
    heard = _as_heard(channels, {part: fader * swell for part, fader in faders.items()})
    remarks = tuple(dict.fromkeys(c.player.remark for c in channels if c.player.remark))
    return Played(Audio(mix, rate), parts, heard, remarks)


def play_arrangement(arrangement: Arrangement, duration_s: float) -> Audio:
    """`arrangement` as it stands, in a dry room, on the shipped voices. No network is loaded."""
    rate, tuning = SYNTH_RATE_HZ, arrangement.sheet.tuning
    size, mix = block_size(rate), torch.zeros(2, round(duration_s * rate))
    tracks = [track for track in arrangement.tracks if track.notes]
    bus = _Bus([_Strip(shipped_orchestra(), track, tuning, rate) for track in tracks], 1.0, rate)
    for piece in mix.split(_PIECE_BLOCKS * size, dim=1):
        if (wet := bus.read(piece.shape[1], {PLAIN_ROOM: np.ones(1)})) is not None:
            piece += wet
    return Audio(mix, rate)


class _Timeline:
    """The settings at the edges of `blocks` blocks. A change is complete by its `start_s`."""

    def __init__(self, settings: Sequence[MixSettings], blocks: int) -> None:
        starts = [math.floor(s.start_s * BLOCKS_PER_S + 1e-6) for s in settings]
        self.blocks, self._rooms = blocks, list[Room]()
        for own, first, end in zip(settings, starts, [*starts[1:], math.inf], strict=True):
            room = Room(own.tone, own.reverb_s, own.reverb_level)
            # Each room costs a convolution, and a morph passes through a new one on every bar.
            is_passed = (
                self._rooms and end - first < _BRIEF_BLOCKS and room.is_like(self._rooms[-1])
            )
            self._rooms.append(self._rooms[-1] if is_passed else room)
        self._which = (np.searchsorted(starts, np.arange(blocks + 1), "right") - 1).clip(min=0)

    def curve(self, values: Sequence[float]) -> np.ndarray:
        """(blocks + 1,), given a value for each of the settings."""
        return np.array(values, float)[self._which]

    def rooms(self, first: int, blocks: int) -> dict[Room, np.ndarray]:
        """Each room's share of the sound, at the edges of those blocks."""
        which = self._which[min(first, self.blocks) :][: blocks + 1]
        shares: dict[Room, np.ndarray] = {}
        for index in np.unique(which):
            shares[self._rooms[index]] = shares.get(self._rooms[index], 0.0) + (which == index)
        return shares


class _Strip:
    """A channel strip: one track, with its player and its gain."""

    def __init__(self, orchestra: Instruments, track: Track, tuning: float, rate: int) -> None:
        self.track, self.notes, self._rate = (
            track,
            restruck(sustained(track.notes, track.pedal)),
            rate,
        )
        self.player: Performer = orchestra.player(
            track._replace(notes=tuple(self.notes)), tuning, rate
        )
        self.gain = track.volume**2

    def loudness(self, timeline: _Timeline) -> np.ndarray:
        """Measured on a sample of its notes, in the room that the middle one is played in."""
        middle = int(self.notes[len(self.notes) // 2].start_s * BLOCKS_PER_S)
        rooms, notes, rate = timeline.rooms(middle, 0), balance.sample_of(self.notes), self._rate
        samples = round(max(0.4, *(note.end_s for note in notes)) * rate)
        dry = Rendition(self.player, notes, rate).read(samples)
        if self.notes[0].start_s * BLOCKS_PER_S > _PIECE_BLOCKS:  # a storyboard has many tracks
            self.player.forget()
        if dry is None:
            return np.zeros(2)
        wet = reverberate(dry, rooms, _SENDS[self.track.part], rate)[:, :samples]
        return balance.loudness(balance.powers(wet, rate))


class _Bus:
    """Some tracks at their gains, heard through the room, and read piece after piece."""

    def __init__(self, channels: Sequence[_Strip], send: float, rate: int) -> None:
        self._takes = [(Rendition(c.player, c.notes, rate), c.gain) for c in channels]
        self._send, self._rate, self._overlap = send, rate, Overlap()
        self._is_ringing = False

    def read(self, samples: int, rooms: Mapping[Room, np.ndarray]) -> Tensor | None:
        """(2, `samples`), or None if they are silent."""
        dry = None
        for take, gain in self._takes:
            if (own := take.read(samples)) is not None:
                dry = own.mul_(gain) if dry is None else torch.add(dry, own, alpha=gain)
        was_ringing, self._is_ringing = self._is_ringing, dry is not None
        if dry is None:
            return self._overlap(torch.zeros(2, samples), samples) if was_ringing else None
        return self._overlap(reverberate(dry, rooms, self._send, self._rate), samples)


def _ridden(
    channels: Sequence[_Strip],
    timeline: _Timeline,
    rate: int,
    samples: int,
    power: np.ndarray,
    ride: np.ndarray,
) -> Iterator[tuple[str, int, Tensor]]:
    """Each piece of each part, with its first block. It fills in `power` and `ride` as it goes.

    The tune's pieces come one late, as its fader depends on what follows.
    """
    size, reach = block_size(rate), balance.RIDE_BLOCKS
    buses = [_Bus([c for c in channels if c.track.part == p], _SENDS[p], rate) for p in PARTS]
    tunes = (c for c in channels if c.track.part == "melody")
    plays = balance.sounding((note for c in tunes for note in c.track.notes), len(ride))

    def read(index: int, first: int) -> Tensor | None:
        count = min(_PIECE_BLOCKS * size, samples - first * size)
        if (piece := buses[index].read(count, timeline.rooms(first, _PIECE_BLOCKS))) is not None:
            power[index, :, first : first + math.ceil(count / size)] = balance.powers(piece, rate)
        return piece

    def tune(first: int, piece: Tensor | None) -> Iterator[tuple[str, int, Tensor]]:
        near = slice(max(0, first - reach), first + _PIECE_BLOCKS + reach)
        gains = balance.ride(power[0, :, near], power[1:, :, near], plays[near])
        ride[first : first + _PIECE_BLOCKS + 1] = gains[first - near.start :][: _PIECE_BLOCKS + 1]
        if piece is not None:
            yield "melody", first, piece

    waiting: tuple[int, Tensor | None] | None = None
    for first in range(0, timeline.blocks, _PIECE_BLOCKS):
        if first % (_PIECES_UNTRIMMED * _PIECE_BLOCKS) == 0:
            trim_heap(samples / rate)
        melody, *backing = side_by_side(read, range(len(PARTS)), [first] * len(PARTS))
        for part, piece in zip(PARTS[1:], backing, strict=True):
            if piece is not None:
                yield part, first, piece
        if waiting:
            yield from tune(*waiting)
        waiting = first, melody
    if waiting:
        yield from tune(*waiting)


def _following(ours: np.ndarray, source: Audio) -> np.ndarray:
    """At the edges of the blocks, the gain that gives the power `ours` the source's dynamics."""
    size = block_size(source.sample_rate)
    theirs = plain_power(source.waveform, size).mean(axis=0)
    middles = np.arange(len(ours)) + 0.5
    per_block = size * BLOCKS_PER_S / source.sample_rate
    theirs = np.interp(middles, (np.arange(len(theirs)) + 0.5) * per_block, theirs)
    return np.interp(np.arange(len(ours) + 1), middles, balance.dynamics(ours, theirs))


def _as_heard(channels: Sequence[_Strip], gains: Mapping[str, np.ndarray]) -> tuple[Track, ...]:
    """The tracks with each part's changing gain in their velocities, and the rest as volume.

    The kits share one MIDI channel, and so one volume.
    """
    levels = []
    for channel in channels:
        starts_s, ends_s, _, own = np.array([note[:4] for note in channel.track.notes]).T
        curve = gains[channel.track.part]
        edges_s = np.arange(len(curve)) / BLOCKS_PER_S
        gain = np.maximum(
            *(np.interp(t, edges_s, curve) for t in (starts_s, (starts_s + ends_s) / 2))
        )
        is_heard = (gain > _INAUDIBLE * curve.max()) & (starts_s < edges_s[-1])
        levels.append(own * np.sqrt(channel.gain * gain) * is_heard)

    def volume(channel: _Strip, own: np.ndarray) -> float:
        """What leaves its usual velocity as it was written, with none above 1."""
        written = np.array([note.level for note in channel.track.notes])
        return max(own.max(), np.median(own[own > 0] / written[own > 0])) if own.any() else 0.0

    volumes = list(map(volume, channels, levels))
    is_kit = [channel.track.part == "drums" for channel in channels]
    kits = max((own for own, kit in zip(volumes, is_kit, strict=True) if kit), default=0.0)
    tracks = []
    for channel, own, level, kit in zip(channels, volumes, levels, is_kit, strict=True):
        if level.any():
            own = kits if kit else own
            scaled = zip(channel.track.notes, (level / own).tolist(), strict=True)
            notes = tuple(note._replace(level=x) for note, x in scaled if x)
            tracks.append(channel.track._replace(notes=notes, volume=float(own / max(volumes))))
    return tuple(tracks)
