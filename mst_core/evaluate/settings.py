"""What an evaluation is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import MSTError, require_choice, require_range
from ..types import CHOICES, EditSettings
from .experiments import EXPERIMENTS

MAX_PAIRS = 20_000


@dataclass(frozen=True)
class EvaluateSettings:
    """`edit` is the edit under test. Its seed also chooses the pairs, and each pair's own seed."""

    experiments: Sequence[str] = ()  # none is all that the dataset allows
    edit: EditSettings = field(default_factory=EditSettings)
    pairs: int | None = None  # the most test pairs; None is all
    targets: int = 1  # for each clip, each of another genre
    search_pairs: int = 16  # the most validation pairs that the baselines are tuned on
    tuned: Path | None = None  # an earlier results.json, whose tuning takes the search's place
    source_text: bool = False  # each edit starts from its clip's own text, as in the paper
    quick: bool = False  # leave out the scores of whole sets
    backbone: str = "starter"
    weights: Path | None = None
    adapter: Path | None = None
    other_adapters: Sequence[Path] = ()  # for the other rows of the encoders' table
    encoder: str = "vit"
    device: str | None = None
    vggish: Path | None = None
    cnn14: Path | None = None
    clip: str | Path | None = None

    def __post_init__(self) -> None:
        for name in self.experiments:
            require_choice("An experiment", name, EXPERIMENTS)
        for name in ("backbone", "encoder"):
            require_choice(name, getattr(self, name), CHOICES[name])
        for name in ("pairs", "targets", "search_pairs"):
            if getattr(self, name) is not None:
                require_range(name, getattr(self, name), 1, MAX_PAIRS)
        if self.edit.method != "flowedit":
            raise MSTError("The edit under test is flowedit; the methods experiment runs the rest.")
        if self.edit.strength == 0:
            raise MSTError("At strength 0 every result is its source; raise it.")
