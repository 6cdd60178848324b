"""What an evaluation is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import MSTError, require_choice, require_range
from ..types import CHOICES, DEFAULT_ENCODER, EditSettings

MAX_PAIRS = 20_000
EXPERIMENTS = {
    "methods": "ours beside four tuned baselines, as curves and a verdict",
    "prompts": "words, picture and both",
    "guidance": "melody guidance off and on",
    "encoders": "CLIP, ViT and both (Table 5)",
    "genres": "genre to genre, with their similarity (Table 6)",
    "window": "the editing window (Figure 5)",
    "captions": "caption length, and a picture against its caption (Figure 7)",
    "cases": "spectrograms and players (Figures 9 to 15)",
    "study": "the five methods in both sessions of the listening study",
    "descriptions": "our words for each clip against its caption (MusePainter's Table 6)",
    "regeneration": "music made from those words against the clip (its Table 5)",
    "lengths": "the visual brief at 20, 50 and 70 tokens (its Figure 8)",
    "pictures": "pictures against emotion, usage, genre and feature (its Table 8)",
    "rewards": "LoRAs by their reward weight (its Figure 9); needs --image-model and --lora",
}


class CannotRun(MSTError):
    """What one experiment needs was not given. Unless that one was asked for, the others go on."""


@dataclass(frozen=True)
class EvaluateSettings:
    """`edit` is the edit under test. Its seed also chooses the pairs, and each pair's own seed."""

    experiments: Sequence[str] = ()  # none is all that can run
    edit: EditSettings = field(default_factory=EditSettings)
    pairs: int | None = None  # the most test pairs, or clips where there are no pairs; None is all
    targets: int = 1  # for each clip, each of another genre
    search_pairs: int = 16  # the most validation pairs that the baselines are tuned on
    tuned: Path | None = None  # an earlier results.json, whose tuning takes the search's place
    source_text: bool = False  # each edit starts from its clip's own text, as in the paper
    quick: bool = False  # leave out the scores of whole sets
    backbone: str = "starter"
    weights: Path | None = None
    adapter: Path | None = None
    other_adapters: Sequence[Path] = ()  # for the other rows of the encoders' table
    encoder: str = DEFAULT_ENCODER
    device: str | None = None
    vggish: Path | None = None
    cnn14: Path | None = None
    clip: str | Path | None = None
    llm: str | Path | None = None  # writes the briefs, in place of the catalogue
    llm_server: str | None = field(default=None, repr=False)  # kept out of the results
    image_model: str | Path | None = None  # SDXL-class: a checkpoint, a folder or a hub name
    loras: Sequence[Path] = ()  # from mst train image-lora: files, or folders of them
    sampler_steps: int = 30  # of a picture
    size: int | None = None  # pixels a side; None is the image model's own

    def __post_init__(self) -> None:
        for name in self.experiments:
            require_choice("An experiment", name, EXPERIMENTS)
        for name in ("backbone", "encoder"):
            require_choice(name, getattr(self, name), CHOICES[name])
        for name in ("pairs", "targets", "search_pairs"):
            if getattr(self, name) is not None:
                require_range(name, getattr(self, name), 1, MAX_PAIRS)
        require_range("sampler_steps", self.sampler_steps, 1, 100)
        if self.loras and not self.image_model:
            raise MSTError("A LoRA needs the model that it was trained on; add --image-model.")
        if self.edit.method != "flowedit":
            raise MSTError("The edit under test is flowedit; the methods experiment runs the rest.")
        if self.edit.strength == 0:
            raise MSTError("At strength 0 every result is its source; raise it.")
