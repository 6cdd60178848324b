"""`mst train painter`, with a mock server as the teacher and tiny students."""

import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from test_language import said, serving
from tiny_painter import save_tiny_language_model
from tiny_pairs import write_pairs

from mst_core import MSTError
from mst_core.painting.brief import write_brief
from mst_core.painting.painter import PAINTER, load_painter
from mst_core.training.painter.settings import PainterSettings
from mst_core.training.painter.student import Student
from mst_core.training.painter.teacher import TeacherAnswer, read_pieces
from mst_core.training.painter.trainer import train_painter

pytest.importorskip("peft")
CAPTIONS = ("calm piano", "angry metal", "a cheerful salsa, with congas")


def teach(question):
    """The short draft has the fact, and only the long one the cue."""
    return said("a red fox, a guitar" + ", on pale ice" * ("70 tokens" in question))


@pytest.fixture(scope="module")
def teacher():
    with serving(teach) as served:
        yield served


@pytest.fixture(scope="module")
def captions(tmp_path_factory):
    path = tmp_path_factory.mktemp("captions") / "captions.txt"
    path.write_text("\n".join(CAPTIONS))
    return path


@pytest.fixture(scope="module", params=["t5", "gpt2"])
def run(request, teacher, captions, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    llm = save_tiny_language_model(folder / "base", request.param)
    settings = PainterSettings(
        llm, "big", teacher[0], epochs=20, learning_rate=0.02, batch=5, rank=4
    )
    return settings, train_painter(captions, folder / "run", settings, device="cpu")


def test_the_stored_painter_writes_the_merge_of_its_teachers_drafts(run, mst):
    settings, trained = run
    before, *_, after = trained.history["validation"].values()
    assert after < before / 4
    assert "Of 5 held-out answers, 5 kept to 50 tokens" in str(trained)
    painter = load_painter(trained.path.parent, settings.llm, "cpu")
    brief = write_brief(caption="sad jazz", writer=painter)
    assert (brief.lighting, brief.failed) == ("a red fox, on pale ice", ())
    _, out, _ = mst("paint", "--caption", "jazz", "--painter", trained.path, "--llm", settings.llm)
    assert out.startswith("a red fox, on pale ice\n")
    assert settings.llm.encode() not in trained.path.read_bytes()


def test_a_stopped_run_resumes_to_the_same_painter_without_asking_again(
    run, teacher, captions, tmp_path
):
    settings, whole = run
    shutil.copytree(whole.path.parent / "lessons", tmp_path / "lessons")
    asked, steps = len(teacher[1]), []

    def stop(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_painter(captions, tmp_path, settings, device="cpu", on_step=stop)
    assert not (tmp_path / PAINTER).exists()
    with pytest.raises(MSTError, match="another rank"):
        train_painter(captions, tmp_path, replace(settings, rank=2), device="cpu")
    resumed = train_painter(
        captions, tmp_path, settings, device="cpu", on_step=lambda *step: steps.append(step)
    )
    assert steps[len(CAPTIONS)] == (7, 40)
    assert len(teacher[1]) == asked
    torch.testing.assert_close(load_file(resumed.path), load_file(whole.path))


def test_padding_and_the_question_count_for_nothing_in_the_loss(run):
    student = Student(run[0].llm, 2, 0, "cpu")
    lessons = [
        TeacherAnswer("color", "a red fox , on ice", False),
        TeacherAnswer("a fox on ice", "red", False),
    ]
    apart = [student.summed_loss([lesson]) for lesson in lessons]
    torch.testing.assert_close(student.summed_loss(lessons), sum(apart))


def test_a_painter_that_cannot_be_used_is_named(run, tmp_path):
    settings, trained = run
    tensors, marks = load_file(trained.path), {"kind": "painter", "version": "1"}
    save_file(tensors, tmp_path / "later", marks | {"version": "2"})
    save_file(tensors, tmp_path / "adapter", {"kind": "cross-adapter"})
    save_file({name: x / 0 for name, x in tensors.items()}, tmp_path / "nan", marks)
    (tmp_path / "cut").write_bytes(trained.path.read_bytes()[:-9])
    other = save_tiny_language_model(tmp_path / "other", width=16)
    for path, llm, message in (
        ("later", settings.llm, "version 2.*upgrade"),
        ("adapter", settings.llm, "not a painter"),
        ("nan", settings.llm, "damaged"),
        ("cut", settings.llm, "cut short"),
        (trained.path, None, "in a folder, 'base'"),
        (trained.path, other, "does not fit other"),
    ):
        with pytest.raises(MSTError, match=message):
            load_painter(tmp_path / path, llm, "cpu")


def test_captions_read_alike_however_they_were_saved(captions, tmp_path):
    (tmp_path / "notepad.TXT").write_text(
        "\r\n\r\n".join(CAPTIONS * 2) + " \r\n", "utf-16", newline=""
    )
    rows = [f'{index};"{caption}"' for index, caption in enumerate(CAPTIONS)]
    (tmp_path / "excel.csv").write_text("\n".join(["ytid;Caption", *rows]), "utf-8-sig")
    pieces = read_pieces(captions)
    assert [piece.caption for piece in pieces] == list(CAPTIONS)
    assert sum(piece.is_held_out for piece in pieces) == 1
    assert read_pieces(tmp_path / "notepad.TXT") == read_pieces(tmp_path / "excel.csv") == pieces


def test_the_command_trains_on_a_dataset_and_keeps_its_split(mst, tmp_path):
    (tmp_path / "pairs").mkdir()
    pieces = read_pieces(write_pairs(tmp_path / "pairs"))
    assert [piece.is_held_out for piece in pieces] == [False, False, False, True] * 2
    llm = save_tiny_language_model(tmp_path / "base")
    status, out, error = mst("train", "painter", "pairs", "-o", "run", "--llm", llm, "--epochs", 1)
    assert status == 0, error
    assert "Held-out loss" in out
    assert load_painter(tmp_path / "run", llm, "cpu").name == f"{PAINTER} on base"


def test_mistakes_are_named(mst, captions, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / PAINTER).write_text("precious")
    (tmp_path / "one.txt").write_text("jazz\njazz\n")
    llm = save_tiny_language_model(tmp_path / "base")
    with serving(lambda _: said("Sheet music.")) as (url, _):
        literal = ["--llm", llm, "--teacher", "big", "--teacher-server", url]
        for message, arguments in {
            "would be replaced": [captions, "-o", "theirs"],
            "holds 1 different captions": ["one.txt", "-o", "run"],
            "rank must be between": [captions, "-o", "run", "--rank", 0],
            "add --teacher": [captions, "-o", "run", "--teacher-server", url],
            "big wrote too little that is usable": [captions, "-o", "run", *literal],
        }.items():
            status, _, error = mst("train", "painter", *arguments)
            assert (status, message in error) == (1, True), error
    assert (tmp_path / "theirs" / PAINTER).read_text() == "precious"
