"""Training a painter (MusePainter, equation 12 and appendix C.3)."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

import torch
from torch import Tensor

from ...distributed import SINGLE_PROCESS, DistributedContext
from ...errors import MSTError, bare_name, require_extra
from ...painting.painter import PAINTER, save_painter
from ...painting.request import BALANCED, DIMENSIONS
from ...painting.tokens import count_tokens
from ...painting.writers import load_writer
from ...types import OnStep
from ..loop import History
from ..trainer import Batches, Trainer, require_run_folder, require_same_run, write_record
from .settings import PainterSettings
from .student import Student
from .teacher import TeacherAnswer, ask_teacher, read_pieces

_RECORD, _CHECKPOINT, _ANSWERS = "run.json", "checkpoint.pt", "lessons"
_MOST_VALIDATIONS, _MOST_TRIALS = 10, 20


@dataclass(frozen=True)
class TrainedPainter:
    """`trials` are the student's own answers to held-out questions, before any cutting."""

    path: Path
    history: History
    answers: int
    left_out: int
    trials: tuple[str, ...]

    def __str__(self) -> str:
        losses = list(self.history["validation"].values())
        lengths = [count_tokens(answer) for answer in self.trials]
        lines = [
            f"The painter is {self.path}; give it to mst paint as --painter.",
            f"It had {self.answers} answers of the teacher's; {self.left_out} more were not usable.",
            f"Held-out loss: {losses[0]:.3g} before, {losses[-1]:.3g} after.",
            f"Of {len(lengths)} held-out answers, {sum(n <= BALANCED for n in lengths)} kept to "
            f"{BALANCED} tokens uncut; they took {min(lengths)} to {max(lengths)}.",
        ]
        if losses[-1] > 1.02 * min(losses):
            lines.append(
                f"The loss was {min(losses):.3g} earlier; try fewer epochs or more captions."
            )
        return "\n".join(lines)


@torch.inference_mode(False)
def train_painter(
    captions: str | Path,
    folder: str | Path,
    settings: PainterSettings | None = None,
    *,
    device: str | None = None,
    processes: DistributedContext = SINGLE_PROCESS,
    on_step: OnStep = lambda done, total: None,
) -> TrainedPainter:
    """Leave a painter in `folder`, going on from whatever is there already.

    `on_step` follows the teacher and then the training, and cancels by raising.
    """
    settings, folder = settings or PainterSettings(), Path(folder)
    device = device or processes.device
    pieces = read_pieces(Path(captions))
    require_run_folder(folder / _RECORD, [folder / PAINTER, folder / _CHECKPOINT], [Path(captions)])
    require_extra("Training a painter needs", "paint", "peft")
    # The server's address is left out: it may change, and the folder may be passed on.
    record = {"version": 1, **asdict(settings), "teacher_server": None}
    told = [(piece.caption, piece.is_held_out) for piece in pieces]
    record["set of captions"] = sha256(json.dumps(told).encode()).hexdigest()
    require_same_run(folder / _CHECKPOINT, folder / _RECORD, record, ("epochs", "rows"))
    teacher = load_writer(settings.teacher, server=settings.teacher_server, device=device)
    student = Student(settings.llm, settings.rank, settings.seed, device)
    write_record(folder / _RECORD, record, processes)

    answers = ask_teacher(pieces, teacher, folder / _ANSWERS, processes, on_step)
    if len({answer.is_held_out for answer in answers}) < 2:
        raise MSTError(
            f"{teacher.name} wrote too little that is usable for {bare_name(captions)}; "
            "give more captions "
            "that describe music in English, or another teacher."
        )
    trainer = Trainer(student.lora, student.model.network.device, processes, settings.rows)
    held_out = [answer for answer in answers if answer.is_held_out]
    batches = Batches(
        [one for one in answers if not one.is_held_out], settings.batch, settings.seed
    )

    def summed_loss(rows: Sequence[TeacherAnswer]) -> Tensor:
        with processes.autocast():
            return student.summed_loss(rows)

    def loss(batch: Sequence[TeacherAnswer]) -> Tensor:
        tokens = sum(len(student.answer_tokens(answer)) for answer in batch)
        return trainer.mean(summed_loss, batch, over=tokens)

    def validate(step: int, history: History) -> None:
        history.setdefault("validation", {})[step] = float(loss(held_out))

    history = trainer.fit(
        lambda step: {"loss": loss(batches.at(step))},
        validate,
        folder / _CHECKPOINT,
        steps=settings.epochs * batches.epoch_steps,
        validate_every=batches.epoch_steps * math.ceil(settings.epochs / _MOST_VALIDATIONS),
        learning_rate=settings.learning_rate,
        on_step=on_step,
    )
    if processes.is_main:
        save_painter(student.factors(), folder / PAINTER, student.model.name, teacher.name)
    asked = processes.share(held_out[:_MOST_TRIALS])
    trials = processes.gather(
        [student.model.complete(each.question, 2 * BALANCED) for each in asked]
    )
    left_out = len(DIMENSIONS) * len(pieces) - len(answers)
    return TrainedPainter(folder / PAINTER, history, len(answers), left_out, tuple(trials))
