"""What can be chosen about a painter's training."""

from dataclasses import dataclass

from ...errors import MSTError
from ...options import LLM_SERVER
from ...settings import Settings, setting
from ..settings import BATCH_HELP, BATCHES, RATES, ROWS_HELP, SEED


@dataclass(frozen=True)
class PainterSettings(Settings):
    llm: str = setting("google/flan-t5-base", "the student, by name or folder", metavar="NAME")
    teacher: str | None = setting(
        None, "a larger language model (default: the catalogue of scenes)", metavar="NAME"
    )
    teacher_server: str | None = LLM_SERVER.field()
    epochs: int = setting(3, "passes over the training captions", (1, 10_000))
    learning_rate: float = setting(1e-3, "the peak rate", RATES)
    batch: int = setting(8, BATCH_HELP, BATCHES)
    rows: int = setting(8, ROWS_HELP, BATCHES)
    rank: int = setting(16, "the LoRA's rank", (1, 1024))
    seed: int = SEED.field()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher_server is not None and not self.teacher:
            raise MSTError("A teacher's server needs the name of one of its models; add --teacher.")
