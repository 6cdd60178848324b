"""The options that several kinds of training share."""

from ..settings import Option
from ..types import MAX_SEED

SEED = Option(int, "the same seed repeats a run", 0, (0, MAX_SEED))
RATES, BATCHES = (1e-8, 1), (1, 4096)
BATCH_HELP = "examples in a step, over all processes together"
ROWS_HELP = "examples that a process holds at once; fewer take less memory"
