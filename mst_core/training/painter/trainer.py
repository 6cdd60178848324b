"""Training a painter (MusePainter, equation 12 and appendix C.3)."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import count
from pathlib import Path
from random import Random

import torch
from torch import Tensor

from ...errors import MSTError, bare_name
from ...files import atomic
from ...painting.painter import PAINTER, save_painter
from ...painting.request import BALANCED, DIMENSIONS
from ...painting.tokens import count_tokens
from ...painting.writers import load_writer
from ...types import OnStep
from ..loop import History, Losses, Run, fit, require_run_folder, require_same_run
from ..team import Team
from .lessons import Lesson, gather_lessons, read_pieces
from .settings import PainterSettings
from .student import Student, require_peft

_RECORD, _CHECKPOINT, _LESSONS = "run.json", "checkpoint.pt", "lessons"
_MOST_VALIDATIONS, _MOST_TRIALS = 10, 20


@dataclass(frozen=True)
class TrainedPainter:
    """`trials` are the student's own answers to held-out questions, before any cutting."""

    path: Path
    history: History
    lessons: int
    left_out: int
    trials: tuple[str, ...]

    def __str__(self) -> str:
        losses = list(self.history["validation"].values())
        lengths = [count_tokens(answer) for answer in self.trials]
        lines = [
            f"The painter is {self.path}; give it to mst paint as --painter.",
            f"It had {self.lessons} answers of the teacher's; {self.left_out} more were not usable.",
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
    team: Team | None = None,
    on_step: OnStep = lambda done, total: None,
) -> TrainedPainter:
    """Leave a painter in `folder`, going on from whatever is there already.

    `on_step` follows the teacher and then the training, and cancels by raising.
    """
    settings, team, folder = settings or PainterSettings(), team or Team(), Path(folder)
    device = device or team.device
    pieces = read_pieces(Path(captions))
    require_run_folder(folder / _RECORD, [folder / PAINTER, folder / _CHECKPOINT], [Path(captions)])
    require_peft()
    # The server's address is left out: it may change, and the folder may be passed on.
    record = {"version": 1, **asdict(settings), "teacher_server": None}
    told = [(piece.caption, piece.is_held_out) for piece in pieces]
    record["set of captions"] = sha256(json.dumps(told).encode()).hexdigest()
    require_same_run(folder / _CHECKPOINT, folder / _RECORD, record, ("epochs", "rows"))
    teacher = load_writer(settings.teacher, server=settings.teacher_server, device=device)
    student = Student(settings.llm, settings.rank, settings.seed, device)
    team.gather([])  # every process has checked the folder before one writes in it
    if team.rank == 0:
        (folder / _LESSONS).mkdir(parents=True, exist_ok=True)
        with atomic(folder / _RECORD) as scratch:
            scratch.write_text(json.dumps(record, indent=1) + "\n")

    lessons = gather_lessons(pieces, teacher, folder / _LESSONS, team, on_step)
    if len({lesson.is_held_out for lesson in lessons}) < 2:
        raise MSTError(
            f"{teacher.name} wrote too little that is usable for {bare_name(captions)}; "
            "give more captions "
            "that describe music in English, or another teacher."
        )
    trainer = _Trainer(student, lessons, settings, team, on_step)
    steps, place = trainer.steps, student.model.network.device
    run = Run(folder / _CHECKPOINT, steps, place, math.inf, min(200, 1 + steps // 10), team)
    with torch.enable_grad():
        history = fit(student.lora, trainer.gradients, run, settings.learning_rate)
    trainer.validate(max(history["training"]), history)
    if team.rank == 0:
        save_painter(student.factors(), folder / PAINTER, student.model.name, teacher.name)
    asked = team.share(trainer.held_out[:_MOST_TRIALS])
    trials = team.gather([student.model.complete(each.question, 2 * BALANCED) for each in asked])
    left_out = len(DIMENSIONS) * len(pieces) - len(lessons)
    return TrainedPainter(folder / PAINTER, history, len(lessons), left_out, tuple(trials))


class _Trainer:
    """Everything random follows from the seed and the step."""

    def __init__(
        self,
        student: Student,
        lessons: Sequence[Lesson],
        settings: PainterSettings,
        team: Team,
        on_step: OnStep,
    ) -> None:
        self.student, self.settings, self.team, self.on_step = student, settings, team, on_step
        self.held_out = [lesson for lesson in lessons if lesson.is_held_out]
        self._training = [lesson for lesson in lessons if not lesson.is_held_out]
        self._epoch_steps = math.ceil(len(self._training) / settings.batch)
        self.steps = settings.epochs * self._epoch_steps
        self._order = lru_cache(maxsize=1)(self._shuffled)

    def gradients(self, first: int, history: History) -> Iterator[Losses]:
        size = self.settings.batch
        every = self._epoch_steps * math.ceil(self.settings.epochs / _MOST_VALIDATIONS)
        for step in count(first):
            self.on_step(step, self.steps)
            if step % every == 0:
                self.validate(step, history)
            epoch, index = divmod(step, self._epoch_steps)
            loss = self._mean_loss(self._order(epoch)[index * size : (index + 1) * size])
            if not loss.isfinite():
                raise MSTError("The loss is not a number (NaN or infinity); lower learning_rate.")
            for weight in self.student.lora:
                own = torch.zeros_like(weight) if weight.grad is None else weight.grad
                weight.grad = self.team.total(own)
            history.setdefault("training", {})[step + 1] = float(loss)
            yield {"loss": loss}

    @torch.no_grad()
    def validate(self, step: int, history: History) -> None:
        history.setdefault("validation", {})[step] = float(self._mean_loss(self.held_out))

    def _shuffled(self, epoch: int) -> list[Lesson]:
        return Random(f"{self.settings.seed} {epoch}").sample(self._training, len(self._training))

    def _mean_loss(self, lessons: Sequence[Lesson]) -> Tensor:
        """Per token, over every process's share. This process's gradients are left behind."""
        tokens = sum(len(self.student.answer_tokens(lesson)) for lesson in lessons)
        own, rows = self.team.share(lessons), self.settings.rows
        total = torch.zeros((), device=self.student.model.network.device)
        for start in range(0, len(own), rows):
            with self.team.autocast():
                loss = self.student.summed_loss(own[start : start + rows]) / tokens
            if torch.is_grad_enabled():
                loss.backward()
            total += loss.detach()
        return self.team.total(total)
