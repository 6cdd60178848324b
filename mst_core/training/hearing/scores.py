"""Music that people wrote, read from MIDI and MusicXML files as runs of regular bars."""

import base64
import io
import re
import warnings
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ...chords import pitch_class
from ...errors import MSTError, bare_name
from ...features.hearing.paths import best_runs
from ...features.hearing.vocabulary import QUALITIES, SILENT, chord_tones
from ...leadsheet import METRES
from .song import UNKNOWN, Part

_FEWEST_BARS = 8
# For each time signature: the metre that it is heard as, and the quarter notes in its beat.
_SIGNATURES = {
    (4, 4): ("4/4", 1), (4, 2): ("4/4", 2), (4, 8): ("4/4", 0.5), (12, 8): ("4/4", 1.5),
    (3, 4): ("3/4", 1), (3, 2): ("3/4", 2), (3, 8): ("3/4", 0.5), (9, 8): ("3/4", 1.5),
    (2, 4): ("2/4", 1), (2, 2): ("2/4", 2), (6, 8): ("6/8", 1.5), (6, 4): ("6/8", 3),
}  # fmt: skip
_POP909_QUALITIES = {
    "maj": "", "maj6": "", "aug": "", "min": "m", "min6": "m", "minmaj7": "m", "min7": "m7",
    "hdim7": "dim", "dim7": "dim", "sus4(b7)": "sus4",
}  # fmt: skip
# The share of the time that each degree sounds, in major and minor (Albrecht and Shanahan, 2013).
_KEY_PROFILES = (
    (0.238, 0.006, 0.111, 0.006, 0.137, 0.094, 0.016, 0.214, 0.009, 0.080, 0.008, 0.081),
    (0.220, 0.006, 0.104, 0.123, 0.019, 0.103, 0.012, 0.214, 0.062, 0.022, 0.061, 0.052),
)


class Piece(NamedTuple):
    """Times are in beats from the first bar line."""

    notes: np.ndarray  # (notes, [start, end, end under the pedal, pitch, velocity, part])
    programs: dict[int, int]
    metre: str
    is_compound: bool  # its beats divide in three
    bpm: float
    chords: np.ndarray  # (beats,), numbered as in the hearing's vocabulary
    key: int  # the tonic's pitch class, plus 12 if minor; or UNKNOWN
    is_band: bool  # it has its own instruments; otherwise it is a tune with a piano part


def read_pieces(path: Path) -> list[Piece]:
    """Read a MusicXML song, a MIDI file, or one of POP909's with its annotations beside it."""
    import pretty_midi

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tempo events on other tracks than the first
        if path.suffix.lower() == ".mxl":
            return list(_song(path))
        midi = pretty_midi.PrettyMIDI(str(path))
        is_annotated = path.with_name("beat_midi.txt").exists()
        return list(_pop909(midi, path.parent) if is_annotated else _band(midi))


def readable_pieces(path: Path) -> list[Piece]:
    """`read_pieces`, but a file that cannot be read is named and passed over."""
    try:
        return read_pieces(path)
    except ImportError as error:
        raise MSTError(f'Reading scores needs {error.name}: run pip install ".[train]".') from error
    except Exception as error:  # a damaged score can raise anything
        tqdm.write(f"{bare_name(path)} was left out: {error!r}")
        return []


def _pop909(midi: Any, folder: Path) -> Iterator[Piece]:
    def spans(name: str, at_s: np.ndarray) -> list[str]:
        rows = [line.split() for line in (folder / name).read_text("utf-8").splitlines()]
        starts_s = [float(row[0]) for row in rows]
        return [rows[max(0, i - 1)][2] for i in np.searchsorted(starts_s, at_s)]

    def number(label: str, qualities: list[str]) -> int:
        root, quality = label.partition("/")[0].split(":")
        index = qualities.index(_POP909_QUALITIES.get(quality, quality))
        return pitch_class(root) + 12 * index

    beats_s, _, is_downbeat = np.loadtxt(folder / "beat_midi.txt").T
    labels = spans("chord_midi.txt", beats_s + 0.1)
    chords = np.array([SILENT if c == "N" else number(c, list(QUALITIES)) for c in labels])
    keys = np.array([number(key, ["", "m"]) for key in spans("key_audio.txt", beats_s)])
    parts = {"MELODY": Part.LEAD, "BRIDGE": Part.FILL, "PIANO": Part.CHORDS}
    notes = _notes([(parts[track.name], track) for track in midi.instruments], beats_s)
    for first, end, beats in _runs(np.flatnonzero(is_downbeat)):
        if beats in (3, 4):
            first, end = int(first), int(end)
            key = keys[first] if len(set(keys[first:end])) == 1 else UNKNOWN
            bpm = 60 * (end - first) / (beats_s[end] - beats_s[first])
            own = _between(notes, first, end)
            yield Piece(own, {}, f"{beats:g}/4", False, bpm, chords[first:end], key, False)


def _song(path: Path) -> Iterator[Piece]:
    """The top staff is the tune."""
    import pretty_midi
    import verovio

    verovio.enableLog(verovio.LOG_OFF)
    score = verovio.toolkit()
    score.setOptions({"breaks": "none"})
    score.loadFile(str(path))
    found = set(re.findall(r'<meterSig [^>]*count="(\d+)"[^>]*unit="(\d+)"', score.getMEI()))
    if len(found) != 1:
        return
    count, unit = map(int, found.pop())
    midi = pretty_midi.PrettyMIDI(io.BytesIO(base64.b64decode(score.renderToMIDI())))
    events = score.renderToTimemap({"includeMeasures": True})
    bars = np.array([event["qstamp"] for event in events if "measureOn" in event])
    voices = [track for track in midi.instruments[1:] if track.program >= 8]
    keys = [track for track in midi.instruments[1:] if track.program < 8]
    tracks: list[tuple[int, Any]] = [
        (Part.LEAD, midi.instruments[0]),
        *((Part.CHORDS, track) for track in keys),
    ]
    tracks += [(Part.OTHERS + index, track) for index, track in enumerate(voices)]
    yield from _pieces(midi, tracks, bars, (count, unit), {})


def _band(midi: Any) -> Iterator[Piece]:
    """The tune is known only where a track is named melody."""
    signatures = {(s.numerator, s.denominator) for s in midi.time_signature_changes} or {(4, 4)}
    if len(signatures) != 1:
        return
    tracks, programs = [], {}
    for index, track in enumerate(midi.instruments):
        part = Part.BASS if 32 <= track.program < 40 else Part.OTHERS + index
        part = Part.LEAD if track.name.strip().lower() == "melody" else part
        if track.is_drum or track.program < 112:  # the rest are effects with no clear pitch
            tracks.append((Part.DRUMS if track.is_drum else part, track))
            programs[tracks[-1][0]] = int(track.program)
    bars = np.array([midi.time_to_tick(s) for s in midi.get_downbeats()]) / midi.resolution
    for piece in _pieces(midi, tracks, bars, signatures.pop(), programs):
        off_beat = abs((piece.notes[:, 0] + 0.5) % 1 - 0.5)
        if 60 <= piece.bpm <= 190 and (off_beat < 0.06).mean() > 0.25:  # or the grid is a fiction
            yield piece


def _pieces(
    midi: Any, tracks: list, bars: np.ndarray, signature: tuple[int, int], programs: dict[int, int]
) -> Iterator[Piece]:
    """`bars` are in quarter notes."""
    if signature not in _SIGNATURES or len(bars) <= _FEWEST_BARS:
        return
    metre, quarters = _SIGNATURES[signature]
    for first, end, length in _runs(bars):
        if length == quarters * METRES[metre]:
            ticks = np.arange(first, end + quarters / 2, quarters) * midi.resolution
            beats_s = np.array([midi.tick_to_time(round(tick)) for tick in ticks])
            notes = _between(_notes(tracks, beats_s), 0, len(beats_s) - 1)
            if len(notes) > 2 * _FEWEST_BARS:
                bpm, is_compound = 60 / np.median(np.diff(beats_s)), quarters in (1.5, 3)
                harmony = _harmony(notes, len(beats_s) - 1, METRES[metre])
                yield Piece(notes, programs, metre, is_compound, bpm, *harmony, bool(programs))


def _runs(bar_lines: np.ndarray) -> Iterator[tuple[float, float, float]]:
    """The first and last bar lines of each long run of equal bars, and the length of those."""
    first = 0
    for length, run in groupby(np.diff(bar_lines).round(3)):
        count = len(list(run))
        if count >= _FEWEST_BARS:
            yield bar_lines[first], bar_lines[first + count], length
        first += count


def _notes(tracks: list, beats_s: np.ndarray) -> np.ndarray:
    rows = []
    for part, track in tracks:
        pedal = [(c.time, c.value >= 64) for c in track.control_changes if c.number == 64]
        times_s, is_down = np.array([(-1, False), *pedal]).T
        lifts_s = np.r_[times_s[is_down == 0], np.inf]
        for note in track.notes:
            is_held = is_down[np.searchsorted(times_s, note.end) - 1]
            ring_s = min(lifts_s[np.searchsorted(lifts_s, note.end)], note.end + 3 * is_held)
            rows.append((note.start, note.end, ring_s, note.pitch, note.velocity, part))
    notes = np.array(sorted(rows)).reshape(-1, 6)
    notes[:, :3] = np.interp(notes[:, :3], beats_s, np.arange(len(beats_s)), left=-1)
    return notes.astype(np.float32)


def _between(notes: np.ndarray, first: int, end: int) -> np.ndarray:
    own = notes[(notes[:, 0] > first - 0.1) & (notes[:, 0] < end - 0.1)]
    own[:, :3] -= first
    return own


def _harmony(notes: np.ndarray, beats: int, bar: int) -> tuple[np.ndarray, int]:
    """The chord of each beat and the key, by matching templates to the written notes."""
    start, end, _, pitch, _, _ = notes[notes[:, 5] != Part.DRUMS].T
    edges, classes = np.arange(beats)[:, None], np.eye(12)[pitch.astype(int) % 12]
    held = (np.minimum(np.maximum(end, start + 0.5), edges + 1) - np.maximum(start, edges)).clip(0)
    lowest = np.where(held > 0.2, pitch, 200).min(axis=1, initial=200).astype(int)
    chroma = np.sqrt(held @ classes)
    unit = chroma / (np.linalg.norm(chroma, axis=1, keepdims=True) + 0.1)
    plain = np.arange(12 * list(QUALITIES).index("sus4"))
    templates = np.array([np.eye(12)[chord_tones(int(chord))].sum(axis=0) for chord in plain])
    fits = unit @ (templates / templates.sum(axis=1, keepdims=True) ** 0.55).T
    fits += 0.15 * (lowest[:, None] % 12 == plain % 12) * (lowest < 60)[:, None]
    place = np.arange(beats) % bar
    costs = np.where(place == 0, 0.05, np.where(2 * place == bar, 0.2, 0.3))
    chords, _ = best_runs(fits, np.broadcast_to(-costs[:, None], fits.shape))
    keys = [np.roll(profile, tonic) for profile in _KEY_PROFILES for tonic in range(12)]
    likeness = np.corrcoef(chroma.sum(axis=0) + 1e-6 * np.arange(12), keys)[0, 1:]
    second, best = np.sort(likeness)[-2:]
    return chords, int(likeness.argmax()) if best - second > 0.08 else UNKNOWN
