"""What can be chosen about an adapter's training. Each has one name in the node and the CLI."""

from dataclasses import dataclass

from ...options import OPTIONS
from ...settings import Settings, setting
from ..settings import BATCH_HELP, BATCHES, RATES, ROWS_HELP, SEED


@dataclass(frozen=True)
class TrainSettings(Settings):
    """The epochs, rate and batch are the paper's. Saved workflows depend on the fields' order."""

    encoder: str = OPTIONS["encoder"].field()
    epochs: int = setting(20, "passes over the training split", (1, 100_000))
    learning_rate: float = setting(1e-5, "the peak rate; a small dataset needs about 0.001", RATES)
    batch: int = setting(16, BATCH_HELP, BATCHES)
    rows: int = setting(16, ROWS_HELP, BATCHES)
    text_drop: float = setting(0.5, "the share of examples shown without their words", (0, 1))
    picture_drop: float = setting(0.05, "the share shown without their picture", (0, 0.9))
    tokens: int = setting(16, "tokens made from each encoder's features", (1, 64))
    seed: int = SEED.field()
