"""What people could use instead. Each is loaded once, and returns a function of a WAV file."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

PEERS = {"basic-pitch": "Basic Pitch and a soundfont", "pyin": "librosa's pYIN"}
_RATE_HZ = 44_100
_GUITAR, _DRUM_CHANNEL, _KICK, _SNARE, _HAT = 29, 9, 36, 38, 42  # General MIDI's


def lacking(peer: str, soundfont: Path) -> str:
    """What `peer` needs that is not here, if anything."""
    if peer != "basic-pitch":
        return ""
    missing = [n for n in ("basic_pitch", "onnxruntime", "tinysoundfont") if not find_spec(n)]
    return ", ".join(missing if soundfont.is_file() else [*missing, str(soundfont)])


def pyin() -> Callable[[Path], object]:
    """Only a pitch track, over librosa's recommended range of C2 to C7."""
    import librosa

    return lambda path: librosa.pyin(librosa.load(path)[0], fmin=65.4, fmax=2093)


def basic_pitch(soundfont: str) -> Callable[[Path], object]:
    """The notes on one instrument, and drums on the beat: stereo, with no effects or mastering."""
    import librosa
    import numpy as np
    import onnxruntime
    import tinysoundfont
    from basic_pitch import FilenameSuffix, build_icassp_2022_model_path
    from basic_pitch.inference import Model, predict

    options, weights = (
        onnxruntime.SessionOptions(),
        build_icassp_2022_model_path(FilenameSuffix.onnx),
    )
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    model = Model(weights)  # its own session takes every core of the machine
    model.model = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    synth = tinysoundfont.Synth(samplerate=_RATE_HZ)
    font = synth.sfload(soundfont)
    synth.program_select(0, font, 0, _GUITAR)
    synth.program_select(_DRUM_CHANNEL, font, 0, 0, is_drums=True)

    def replay(path: Path) -> np.ndarray:
        wave, rate = librosa.load(path)
        events = [(len(wave) / rate, synth.sounds_off, ())]
        for start_s, end_s, pitch, level, _ in predict(path, model)[2]:
            events.append((start_s, synth.noteon, (0, int(pitch), round(127 * float(level)))))
            events.append((end_s, synth.noteoff, (0, int(pitch))))
        for beat, time_s in enumerate(librosa.beat.beat_track(y=wave, sr=rate, units="time")[1]):
            for key in (_SNARE if beat % 2 else _KICK, _HAT):
                events.append((time_s, synth.noteon, (_DRUM_CHANNEL, key, 100)))
        blocks, done = [], 0
        for time_s, action, values in sorted(events, key=lambda event: event[0]):
            if (due := round(time_s * _RATE_HZ) - done) > 0:
                blocks.append(np.frombuffer(synth.generate_simple(due), np.float32))
                done += due
            action(*values)
        return np.concatenate(blocks).reshape(-1, 2)

    return replay
