"""The band on the user's own soundfont."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ...audio.soundfonts import KIT_BANK, Preset, SoundfontFile
from ...leadsheet import Note, Track
from .palette import KIT, nearest_drum
from .players import attack_level, choked, hit_sound, random_for, sides, stage_pan, uneven
from .sounds import Instruments, Performer, Sound

_FAMILY = 8  # General MIDI's programs come in families of this many
_PROBE_S, _PROBE_VELOCITY = 0.1, 0.75
_HIT_S = 1.0  # a drum's key is held this long, as some kits stop the sound when it comes up
_DRUM_VELOCITIES = 16


class SampledBand:
    """Plays each track on its General MIDI preset in `font`, or on the nearest that it has.

    `own` plays the drums if the font has no kit, and the rest if it has nothing else.
    """

    def __init__(self, font: SoundfontFile, own: Instruments) -> None:
        self._font, self._own = font, own

    def player(self, track: Track, tuning: float, rate: int) -> Performer:
        font, is_drums = self._font, track.part == "drums"
        wanted = track.instrument + " kit" * is_drums
        presets = [preset for preset in font.presets if (preset.bank == KIT_BANK) == is_drums]
        if not presets:
            player = self._own.player(track, tuning, rate)
            player.remark = f"{font.name} has no {wanted}, so the starter's own plays."
            return player
        preset = min(presets, key=lambda preset: _distance(preset, track.program))
        player = (
            SampledDrummer(font, preset, track, rate)
            if is_drums
            else SamplePlayer(font, preset, track, tuning, rate)
        )
        if preset.program != track.program:
            said = f"{font.name} has no {wanted}, so its {preset.name} plays."
            player.remark = f"{said} {player.remark}".strip()
        return player


class SamplePlayer(Performer):
    channels = 2

    def __init__(
        self, font: SoundfontFile, preset: Preset, track: Track, tuning: float, rate: int
    ) -> None:
        self._font, self._preset, self._track = font, preset, track
        self._tuning, self._rate = tuning, rate
        # A key that the preset lacks is played by the nearest that it has, tuned to the pitch.
        sounds = cache(lambda key: _sounds(font, preset, key, rate))
        self._keys = {
            pitch: next(filter(sounds, sorted(range(128), key=lambda key: abs(key - pitch))), pitch)
            for pitch in {note.pitch for note in track.notes}
        }

    def sounds(self, notes: Sequence[Note]) -> Iterator[Sound]:
        random, rate = random_for(self._track), self._rate
        for note in notes:
            key, held = self._keys[note.pitch], round((note.end_s - note.start_s) * rate)
            semitones = [bend + self._tuning + note.pitch - key for bend in note.curve or (0.0,)]
            velocity = min(max(note.level, 1 / 127), 1.0)
            wave = self._font.play(self._preset, key, velocity, held, rate, semitones)
            gain = note.level**2 / velocity * uneven(random)
            weights = gain * np.diagflat(sides(stage_pan(self._track, note.pitch)))
            yield Sound(round(note.start_s * rate), wave, weights)


class SampledDrummer(Performer):
    """Each drum is set to its level in `KIT`, as TinySoundFont misjudges a kit's own levels."""

    channels = 2

    def __init__(self, font: SoundfontFile, preset: Preset, track: Track, rate: int) -> None:
        self._track, self._rate = track, rate
        self._hit = cache(
            lambda key, velocity: font.play(preset, key, velocity, round(_HIT_S * rate), rate)
        )
        self._keys: dict[int, tuple[int, float]] = {}  # for each key: what plays it, and how loud
        for wanted in {note.pitch for note in track.notes}:
            drum = KIT[nearest_drum(wanted)]
            like = wanted, drum.key, *drum.like, KIT.get(drum.stand_in, drum).key
            for key in (key for key in like if _sounds(font, preset, key, rate)):
                level = attack_level(self._hit(key, _PROBE_VELOCITY), rate)
                self._keys[wanted] = (
                    key,
                    10 ** (drum.gain_db / 20) * _PROBE_VELOCITY / (level + 1e-9),
                )
                break
        missing = {nearest_drum(note.pitch) for note in track.notes if note.pitch not in self._keys}
        if missing:
            self.remark = f"The kit of {font.name} has no {' or '.join(sorted(missing))}."

    def forget(self) -> None:
        self._hit.cache_clear()

    def sounds(self, notes: Sequence[Note]) -> Iterator[Sound]:
        random, rate = random_for(self._track), self._rate
        for note, most in zip(notes, choked(notes, rate), strict=True):
            if note.pitch in self._keys:
                key, gain = self._keys[note.pitch]
                step = min(max(1, round(note.level * _DRUM_VELOCITIES)), _DRUM_VELOCITIES)
                velocity = step / _DRUM_VELOCITIES
                gain *= note.level**2 / velocity * uneven(random)
                weights = gain * np.eye(2, dtype=np.float32)
                start = round(note.start_s * rate)
                yield hit_sound(start, self._hit(key, velocity), weights, most, rate)


def _distance(preset: Preset, program: int) -> tuple[int, int]:
    """The program itself is best, then its family, and then the first, which is often a piano."""
    is_related = preset.program // _FAMILY == program // _FAMILY
    return abs(preset.program - program) if is_related else _FAMILY + preset.program, preset.bank


def _sounds(font: SoundfontFile, preset: Preset, key: int, rate: int) -> bool:
    return bool(font.play(preset, key, _PROBE_VELOCITY, round(_PROBE_S * rate), rate).any())
