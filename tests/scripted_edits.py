"""A small dataset, and edits whose scores follow a formula, so that a verdict has a known answer."""

from types import SimpleNamespace

import torch
from PIL import Image
from support import tones

from mst_core import Audio, Backbone, MSTError, PictureReading, Score, read_audio, write_audio
from mst_core.backbones.starter.backbone import Starter
from mst_core.data.dataset import Triplet, write_dataset
from mst_core.evaluate import context, restyles, sets
from mst_core.metrics.wording import DISTANCES, PAIR_SCORES
from mst_core.transfer import Restyled

MARKUP = '=1+1 </p><img src=x onerror=alert(1)> $body $\\bad$ "音"'
BACKBONE = Backbone(), "scripted"
BACKBONE[0].recipe, BACKBONE[0].tapping = Starter.recipe, object()
# Melody lost for each unit of strength. Twelve steps lose a fifth less, but only on validation.
LOSS = {"flowedit": 0.02, "sdedit": 0.6, "inversion": 0.5, "rf-inversion": 0.4, "rf-edit": 0.3}
ROUND_TRIP = 0.9


def write_clips(folder, genres=("jazz", "metal", "folk"), splits=("test", "validation"), text=""):
    """One clip of each genre in each split. A validation clip is the shorter."""
    triplets = []
    for split in splits:
        for genre in genres:
            number = len(triplets)
            audio, image = folder / f"{number}.flac", folder / f"{number}.png"
            note_s = 0.5 if split == "test" else 0.4
            write_audio(tones([55 + number, 62 + number], note_s, harmonics=4, decay=2), audio)
            Image.new("RGB", (8, 8), (40 * number, 90, 0)).save(image)
            words = text or f"{genre} music played well"
            triplets.append(Triplet(f"{split} {number}{text}", audio, image, words, genre, split))
    write_dataset(folder, triplets)
    return folder


def script(monkeypatch):
    """Returns the list of (audio, style, settings) that the edits are called with."""
    calls = []

    def marked(audio, style, melody):
        wave = audio.waveform.clone()
        wave[0, :2] = torch.tensor([style, melody])
        return Audio(wave, audio.sample_rate)

    def restyle(audio, style, edit, **_):
        calls.append((audio, style, edit))
        if edit.method == "sdedit" and edit.strength == 1:
            raise MSTError("The result is silent.")
        is_favoured = edit.steps == 12 and audio.duration_s < 0.9
        melody = ROUND_TRIP - LOSS[edit.method] * edit.strength * (0.8 if is_favoured else 1)
        gained = 0.2 * edit.strength / (0.85 if edit.method == "flowedit" else 0.6)
        return Restyled(marked(audio, gained, melody), "", str(style), evaluations=edit.steps or 6)

    def score_set(pairs, reference=(), **_):
        heard = [p.result if isinstance(p.result, Audio) else read_audio(p.result) for p in pairs]
        names = "style_gained", "melody_kept"
        per_pair = [
            dict.fromkeys(PAIR_SCORES) | dict(zip(names, a.waveform[0, :2].tolist(), strict=True))
            for a in heard
        ]
        scores = {
            n: Score(n, float(len(reference)), size=len(pairs)) for n in PAIR_SCORES + DISTANCES
        }
        return SimpleNamespace(
            per_pair=per_pair, scores=scores | {"fad": Score("fad", None, "no weights")}
        )

    def read_picture(picture, encoder):
        if encoder == "clip":
            raise MSTError("CLIP could not be downloaded.")
        return PictureReading(0.5, 0.5, "a green field")

    def embedding(clip):
        return torch.nn.functional.normalize(clip.wave[:64], dim=0)

    monkeypatch.setattr(restyles, "restyle", restyle)
    monkeypatch.setattr(restyles, "round_trip", lambda audio, _: marked(audio, 0, ROUND_TRIP))
    monkeypatch.setattr(restyles, "read_picture", read_picture)
    monkeypatch.setattr(restyles, "load_backbone", lambda *_: BACKBONE[0])
    monkeypatch.setattr(restyles.sets, "score_set", score_set)
    monkeypatch.setattr(sets, "clap_embedding", embedding)
    monkeypatch.setattr(context, "preload_clap", lambda: None)
    return calls
