"""Which notes of a chord are played, and in which octaves, so that each voice moves little."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

from ...chords import ParsedChord

Voicing = tuple[int, ...]  # rising pitches
_MUDDY = 48  # close intervals under this pitch
_TO_TOP, _OVER_TOP = 0.45, 1.5  # the costs of a semitone from the wanted top, and of one above it
_PARALLEL = 4.0  # of fifths or octaves that move with the bass


def third_of(chord: ParsedChord) -> int:
    return chord.pitch_classes[1]


def fifth_of(chord: ParsedChord) -> int:
    return chord.pitch_classes[:3][-1]


def seventh_of(chord: ParsedChord, scale: frozenset[int], is_blue: bool = False) -> int:
    """The written one, or else the key's. The blues makes every seventh minor."""
    minor, major = (chord.root + 10) % 12, (chord.root + 11) % 12
    if written := {minor, major}.intersection(chord.pitch_classes):
        return written.pop()
    is_major = (third_of(chord) - chord.root) % 12 == 4
    return major if is_major and major in scale and not is_blue else minor


def chord_classes(
    chord: ParsedChord, kind: str, scale: frozenset[int], sung: frozenset[int], is_blue: bool
) -> tuple[int, ...]:
    """The pitch classes of a voicing of `kind`. None is added a semitone under one that is `sung`."""
    if kind == "fifths":
        return chord.root, fifth_of(chord)
    if kind not in ("sevenths", "rootless") or len(chord.pitch_classes) < 3:
        return chord.pitch_classes[:4]

    def is_free(added: int) -> bool:
        return (added + 1) % 12 not in sung and (added - 1) % 12 not in sung

    sixth, ninth = (chord.root + 9) % 12, (chord.root + 2) % 12
    colours = [seventh_of(chord, scale, is_blue), *([sixth] if sixth in scale else [])]
    added = [*chord.pitch_classes[3:4], *filter(is_free, colours)][:1]
    if kind == "rootless" and added:
        ninths = [ninth] if ninth in scale and ninth in sung else []
        return third_of(chord), *added, fifth_of(chord), *ninths
    return *chord.pitch_classes[:3], *added


@lru_cache(maxsize=8192)
def lead_voices(
    classes: tuple[int, ...], kind: str, reach: tuple[int, int], top: int, before: Voicing
) -> Voicing:
    """The voicing of `classes` within `reach` that is nearest to `before`, and ends near `top`."""
    return min(_stacks(classes, kind, reach), key=lambda voicing: _cost(voicing, top, before))


@lru_cache(maxsize=8192)
def inner_voices(
    classes: tuple[int, ...],
    count: int,
    reach: tuple[int, int],
    top: int,
    before: Voicing,
    basses: tuple[int, int],
) -> Voicing:
    """`count` voices between a tune and a bass that moves between the pitch classes `basses`.

    They have the chord's third, double nothing, and avoid fifths and octaves with the bass.
    """
    low = max(reach[0], min(_MUDDY, reach[1] - 16))
    pitches = [pitch for pitch in range(low, reach[1] + 1) if pitch % 12 in classes]
    count = min(count, len(set(classes)))

    def cost(voicing: Voicing) -> float:
        own = {pitch % 12 for pitch in voicing}
        faults = 3.0 * (classes[1 % len(classes)] not in own) + 3 * (count - len(own))
        faults += 0.4 * (count < len(classes) and basses[1] in own) + (
            voicing[-1] - voicing[0] > 7 * count
        )
        faults += sum(upper - lower < 3 for lower, upper in combinations(voicing, 2))
        parallels = sum(
            (new - basses[1]) % 12 == (old - basses[0]) % 12 in (0, 7) and new != old
            for old, new in zip(before, voicing, strict=False)
        )
        return _cost(voicing, top, before) + 3 * faults + _PARALLEL * parallels

    near = sorted(sorted(pitches, key=lambda pitch: abs(pitch - top + 6))[:8])
    return min(combinations(near, count), key=cost)


def above(pitch: int, pitch_class: int) -> int:
    """The lowest pitch of `pitch_class` from `pitch` up."""
    return pitch + (pitch_class - pitch) % 12


def nearest(pitch: int, pitch_class: int) -> int:
    return above(pitch - 6, pitch_class)


def within(pitch: int, low: int, high: int) -> int:
    """`pitch`, moved into the range by the fewest octaves."""
    return above(low, pitch) if pitch < low else above(high - 11, pitch) if pitch > high else pitch


def _cost(voicing: Voicing, top: int, before: Voicing) -> float:
    moves = sum(min(abs(new - old) for old in before) for new in voicing) if before else 0
    over = max(0, voicing[-1] - top - 1)
    return 1.5 * moves / len(voicing) + _TO_TOP * abs(voicing[-1] - top) + _OVER_TOP * over


@lru_cache(maxsize=2048)
def _stacks(classes: Sequence[int], kind: str, reach: tuple[int, int]) -> tuple[Voicing, ...]:
    """Every inversion in reach. An open one has four voices, with the second from the top dropped."""
    is_open = kind in ("open", "guitar")
    count = 4 if is_open else max(3, len(set(classes))) if len(classes) > 1 else 1
    low = max(reach[0], min(_MUDDY - 3 * is_open, reach[1] - 19))
    pitches = [pitch for pitch in range(low, reach[1] + 1) if pitch % 12 in classes]

    def stacks(drops: bool) -> Iterator[Voicing]:
        for first in range(len(pitches) - count + 1):
            voicing = pitches[first : first + count]
            if drops:
                voicing = [voicing[-2] - 12, *voicing[:-2], voicing[-1]]
            if voicing[0] >= low:
                yield tuple(sorted(voicing))

    return tuple(stacks(kind == "open")) or tuple(stacks(False)) or (tuple(pitches),)
