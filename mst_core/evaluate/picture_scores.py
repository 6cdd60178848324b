"""How well pictures suit a piece of music: the one function that the node and the command call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean

from PIL import Image

from ..errors import MSTError
from ..features.clip import CLIP_MODEL
from ..features.picture import open_picture, picture_list, picture_names
from ..features.vision import Picture
from ..metrics.imsm import ClipEmbedder
from ..metrics.sets import mean_score
from ..metrics.weighted import BALANCE, NOISE, WEIGHTED, WEIGHTS, balance, weighted_similarity
from ..metrics.wording import AGAINST, score_text, scores_as_dict
from ..painting.labels import known_labels, propose_labels
from ..painting.listening import NoMusic, listen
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
        """Each score's mean over the pictures where it is defined."""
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
            lines.append(
                f"{name.replace('_', ' ')}{label}: {score_text(means[name], means[name].size or 0)}"
            )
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
    model's folder or name on the Hugging Face hub, in place of SigLIP.
    """
    given = picture_list(pictures, MAX_SCORED, "are scored")
    labels = dict(zip(WEIGHTS, map(_tidy, (emotion, usage, genre, feature)), strict=True))
    has_music = audio is not None or bool(caption.strip())
    if not (has_music or any(labels.values())):
        raise MSTError("There is nothing to score against; give a recording, a caption or labels.")
    for picture in given:
        if not isinstance(picture, Image.Image):
            open_picture(picture)
    scorer = LabelScorer(clip)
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
        per_picture.append(scorer.scores(picture, labels | proposed))
    names = picture_names(given)
    return PictureScores(labels | proposed, tuple(proposed), names, per_picture, remarks)


class LabelScorer:
    """Scores a picture against labels, as 100 times a CLIP's cosine. The default is SigLIP."""

    def __init__(self, clip: str | Path | None = None) -> None:
        self._clip_embedder = ClipEmbedder(clip or CLIP_MODEL)
        self.model, self._read = (
            self._clip_embedder.model,
            lru_cache(maxsize=256)(self._clip_embedder.embed_text),
        )

    def scores(self, picture: Picture, labels: Mapping[str, str]) -> dict[str, Score]:
        """Each of `PICTURE_SCORES`. A dimension whose label is empty is undefined."""
        found = {
            n: Score(n, None, f"no {n} was given or found; see the option {n}") for n in WEIGHTS
        }
        seen = 100 * self._clip_embedder.embed_picture(picture)
        for name in filter(labels.get, WEIGHTS):
            own = _worded(name, labels[name])
            others = {_worded(name, other) for other in known_labels()[name]} - {own}
            wrong = fmean(float(self._read(other) @ seen) for other in others)
            found[name] = Score(
                name, float(self._read(own) @ seen), _OTHER_LABELS, self.model, 1, wrong
            )
        noise = float(self._read(NOISE) @ seen)
        return found | {WEIGHTED: weighted_similarity(found), BALANCE: balance(found, noise)}


def _worded(name: str, label: str) -> str:
    """Alone, "rock", "metal" and "country" would be read as things to see."""
    label = label.lower()
    return f"{label} music" if name == "genre" and "music" not in label else label


def _tidy(label: str) -> str:
    return " ".join(label.encode(errors="replace").decode().split())
