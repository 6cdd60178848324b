"""Cutting out the stretch to restyle, and joining the result back in without a seam."""

import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from ..errors import MSTError
from ..leadsheet import CURVE_STEP_S, Note, Track
from ..types import Audio, StemWaves
from .limits import MIN_SECONDS
from .loudness import CEILING

_CONTEXT_S = 4.0  # heard either side, so that notes and reverb already ring where a fade begins
_SHORTEST_FADE_S = 0.005  # a shorter one clicks
_WRAP_S = 0.12
_END_SLACK_S = 0.05  # an end typed from a rounded duration
_SLIVER_S = 0.02  # what an edge leaves of a note, if it is shorter, is not heard as one


class Region:
    """`start` to `end` seconds of `audio`, with a fade outside each. A loop's ends are joined.

    Positions are in samples. In a loop they may lie before 0 or past the end, and then wrap.
    """

    def __init__(
        self, audio: Audio, start: float, end: float | None, fade: float, loop: bool
    ) -> None:
        _require_inside(start, end, audio.duration_s)
        rate, length = audio.sample_rate, audio.waveform.shape[1]
        first, last = round(start * rate), length if end is None else min(length, round(end * rate))
        self.song, self._is_whole, self._loop = audio, (first, last) == (0, length), loop
        reach, context = round(fade * rate), round(_CONTEXT_S * rate)
        if loop:
            before = after = min(reach, (length - last + first) // 2)
            self._heard = first - before - context, last + after + context
        else:
            before, after = min(reach, first), min(reach, length - last)
            self._heard = max(0, first - before - context), min(length, last + after + context)
        self._changed = first - before, last + after
        shortest = round(_SHORTEST_FADE_S * rate)
        self._fades = (
            max(before, shortest) if loop or first > 0 else 0,
            max(after, shortest) if loop or last < length else 0,
        )
        self._inside, self.span_s = slice(first, last), (first / rate, last / rate)

    @property
    def is_silent(self) -> bool:
        return not any(self.inside(self.song).waveform.aminmax())

    def inside(self, whole: Audio) -> Audio:
        """The region alone."""
        return Audio(whole.waveform[:, self._inside], whole.sample_rate)

    @property
    def changed(self) -> slice:
        """The samples of the excerpt that reach the result."""
        return slice(*(position - self._heard[0] for position in self._changed))

    @property
    def heard_s(self) -> tuple[float, float]:
        """Where the excerpt lies in the whole."""
        first, last = self._heard
        return first / self.song.sample_rate, last / self.song.sample_rate

    def excerpt(self) -> Audio:
        """The region, its fades, and some of what surrounds them."""
        wave, (first, last) = self.song.waveform, self._heard
        cut = wave[:, self._wrapped(first, last)] if self._loop else wave[:, first:last]
        return Audio(cut, self.song.sample_rate)

    def song_time_s(self, time_s: Tensor) -> Tensor:
        """Times in the excerpt as times in the whole."""
        time_s = time_s + self._heard[0] / self.song.sample_rate
        return time_s % self.song.duration_s if self._loop else time_s

    def join(self, edited: Audio, stems: StemWaves | None = None) -> Audio:
        """The whole, with `edited` in place of the excerpt. Past the fades no sample changes.

        What remains of the whole is added to the stem `source`.
        """
        if self._is_whole and not self._loop:
            return edited
        join = self._looped if self._is_whole else self._spliced
        return Audio(join(edited.waveform, {} if stems is None else stems), edited.sample_rate)

    def place(self, tracks: Iterable[Track]) -> tuple[Track, ...]:
        """The notes of the excerpt that reach the result, at their times in the whole."""
        if self._is_whole and not self._loop:
            return tuple(tracks)
        placed = (
            track._replace(
                notes=tuple(sorted(self._placed(track))), pedal=tuple(sorted(self._pedal(track)))
            )
            for track in tracks
        )
        return tuple(track for track in placed if track.notes)

    def _laps(self) -> Iterator[tuple[float, float, float]]:
        """What moves a time in the excerpt into the whole, and the span that it may land in."""
        rate, length = self.song.sample_rate, self.song.waveform.shape[1]
        for lap in (-length, 0, length):
            first, last = max(self._changed[0] - lap, 0), min(self._changed[1] - lap, length)
            yield (self._heard[0] - lap) / rate, first / rate, last / rate

    def _pedal(self, track: Track) -> Iterator[tuple[float, float]]:
        for offset_s, first_s, last_s in self._laps():
            for down_s, up_s in track.pedal:
                span_s = max(down_s + offset_s, first_s), min(up_s + offset_s, last_s)
                if span_s[0] < span_s[1]:
                    yield span_s

    def _placed(self, track: Track) -> Iterator[Note]:
        """In a loop, a note that passes the end goes on as another at the start."""
        for offset_s, first_s, last_s in self._laps():
            for note in track.notes:
                start_s, end_s = note.start_s + offset_s, note.end_s + offset_s
                span_s = max(start_s, first_s), min(end_s, last_s)
                is_tail = track.part == "drums" and start_s < first_s - _SLIVER_S
                is_left = span_s == (start_s, end_s) or span_s[1] - span_s[0] >= _SLIVER_S
                if is_left and not is_tail:
                    yield cut_note(note._replace(start_s=start_s, end_s=end_s), *span_s)

    def _looped(self, edited: Tensor, stems: StemWaves) -> Tensor:
        """The loop begins with what followed its end, which soon gives way to its own start."""
        first, last = self.changed.start, self.changed.stop
        wrap = min(round(_WRAP_S * self.song.sample_rate), last - first)
        head, sequel = slice(first, first + wrap), slice(last, last + wrap)
        falling, rising = crossfade_gains(edited[:, sequel], edited[:, head])

        def looped(wave: Tensor) -> Tensor:
            start = falling * wave[:, sequel] + rising * wave[:, head]
            return torch.cat([start, wave[:, head.stop : last]], dim=1)

        for name, stem in stems.items():
            stems[name] = looped(stem)
        return looped(edited)

    def _spliced(self, edited: Tensor, stems: StemWaves) -> Tensor:
        whole, places, (rise, fall) = (
            self.song.waveform,
            self._wrapped(*self._changed),
            self._fades,
        )
        old, new = whole[:, places], edited[:, self.changed]
        old_gain, new_gain = torch.zeros(len(places)), torch.ones(len(places))
        if rise:
            old_gain[:rise], new_gain[:rise] = crossfade_gains(old[:, :rise], new[:, :rise])
        if fall:
            new_gain[-fall:], old_gain[-fall:] = crossfade_gains(new[:, -fall:], old[:, -fall:])
        old *= old_gain
        for name, stem in stems.items():
            own = stem[:, self.changed] * new_gain
            stems[name] = torch.zeros_like(whole).index_copy_(1, places, own)
        if stems:
            stems["source"] = whole.index_copy(1, places, old).add_(stems.get("source", 0))
        return whole.index_copy(1, places, old.addcmul_(new, new_gain))

    def _wrapped(self, first: int, last: int) -> Tensor:
        return torch.arange(first, last) % self.song.waveform.shape[1]


def cut_note(note: Note, start_s: float, end_s: float) -> Note:
    """`note` between other times. Its curve stays where it was, and holds its last value."""
    first = round((start_s - note.start_s) / CURVE_STEP_S)
    steps = range(first, first + max(1, math.ceil((end_s - start_s) / CURVE_STEP_S - 1e-6)))
    curve = note.curve and tuple(note.curve[min(step, len(note.curve) - 1)] for step in steps)
    return note._replace(start_s=start_s, end_s=end_s, curve=curve)


def crossfade_gains(leaving: Tensor, coming: Tensor) -> tuple[Tensor, Tensor]:
    """Gains for two (channels, samples) that keep the level, however alike the two are."""
    share = torch.linspace(0, torch.pi / 2, leaving.shape[1]).sin().square()
    mixed = torch.lerp(leaving, coming, share)
    likeness = (leaving * coming).sum() / (leaving.norm() * coming.norm() + 1e-20)
    power = 1 - 2 * share * (1 - share) * (1 - likeness.clamp(min=-0.5))
    lift = power.rsqrt() - 1
    # The plain mix cannot clip, so the lift is held to what keeps it that way.
    room = max(CEILING, float(mixed.abs().max())) - mixed.abs()
    gain = 1 + lift * (room / (mixed * lift).abs()).nan_to_num(1.0).min().clamp(max=1)
    return (1 - share) * gain, share * gain


def _require_inside(start: float, end: float | None, duration_s: float) -> None:
    for name, value in (("start", start), ("end", end)):
        if value is not None and value > duration_s + _END_SLACK_S:
            raise MSTError(
                f"{name} is {value:g} s, but the audio lasts only {duration_s:.2f} s; "
                "choose an earlier time."
            )
    if min(end or duration_s, duration_s) - start < MIN_SECONDS - 1e-9:
        raise MSTError(f"The region from {start:g} s must last at least {MIN_SECONDS} s; widen it.")
