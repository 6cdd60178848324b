"""Writing what a restyle played, or what was heard, as a type 1 MIDI file."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mido import MetaMessage, MidiFile, MidiTrack

from ..chords import key_signature, plain_symbol
from ..files import require_output, require_suffix, write_file
from ..leadsheet import NO_CHORD, PARTS, Arrangement, LeadSheet, Track
from .channels import Timed, assign_channels, play_lane
from .container import mark_message
from .tempo_map import TempoMap, count_beats, fit_tempo_map, steady_runs

_USUAL_PROGRAMS = {"melody": 0, "chords": 0, "bass": 32, "drums": 0}
_TONICS = "Gb Db Ab Eb Bb F C G D A E B F# C# G# D#"  # in fifths, from six flats


def write_midi(
    music: Arrangement | LeadSheet,
    path: str | os.PathLike[str],
    comment: str = "",
    inputs: Iterable[Path] = (),
) -> None:
    """Save `music`, whole or not at all, unless `path` is one of `inputs`."""
    path = Path(path)
    require_suffix(path, (".mid", ".midi"))
    require_output(path, inputs)
    write_file(path, midi_bytes(music, comment))


def midi_bytes(music: Arrangement | LeadSheet, comment: str = "") -> bytes:
    """The file for `music`, which is the same every time. Its mark holds `comment`."""
    sheet = music if isinstance(music, LeadSheet) else music.sheet
    tracks = _heard_tracks(music) if isinstance(music, LeadSheet) else music.tracks
    tracks = sorted(
        (track for track in tracks if track.notes),
        key=lambda track: (track.is_double, PARTS.index(track.part)),
    )
    tempo_map = fit_tempo_map(sheet.beats, sheet.duration_s)
    last_tick = int(tempo_map.ticks([sheet.duration_s])[0])

    midi = MidiFile(type=1, ticks_per_beat=tempo_map.resolution)
    midi.tracks.append(_in_order(_conductor(sheet, tempo_map, comment), last_tick))
    for track, lanes in zip(tracks, assign_channels(tracks), strict=True):
        for port in sorted({lane.port for lane in lanes}):
            events = [Timed(0, -1, message) for message in _names(track, port)]
            for lane in lanes:
                if lane.port == port:
                    events += play_lane(lane, track, sheet.tuning, tempo_map, last_tick)
            midi.tracks.append(_in_order(events, last_tick))
    midi.save(file=(buffer := io.BytesIO()))
    return buffer.getvalue()


def _heard_tracks(sheet: LeadSheet) -> list[Track]:
    programs = {**_USUAL_PROGRAMS, **sheet.programs}
    notes = sheet.melody, sheet.accompaniment, sheet.bass, sheet.drums
    return [Track(part, "", programs[part], own) for part, own in zip(PARTS, notes, strict=True)]


def _names(track: Track, port: int) -> Iterator[MetaMessage]:
    yield MetaMessage("track_name", name=track.part + " double" * track.is_double)
    if track.instrument:
        yield MetaMessage("instrument_name", name=_latin(track.instrument))
    if port:
        yield MetaMessage("midi_port", port=port)


def _conductor(sheet: LeadSheet, tempo_map: TempoMap, comment: str) -> Iterator[Timed]:
    """The first track, which holds all that is not a note."""
    details = {
        "comment": comment,
        "beats": [[run[0].time_s, run[-1].time_s] for run in steady_runs(sheet.beats)],
        "swing": sheet.swing,
        "sections": [
            [part.start_s, part.level_db, bool(part.has_notes), bool(part.has_drums)]
            for part in sheet.sections
        ],
        "confidence": dict(sorted(sheet.confidence.items())),
        "doubtful": sheet.doubtful,
    }
    yield Timed(0, 0, mark_message(details))
    for tick, numerator, denominator in tempo_map.signatures:
        signature = MetaMessage(
            "time_signature",
            numerator=numerator,
            denominator=denominator,
            clocks_per_click=min(255, max(1, round(24 * count_beats(numerator, denominator)[1]))),
        )
        yield Timed(tick, 1, signature)
    for tick, tempo in tempo_map.tempos:
        yield Timed(tick, 2, MetaMessage("set_tempo", tempo=tempo))
    if sheet.key:
        is_minor = sheet.key.endswith("minor")
        tonic = _TONICS.split()[key_signature(sheet.key) + 6 + 3 * is_minor]
        yield Timed(0, 3, MetaMessage("key_signature", key=tonic + "m" * is_minor))
    texts = [(part.start_s, "marker", f"Section {part.label}") for part in sheet.sections]
    texts += [(time_s, "text", symbol) for time_s, symbol in _chord_changes(sheet)]
    ticks = tempo_map.ticks([time_s for time_s, _, _ in texts]).tolist()
    for tick, (_, kind, text) in zip(ticks, texts, strict=True):
        yield Timed(tick, 4, MetaMessage(kind, text=_latin(text)))


def _chord_changes(sheet: LeadSheet) -> Iterator[tuple[float, str]]:
    """A symbol holds until the next, so one for no chord ends each that nothing follows."""
    follows_s = [*(chord.start_s for chord in sheet.chords[1:]), sheet.duration_s]
    for chord, next_s in zip(sheet.chords, follows_s, strict=False):
        yield chord.start_s, plain_symbol(chord.symbol)
        if chord.symbol != NO_CHORD and next_s - chord.end_s > 0.05:
            yield chord.end_s, NO_CHORD


def _in_order(events: Iterable[Timed], last_tick: int) -> MidiTrack:
    track, now = MidiTrack(), 0
    for tick, _, message in sorted(events, key=lambda event: event[:2]):
        message.time, now = tick - now, tick
        track.append(message)
    track.append(MetaMessage("end_of_track", time=max(0, last_tick - now)))
    return track


def _latin(text: str) -> str:
    return text.encode("latin-1", "replace").decode("latin-1")
