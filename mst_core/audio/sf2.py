"""Preparing a SoundFont 2 file for a player that ignores its modulators.

Some fonts keep a filter nearly shut, and open it by velocity or key. Without modulators they would
be muffled, so each zone is given what its modulators would add at a usual velocity.
"""

import math
import struct
from collections.abc import Iterator
from itertools import pairwise

_KEY_RANGE, _VELOCITY_RANGE = 43, 44
_CUTOFF, _ENVELOPE_TO_CUTOFF = 8, 11
_OPEN_CUTOFF = 13_500  # an instrument's default, in cents; a preset's values are added to it
_VELOCITY, _KEY = 2, 3  # as sources of a modulator
_USUAL_VELOCITY = 90
_WHOLE_RANGE = 127 << 8
# For presets and for instruments: the table of headers, a header's layout as far as its first
# zone, and the generator that ends a zone unless it is the global one.
_LEVELS = {b"p": (b"phdr", "<24xH12x", 41), b"i": (b"inst", "<20xH", 53)}

Zone = tuple[dict[int, int], dict[tuple[int, int], int]]  # generators; (source, target): amount


def with_open_filters(content: memoryview) -> bytes:
    """The file's bytes, changed. A damaged file raises `ValueError` or `struct.error`."""
    lists = {bytes(body[:4]): body for name, body in _chunks(content[12:]) if name == b"LIST"}
    try:
        tables = {name: bytes(body) for name, body in _chunks(lists[b"pdta"][4:])}
        for level in _LEVELS:
            tables |= _opened(tables, level)
    except LookupError as error:
        raise ValueError("The soundfont's tables do not agree.") from error
    lists[b"pdta"] = memoryview(b"pdta" + b"".join(_head(n, len(t)) + t for n, t in tables.items()))
    pieces = [piece for body in lists.values() for piece in (_head(b"LIST", len(body)), body)]
    return b"".join([_head(b"RIFF", 4 + sum(map(len, pieces))), b"sfbk", *pieces])


def _opened(tables: dict[bytes, bytes], level: bytes) -> dict[bytes, bytes]:
    """New tables of zones and generators, for the presets or for the instruments."""
    headers, layout, last = _LEVELS[level]
    bags = list(struct.iter_unpack("<2H", tables[level + b"bag"]))
    generators = list(struct.iter_unpack("<Hh", tables[level + b"gen"]))
    modulators = list(struct.iter_unpack("<HHhHH", tables[level + b"mod"]))
    zones: list[Zone] = [
        (dict(generators[g:g_end]), {m[:2]: m[2] for m in modulators[m_first:m_end] if not m[3]})
        for (g, m_first), (g_end, m_end) in pairwise(bags)
    ]
    # The player trusts these indices, and would read past its tables.
    targets = len(tables[b"inst"]) // 22 if level == b"p" else len(tables[b"shdr"]) // 46
    if any(own.get(last, 0) % 2**16 >= targets for own, _ in zones):
        raise ValueError("A zone names an instrument or a sample that is not there.")
    for (first,), (end,) in pairwise(struct.iter_unpack(layout, tables[headers])):
        shared: Zone = zones[first] if first < end and last not in zones[first][0] else ({}, {})
        for own, moving in (zones[index] for index in range(first, end)):
            if last in own:
                own |= _filter((shared[0] | own, shared[1] | moving), level == b"i")
                own[last] = own.pop(last)
    rows, starts = list[tuple[int, int]](), [0]
    for own, _ in zones:
        rows += own.items()
        starts.append(len(rows))
    if len(rows) >= 2**16:  # more than the format can count
        return {}
    bag = (struct.pack("<2H", start, m) for start, (_, m) in zip(starts, bags, strict=True))
    table = (struct.pack("<Hh", *row) for row in (*rows, (0, 0)))
    return {level + b"bag": b"".join(bag), level + b"gen": b"".join(table)}


def _filter(zone: Zone, is_instrument: bool) -> dict[int, int]:
    """The generators of the filter that the zone's modulators move, as they would leave them."""
    generators, modulators = zone
    keys, velocities = (
        divmod(generators.get(kind, _WHOLE_RANGE), 256) for kind in (_KEY_RANGE, _VELOCITY_RANGE)
    )
    inputs = {_KEY: sum(keys) / 2, _VELOCITY: sorted([*velocities, _USUAL_VELOCITY])[1]}
    values = {_CUTOFF: _OPEN_CUTOFF * is_instrument, _ENVELOPE_TO_CUTOFF: 0} | generators
    moved = {}
    for (source, target), amount in modulators.items():
        if amount and target in (_CUTOFF, _ENVELOPE_TO_CUTOFF) and source % 256 in inputs:
            values[target] += round(amount * _curve(source, inputs[source % 256] / 128))
            moved[target] = min(max(values[target], -_OPEN_CUTOFF), _OPEN_CUTOFF)
    return moved


def _curve(source: int, x: float) -> float:
    """A modulator's output for an input from 0 to 1 (SoundFont 2.01, section 8.2)."""

    def concave(x: float) -> float:
        return min(1.0, -40 / 96 * math.log10(max(1 - x, 1e-9)))

    x = 1 - x if source & 0x100 else x
    y = (x, concave(x), 1 - concave(1 - x), float(x >= 0.5))[min(source >> 10, 3)]
    return 2 * y - 1 if source & 0x200 else y


def _chunks(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """SF3 files leave out the byte that RIFF puts after a chunk of odd length."""
    while len(content) >= 8:
        name, size = struct.unpack_from("<4sI", content)
        yield name, content[8 : 8 + size]
        content = content[8 + size :]
        content = content[1:] if size % 2 and content[:1] == b"\0" else content


def _head(name: bytes, size: int) -> bytes:
    return struct.pack("<4sI", name, size)
