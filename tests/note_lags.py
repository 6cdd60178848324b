"""Where the notes of a MIDI file, as symusic reads them, lie in a restyle's stems."""

import numpy as np
import scipy.signal
import symusic

from mst_core.backbones.starter.mixing import play_arrangement
from mst_core.backbones.starter.palette import KITS, nearest_instrument
from mst_core.leadsheet import Arrangement, LeadSheet, Note, Track

RATE, HOP, REACH = 44_100, 45, 2205  # a note is looked for 50 ms either way
KIT_NAMES = {program: name for name, program in KITS.items()}


def note_lags_s(midi, stems, tuning, first_s=0.1):
    """For each part, how late its stem is at each note from `first_s` on. No note may bend.

    The file is played again, and the 100 ms around each note's start are found in the stem.
    """
    read, lags_s = symusic.Score.from_midi(midi, "second").tracks, {}
    for part in {track.name.split()[0] for track in read}:
        tracks = [_track(part, track) for track in read if track.name.split()[0] == part]
        duration_s = stems[part].duration_s
        again = play_arrangement(
            Arrangement(LeadSheet(duration_s, tuning=tuning), tracks), duration_s
        )
        ours, theirs = (np.diff(audio.waveform[0].numpy(), 2) for audio in (stems[part], again))
        starts_s = [note.start_s for track in tracks for note in track.notes]
        lags_s[part] = [
            _lag(ours, theirs, round(start_s * RATE)) / RATE
            for start_s in starts_s
            if first_s < start_s < duration_s - 0.11
        ]
    return lags_s


def _track(part, track):
    name = KIT_NAMES[track.program] if track.is_drum else nearest_instrument(track.program)
    notes = [Note(note.time, note.end, note.pitch, note.velocity / 127) for note in track.notes]
    return Track(part, name, track.program, notes)


def _lag(ours, theirs, at):
    """By rises in the spectrum, as the file's ticks shift the phases of notes that overlap."""
    wanted, around = (
        _rises(wave[at - reach : at + reach])
        for wave, reach in ((theirs, REACH), (ours, 2 * REACH))
    )
    match = scipy.signal.correlate(around, wanted, "valid")[:, 0]
    power = np.convolve(np.square(around).sum(axis=1), np.ones(len(wanted)), "valid")
    return (match / np.sqrt(power + 1e-30)).argmax() * HOP - REACH


def _rises(wave):
    """(steps, bins): how much each bin grows over the next 5 ms."""
    frames = np.lib.stride_tricks.sliding_window_view(wave, 512)[::HOP]
    spectra = np.abs(np.fft.rfft(frames * np.hanning(512)))
    return (spectra[5:] - spectra[:-5]).clip(min=0)
