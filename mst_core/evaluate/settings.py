"""What an evaluation is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import MSTError, require_choice
from ..options import CNN14, LLM_SERVER, OPTIONS, VGGISH
from ..settings import Settings, setting
from ..types import EditSettings

MAX_PAIRS = 20_000
_PAIRS = 1, MAX_PAIRS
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
class EvaluateSettings(Settings):
    """`edit` is the edit under test. Its seed also chooses the pairs, and each pair's own seed."""

    experiments: Sequence[str] = ()  # none is all that can run
    edit: EditSettings = field(default_factory=EditSettings)
    pairs: int | None = setting(None, "the most test pairs, or clips (default: all)", _PAIRS)
    targets: int = setting(1, "target genres for each clip", _PAIRS)
    search_pairs: int = setting(16, "the most validation pairs to tune baselines on", _PAIRS)
    tuned: Path | None = setting(None, "an earlier results.json, to reuse its tuning")
    source_text: bool = setting(False, "start each edit from its clip's own text, as in the paper")
    quick: bool = setting(False, "leave out the scores of sets, such as FAD")
    backbone: str = OPTIONS["backbone"].field()
    weights: Path | None = OPTIONS["weights"].field()
    adapter: Path | None = OPTIONS["adapter"].field()
    other_adapters: Sequence[Path] = setting(
        (), "an adapter on other encoders, for the encoders experiment", repeats_as="other_adapter"
    )
    encoder: str = OPTIONS["encoder"].field()
    device: str | None = OPTIONS["device"].field()
    vggish: Path | None = VGGISH.field()
    cnn14: Path | None = CNN14.field()
    clip: str | Path | None = setting(
        None, "a CLIP for IMSM, captions and pictures", metavar="NAME"
    )
    llm: str | Path | None = setting(None, "a language model to write the briefs", metavar="NAME")
    llm_server: str | None = LLM_SERVER.field(repr=False)  # kept out of the results
    image_model: str | Path | None = setting(
        None, "an SDXL-class model to paint with", metavar="PATH"
    )
    loras: Sequence[Path] = setting((), "a reward LoRA, or a folder of them", repeats_as="lora")
    sampler_steps: int = setting(30, "steps for a picture", (1, 100))
    size: int | None = setting(None, "pixels a side (default: the image model's own)")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.experiments:
            require_choice("An experiment", name, EXPERIMENTS)
        if self.loras and not self.image_model:
            raise MSTError("A LoRA needs the model that it was trained on; add --image-model.")
        if self.edit.method != "flowedit":
            raise MSTError("The edit under test is flowedit; the methods experiment runs the rest.")
        if self.edit.strength == 0:
            raise MSTError("At strength 0 every result is its source; raise it.")
