"""Listeners and a judge whose answers follow from the words, for `scripted_edits`' dataset."""

import zlib
from types import SimpleNamespace

import torch
from PIL import Image
from torch.nn.functional import normalize

from mst_core import Score, read_audio
from mst_core.data.dataset import read_dataset
from mst_core.evaluate import context, paintings
from mst_core.evaluate.picture_scores import LabelScorer
from mst_core.metrics import captioning
from mst_core.metrics.weighted import BALANCE, WEIGHTED, balance, weighted_similarity
from mst_core.metrics.wording import AGAINST
from mst_core.painting.listening import NoMusic
from mst_core.painting.request import DIMENSIONS, Feel, Music


def bag(text):
    """Two texts' cosine is their shared words over the root of the product of their counts."""
    places = torch.tensor([zlib.crc32(word.encode()) % 4099 for word in text.split()])
    return normalize(torch.bincount(places, minlength=4099).float(), dim=0)


class RedScorer(LabelScorer):
    """A picture's similarity to any label is its first pixel's red, and to the others 10."""

    def __init__(self, clip=None):
        self.model = "red"

    def scores(self, picture, labels):
        opened = picture if isinstance(picture, Image.Image) else Image.open(picture)
        found = {
            n: Score(n, float(opened.getpixel((0, 0))[0]), AGAINST, "red", 1, 10.0) for n in labels
        }
        return found | {WEIGHTED: weighted_similarity(found), BALANCE: balance(found, -100)}


def script_painting(monkeypatch, dataset):
    """A clip sounds like its genre's name. Any other sound is half "jazz" and half "edited"."""
    genres = {_sum(read_audio(clip.audio)): clip.genre for clip in read_dataset(dataset)}

    def genre(audio):
        if not audio.waveform.any():
            raise NoMusic("The recording holds silence.")
        return genres.get(_sum(audio), "jazz edited")

    def write_brief(audio, writer):
        texts = {20: genre(audio), 50: f"{genre(audio)}, fog"}
        texts[70] = f"{texts[50]}, rain, moss"
        return SimpleNamespace(
            **dict.fromkeys(DIMENSIONS, f"{genre(audio)}, rain, moss"),
            prompt=f"a {genre(audio)} landscape",
            drafts=dict.fromkeys(DIMENSIONS, texts),
            writer=writer.name,
            failed=(),
        )

    for module, name, stand_in in (
        (context, "describe_music", lambda a: SimpleNamespace(prompt=f"{genre(a)} music")),
        (paintings, "listen", lambda a, _: Music(genre(a), Feel(0.8, 0.2, 0.5), (), "pop")),
        (paintings, "write_brief", write_brief),
        (paintings, "LabelScorer", RedScorer),
        (captioning, "clap_embedding", lambda clip: bag(genre(clip.audio))),
        (captioning, "clap_texts", lambda texts: bag(*texts)[None]),
        (captioning, "meaning", bag),
        (paintings, "meaning", bag),
        (context, "embed_sentences", lambda _: None),
    ):
        monkeypatch.setattr(module, name, stand_in)


def _sum(audio):
    return audio.waveform.double().sum().item()
