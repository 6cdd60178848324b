"""Reading SF2 and SF3 soundfonts, and playing single notes on them through TinySoundFont."""

import os
import struct
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import MSTError, bare_name
from ..files import open_input
from ..leadsheet import CURVE_STEP_S
from .sf2 import with_open_filters

SOUNDFONT_SUFFIXES = (".sf2", ".sf3")
KIT_BANK = 128
_MOST_BYTES = 2 * 10**9  # TinySoundFont counts them in a signed 32-bit number
_BEND_STEP_S = 0.005
_TAIL_STEP_S, _LONGEST_TAIL_S = 0.25, 4.0
_DIED_AWAY = 1e-3  # of a note's peak


class Preset(NamedTuple):
    bank: int
    program: int
    position: int  # in the file's list
    name: str


class SoundfontFile:
    """A soundfont in memory. Each note gets a synthesiser of its own, so threads may share it."""

    def __init__(self, path: Path) -> None:
        # Its public class can neither list the presets nor share their samples.
        from tinysoundfont import _tinysoundfont as library

        self.name, self._library = bare_name(path), library
        try:
            self._font = library.SoundFont(with_open_filters(memoryview(path.read_bytes())))
        except (RuntimeError, ValueError, struct.error) as error:
            raise _damaged(path) from error
        self.presets = sorted(map(self._preset, range(self._font.get_preset_count())))
        if not self.presets:
            raise MSTError(f"{self.name} holds no instruments; choose another soundfont.")

    def play(
        self,
        preset: Preset,
        key: int,
        velocity: float,
        held: int,
        rate: int,
        semitones: Sequence[float] = (0.0,),
    ) -> np.ndarray:
        """(2, samples): `key` held for `held` samples, and released until it has died away.

        It is bent by `semitones`, one every `CURVE_STEP_S`. The amplitude goes with `velocity`.
        """
        synth = self._synth(preset.position, rate)

        def render(samples: int) -> np.ndarray:
            frames = np.empty((samples, 2), np.float32)
            synth.render(frames.data.cast("B"), False)
            return frames

        step = round(_BEND_STEP_S * rate) if len(semitones) > 1 else max(held, 1)
        starts = np.arange(0, max(held, 1), step)
        knots = np.arange(len(semitones)) * (CURVE_STEP_S * rate)
        bends = np.interp(starts + step / 2, knots, semitones).tolist()
        synth.channel_set_tuning(0, bends[0])
        synth.channel_note_on(0, key, velocity)
        pieces = []
        for start, bend in zip(starts.tolist(), bends, strict=True):
            synth.channel_set_tuning(0, bend)
            pieces.append(render(max(1, min(step, held - start))))
        synth.channel_note_off(0, key)
        peak = max(np.abs(piece).max() for piece in pieces)
        for _ in range(round(_LONGEST_TAIL_S / _TAIL_STEP_S)):
            pieces.append(tail := render(round(_TAIL_STEP_S * rate)))
            peak = max(peak, np.abs(tail).max())
            if np.abs(tail[len(tail) // 2 :]).max() <= _DIED_AWAY * peak:
                break
        pieces[-1] *= np.linspace(2, 0, len(pieces[-1]), dtype=np.float32).clip(max=1)[:, None]
        return np.ascontiguousarray(np.concatenate(pieces).T)

    def _synth(self, position: int, rate: int) -> Any:
        synth = self._library.SoundFont(self._font)
        synth.set_output(self._library.OutputMode.StereoInterleaved, rate, 0.0)
        synth.channel_set_preset_index(0, position)
        return synth

    def _preset(self, position: int) -> Preset:
        program = self._synth(position, 44_100).channel_get_preset_number(0)
        banks = (
            b for b in range(KIT_BANK + 1) if self._font.get_preset_index(b, program) == position
        )
        bank = next(banks, KIT_BANK + 1)
        try:
            name = " ".join(self._font.get_preset_name(position).split())
        except UnicodeDecodeError:
            name = ""
        return Preset(bank, program, position, name or f"preset {program + 1}")


def require_soundfont(path: Path) -> None:
    """Refuse a file that cannot be played, by its first bytes alone."""
    with open_input(path) as file:
        header, size = file.read(12), os.fstat(file.fileno()).st_size
    if (header[:4], header[8:]) != (b"RIFF", b"sfbk"):
        raise MSTError(f"{bare_name(path)} is not a soundfont; give an .sf2 or .sf3 file.")
    if int.from_bytes(header[4:8], "little") > size:
        raise _damaged(path)
    if size > _MOST_BYTES:
        raise MSTError(f"{bare_name(path)} is over the limit of 2 GB; choose a smaller soundfont.")
    if find_spec("tinysoundfont") is None:
        # It lists PyAudio, which is only for live sound and needs PortAudio to build.
        raise MSTError("A soundfont needs its player; run pip install --no-deps tinysoundfont.")


def load_soundfont(path: str | os.PathLike[str]) -> SoundfontFile:
    """The latest one stays in memory."""
    path = Path(path).expanduser()
    require_soundfont(path)
    status = path.stat()
    return _cached(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _cached(path: Path, written: int, size: int) -> SoundfontFile:
    return SoundfontFile(path)


def _damaged(path: Path) -> MSTError:
    return MSTError(f"The soundfont {bare_name(path)} is damaged or cut short; download it again.")
