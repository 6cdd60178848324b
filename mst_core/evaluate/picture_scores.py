"""How well pictures suit a piece of music: the one function that the node and the command call."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..errors import MSTError
from ..features.picture import open_picture
from ..features.text import TEXT_MODEL
from ..features.vision import VIT_MODEL, pixels, see
from ..metrics.cache import cached, model_digest
from ..metrics.captioning import meaning
from ..metrics.imsm import Picture, Viewer, picture_digest
from ..metrics.sets import mean_score
from ..metrics.weighted import BALANCE, WEIGHTED, WEIGHTS, balance, weighted_similarity
from ..metrics.wording import AGAINST, scores_as_dict
from ..painting.labels import known_labels, propose_labels
from ..painting.listening import NoMusic, listen
from ..painting.rewards.untrained import look_match, looks
from ..types import Audio, OnStep, Score

MAX_SCORED = 1024
PICTURE_SCORES = (*WEIGHTS, WEIGHTED, BALANCE)
_OTHER_LABELS = f"{AGAINST}the other labels that can be proposed"


@dataclass(frozen=True)
class PictureScores:
    labels: dict[str, str]  # by dimension; empty where there is none
    proposed: tuple[str, ...]  # the dimensions that the analysis labelled
    names: list[str]
    per_picture: list[dict[str, Score]]
    remarks: tuple[str, ...] = ()

    @property
    def scores(self) -> dict[str, Score]:
        """Each one's mean over the pictures where it is defined."""
        return {n: mean_score([one[n] for one in self.per_picture]) for n in PICTURE_SCORES}

    def as_dict(self) -> dict[str, object]:
        each = zip(self.names, self.per_picture, strict=True)
        rows = [{"picture": name} | {n: s.value for n, s in one.items()} for name, one in each]
        said = {"labels": self.labels, "proposed": self.proposed, "remarks": self.remarks}
        return {**scores_as_dict(self.scores), **said, "per_picture": rows}

    def __str__(self) -> str:
        means, count = self.scores, len(self.names)
        lines = [self.names[0] if count == 1 else f"The mean of {count} pictures"]
        for name in sorted(means, key=lambda name: name in WEIGHTS):
            origin = "proposed" if name in self.proposed else "given"
            label = f' "{self.labels[name]}" ({origin})' if self.labels.get(name) else ""
            lines.append(f"{name.replace('_', ' ')}{label}: {_reading(means[name])}")
        if count > 1:
            shown = (WEIGHTED, BALANCE) if all(self.labels.values()) else WEIGHTS
            for picture, one in zip(self.names, self.per_picture, strict=True):
                known = [(n.replace("_", " "), one[n].value) for n in shown]
                values = ", ".join(f"{n} {value:.2f}" for n, value in known if value is not None)
                lines.append(f"{picture}: {values}")
        model = next(score.model for score in means.values() if score.model)
        return "\n".join(
            [*lines, f"{_OTHER_LABELS.capitalize()}.", f"Models: {model}.", *self.remarks]
        )


def score_pictures(
    pictures: Picture | Sequence[Picture],
    audio: Audio | None = None,
    caption: str = "",
    *,
    emotion: str = "",
    usage: str = "",
    genre: str = "",
    feature: str = "",
    clip: str | Path | None = None,
    on_step: OnStep = lambda done, total: None,
) -> PictureScores:
    """Each picture's similarity to four labels (MusePainter, Table 8).

    A label that is left empty is proposed from the recording, the caption or both. `clip` is a CLIP
    model's folder or name on the Hugging Face hub.
    """
    given = [pictures] if isinstance(pictures, Picture) else pictures
    if not 0 < len(given) <= MAX_SCORED:
        raise MSTError(
            f"From 1 to {MAX_SCORED} pictures are scored, but {len(given)} were given; "
            "change their number."
        )
    labels = dict(zip(WEIGHTS, map(_tidy, (emotion, usage, genre, feature)), strict=True))
    has_music = audio is not None or bool(caption.strip())
    if not (has_music or any(labels.values())):
        raise MSTError("There is nothing to score against; give a recording, a caption or labels.")
    for picture in given:
        if not isinstance(picture, Image.Image):
            open_picture(picture)
    judge = Judge(clip)
    proposed: dict[str, str] = {}
    remarks: tuple[str, ...] = ()
    if has_music and not all(labels.values()):
        try:
            music = listen(audio, caption)
        except NoMusic as error:
            raise NoMusic(str(error).replace("to paint", "to label")) from None
        proposed = {
            n: label for n, label in propose_labels(music).items() if label and not labels[n]
        }
        remarks = tuple(note.replace("is painted", "is labelled") for note in music.notes)
    per_picture = []
    for done, picture in enumerate(given):
        on_step(done, len(given))
        per_picture.append(judge.scores(picture, labels | proposed))
    names = [
        f"picture {number}" if isinstance(one, Image.Image) else os.fspath(one)
        for number, one in enumerate(given, start=1)
    ]
    return PictureScores(labels | proposed, tuple(proposed), names, per_picture, remarks)


class Judge:
    """A similarity is 100 times CLIP's cosine; with no CLIP, times the training-free ranking score."""

    def __init__(self, clip: str | Path | None = None) -> None:
        self._viewer = Viewer(clip) if clip else None
        self.model = f"{VIT_MODEL} and {TEXT_MODEL} with colour and light, not the paper's CLIP"
        self.model = self._viewer.model if self._viewer else self.model
        self._read = lru_cache(maxsize=256)(self._viewer.read if self._viewer else meaning)

    def scores(self, picture: Picture, labels: Mapping[str, str]) -> dict[str, Score]:
        """Each of `PICTURE_SCORES`. A dimension whose label is empty is undefined."""
        found = {
            n: Score(n, None, f"no {n} was given or found; see the option {n}") for n in WEIGHTS
        }
        named = [name for name in WEIGHTS if labels[name]]
        aims = torch.cat([self._aims(name, labels[name]) for name in named])
        values = 100 * self._match(picture, aims).view(-1, 2)
        for name, (own, wrong) in zip(named, values.tolist(), strict=True):
            found[name] = Score(name, own, _OTHER_LABELS, self.model, 1, wrong)
        return found | {WEIGHTED: weighted_similarity(found), BALANCE: balance(found)}

    def _aims(self, name: str, label: str) -> Tensor:
        """(2, width): the label, and the mean of the others, as both matches are linear."""
        own = _worded(name, label)
        others = [_worded(name, other) for other in known_labels()[name]]
        wrong = torch.stack([self._read(other) for other in others if other != own])
        return torch.stack([self._read(own), wrong.mean(dim=0)])

    def _match(self, picture: Picture, aims: Tensor) -> Tensor:
        if self._viewer:
            return aims @ self._viewer.see(picture)
        key = (
            "picture",
            model_digest(VIT_MODEL),
            model_digest(TEXT_MODEL),
            picture_digest(picture),
        )
        rgb = pixels(open_picture(picture)).permute(2, 0, 1)
        subject = cached(key, partial(_subject, rgb))["subject"]
        return aims @ subject + look_match(aims.T, looks(rgb)[None])[0]


@torch.no_grad()
def _subject(rgb: Tensor) -> dict[str, Tensor]:
    return {"subject": see([rgb], "vit")[1][0]}


def _worded(name: str, label: str) -> str:
    """Alone, "rock", "metal" and "country" would be read as things to see."""
    label = label.lower()
    return f"{label} music" if name == "genre" and "music" not in label else label


def _tidy(label: str) -> str:
    return " ".join(label.encode(errors="replace").decode().split())


def _reading(score: Score) -> str:
    if score.value is None:
        return f"undefined ({score.note})"
    wrong = "" if score.shuffled is None else f" (shuffled {score.shuffled:.2f})"
    return f"{score.value:.2f}{wrong}"
