"""A soundfont whose every preset is a known tone, written by the SoundFont 2.01 specification."""

import importlib.util
import struct

import numpy as np
import pytest

needs_tinysoundfont = pytest.mark.skipif(
    not importlib.util.find_spec("tinysoundfont"), reason="needs tinysoundfont"
)
_INSTRUMENT, _KEY_RANGE, _SAMPLE, _LOOPS = 41, 43, 53, 54
_CUTOFF, _VELOCITY = 8, 2


def write_soundfont(path, presets=((0, 0, "Sine"), (128, 0, "Beeps")), keys=(0, 127), opening=None):
    """Each (bank, program, name) plays a looped sine at its key's pitch, on those `keys` alone.

    With `opening`, a low-pass filter is at 55 Hz, and velocity raises it by up to that many cents.
    """
    sine = (20_000 * np.sin(2 * np.pi * np.arange(4400) / 100)).astype("<i2")  # 440 Hz at 44 kHz
    count = len(presets)
    heads = [(name.encode(), program, bank) for bank, program, name in presets] + [(b"EOP", 0, 0)]
    zone = [(_KEY_RANGE, keys[0] + 256 * keys[1]), (_LOOPS, 1), (_SAMPLE, 0), (0, 0)]
    zone[1:1] = [] if opening is None else [(_CUTOFF, 3300)]
    samples = [(b"sine", 0, 4400, 100, 4300, 44_000, 69, 0, 0, 1), (b"EOS", *[0] * 9)]
    tables = {
        b"phdr": _rows("<20s3H12x", [(*head, bag) for bag, head in enumerate(heads)]),
        b"pbag": _rows("<2H", [(bag, 0) for bag in range(count + 1)]),
        b"pmod": bytes(10),
        b"pgen": _rows("<2H", [*[(_INSTRUMENT, 0)] * count, (0, 0)]),
        b"inst": _rows("<20sH", [(b"sine", 0), (b"EOI", 1)]),
        b"ibag": _rows("<2H", [(0, 0), (len(zone) - 1, 1)]),
        b"imod": _rows("<5H", [(_VELOCITY, _CUTOFF, opening or 0, 0, 0), (0,) * 5]),
        b"igen": _rows("<2H", zone),
        b"shdr": _rows("<20s5IBb2H", samples),
    }
    lists = (
        b"INFO" + _chunk(b"ifil", struct.pack("<2H", 2, 1)),
        b"sdta" + _chunk(b"smpl", sine.tobytes() + bytes(92)),
        b"pdta" + b"".join(_chunk(*table) for table in tables.items()),
    )
    path.write_bytes(_chunk(b"RIFF", b"sfbk" + b"".join(_chunk(b"LIST", own) for own in lists)))
    return path


def _rows(layout, rows):
    return b"".join(struct.pack(layout, *row) for row in rows)


def _chunk(name, data):
    return name + struct.pack("<I", len(data)) + data
