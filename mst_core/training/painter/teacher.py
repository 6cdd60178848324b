"""What a painter learns from: a teacher's three drafts of each dimension, merged into one."""

from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import NamedTuple

from tqdm import tqdm

from ...audio.read import read_audio
from ...data.captions import tidy
from ...data.dataset import INDEX, read_dataset
from ...data.journal import open_journal
from ...data.table import read_table, read_text
from ...distributed import DistributedContext
from ...errors import MSTError, bare_name
from ...painting.brief import compose
from ...painting.catalogue import pairings
from ...painting.listening import NoMusic, listen
from ...painting.painter import question
from ...painting.request import DIMENSIONS, TAKES, Request, Writer
from ...types import OnStep

MAX_PIECES = 100_000
_MOST_CHARACTERS = 1_500
_HELD_OUT, _MOST_HELD_OUT = 0.1, 100
_WITH_SUBJECT = 0.2  # the share of pieces whose scene is given, as a user's subject is
_ALIASES = {"caption": ("captions", "annotation", "text", "description", "prompt")}


class CaptionedPiece(NamedTuple):
    caption: str
    audio: Path | None = None
    is_held_out: bool = False


class TeacherAnswer(NamedTuple):
    question: str
    answer: str
    is_held_out: bool


def read_pieces(source: Path) -> list[CaptionedPiece]:
    """Read captions from a dataset, a table's caption column, or the lines of a .txt file."""
    if source.is_dir() or source.name == INDEX:
        pieces = [
            CaptionedPiece(
                tidy(triplet.caption or triplet.text), triplet.audio, triplet.split != "train"
            )
            for triplet in read_dataset(source if source.is_dir() else source.parent)
            if triplet.split != "test"
        ]
    else:
        if source.suffix.lower() == ".txt":
            captions = [line for line in read_text(source).splitlines() if line[:2] != "# "]
        else:
            rows = read_table(source, ["caption"], (), _ALIASES).values()
            captions = [row.get("caption", "") for row in rows]
        pieces = [
            CaptionedPiece(caption) for caption in dict.fromkeys(map(tidy, captions)) if caption
        ]
    if not 2 <= len(pieces) <= MAX_PIECES:
        raise MSTError(
            f"{bare_name(source)} holds {len(pieces):,} different captions; "
            f"give from 2 to {MAX_PIECES:,}."
        )
    pieces = [piece._replace(caption=piece.caption[:_MOST_CHARACTERS]) for piece in pieces]
    if any(piece.is_held_out for piece in pieces):
        return pieces
    shuffled = sorted(pieces, key=lambda piece: sha256(piece.caption.encode()).digest())
    held = set(shuffled[: min(_MOST_HELD_OUT, max(1, round(_HELD_OUT * len(pieces))))])
    return [piece._replace(is_held_out=piece in held) for piece in pieces]


def ask_teacher(
    pieces: Sequence[CaptionedPiece],
    teacher: Writer,
    folder: Path,
    processes: DistributedContext,
    on_step: OnStep,
) -> list[TeacherAnswer]:
    """The teacher's answers for each piece. They are kept in `folder`, and asked for only once."""
    folder.mkdir(parents=True, exist_ok=True)
    own, taught = processes.share(list(enumerate(pieces))), []
    with open_journal(folder / f"process{processes.rank}.sqlite") as journal:
        bar = tqdm(own, desc="teacher", unit="caption", disable=bool(processes.rank), delay=0.5)
        for done, (index, piece) in enumerate(bar):
            on_step(done, len(own))
            key = [teacher.name, piece.caption, piece.audio and piece.audio.name]
            for pair in journal.recall(key, partial(_teach, teacher, piece)):
                taught.append((index, TeacherAnswer(pair[0], pair[1], piece.is_held_out)))
    return [answer for _, answer in sorted(processes.gather(taught))]


def _teach(teacher: Writer, piece: CaptionedPiece) -> list[tuple[str, str]]:
    """A question and its answer for each dimension that the teacher itself could write."""
    rng = Random(piece.caption)
    # Most briefs are of a recording alone, so half of a dataset's captions are left out.
    caption = "" if piece.audio and rng.random() < 0.5 else piece.caption
    try:
        music = listen(read_audio(piece.audio) if piece.audio else None, caption)
    except NoMusic:
        return []
    subject = rng.choice(list(pairings())) if rng.random() < _WITH_SUBJECT else ""
    request = Request(music, subject, rng.randrange(TAKES))
    brief = compose(request, teacher)
    return [
        (
            question(request, name, subject if name == "iconography" else brief.scene),
            getattr(brief, name).removeprefix(subject).lstrip(", "),
        )
        for name in DIMENSIONS
        if name not in brief.failed
    ]
