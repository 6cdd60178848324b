"""The slow half of hearing, which no correction changes: the notes, and the tracker's odds."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...audio.memory import trim_heap
from ...leadsheet import PARTS, LeadSheet
from ..spectrum import RATE_HZ, tuning_semitones
from .beats import Pulse
from .curves import with_curves
from .follower import follow
from .frames import cues, transcribe
from .networks import Networks
from .notes import drum_hits, melody_line, other_notes, timed
from .tracker import STRIDE, Tracked, Tracker

_CHUNK_FRAMES, _HALO_FRAMES = 8000, 600
_LEAST_SAMPLES = RATE_HZ // 2


class Evidence(NamedTuple):
    sheet: LeadSheet  # with only its notes, tuning and programs
    pulse: Pulse
    chords: np.ndarray  # (steps, numbered chords and silence) probabilities
    keys: np.ndarray  # (steps, 24) logits
    power: np.ndarray  # (frames,)


@torch.inference_mode()
def gather_evidence(networks: Networks, wave: Tensor, duration_s: float) -> Evidence:
    """Run the hearing's networks on a mono wave at `RATE_HZ`."""
    if len(wave) < _LEAST_SAMPLES:
        wave = functional.pad(wave, (0, _LEAST_SAMPLES - len(wave)))
    tuning = tuning_semitones(wave)
    heard = transcribe(networks.transcriber, wave, tuning)
    trim_heap(duration_s)
    line, sureness = melody_line(*follow(networks.follower, heard))
    melody = with_curves(timed(line, heard, heard.entry), line, heard.wavers, wave, tuning)
    bass, others = (timed(notes, heard, heard.onset) for notes in other_notes(heard, line))
    melody[:-1] = [a._replace(end_s=min(a.end_s, b.start_s)) for a, b in pairwise(melody)]
    parts = (
        tuple(n._replace(end_s=min(n.end_s, duration_s)) for n in notes if n.start_s < duration_s)
        for notes in (melody, bass, others, drum_hits(heard))
    )
    sheet = replace(
        LeadSheet(duration_s, *parts),  # type: ignore[arg-type]
        tuning=round(tuning, 3),
        programs=dict(zip(PARTS, heard.programs.argmax(dim=1).tolist(), strict=False)),
        confidence={"melody": round(sureness, 2)},
    )
    trim_heap(duration_s)
    power, inputs = heard.bands.square().sum(dim=0).numpy(), cues(heard)
    del heard  # an hour's is 0.6 GB
    beats, places, tempos, chords, keys, _ = _track(networks.tracker, *inputs)
    pulse = Pulse(
        *beats.T.contiguous().numpy(), *(x.log_softmax(dim=1).numpy() for x in (places, tempos))
    )
    return Evidence(sheet, pulse, chords.softmax(dim=1).numpy(), keys.numpy(), power)


def _track(tracker: Tracker, *inputs: Tensor) -> Tracked:
    """With time first and no batch, a chunk at a time."""
    padded = [functional.pad(x, (0, -x.shape[-1] % STRIDE))[None] for x in inputs]
    frames, chunks = padded[0].shape[-1], []
    for start in range(0, frames, _CHUNK_FRAMES):
        first, end = max(0, start - _HALO_FRAMES), min(frames, start + _CHUNK_FRAMES + _HALO_FRAMES)
        fields = tracker(*(x[..., first:end] for x in padded))
        strides = [(end - first) // field.shape[-1] for field in fields]
        chunks.append(
            [
                field[0].T[(start - first) // stride :][: _CHUNK_FRAMES // stride].float()
                for field, stride in zip(fields, strides, strict=True)
            ]
        )
    return Tracked(*map(torch.cat, zip(*chunks, strict=True)))
