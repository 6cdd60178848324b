"""`mst evaluate` from a dataset to its files: on scripted edits, and once on the real models."""

import csv
import importlib.util
import json
import re
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
from comfy_server import needs_browser
from scripted_edits import LOSS, MARKUP, script, write_clips
from scripted_painting import script_painting
from support import ROOT

from mst_core import EditSettings, compare, read_audio, write_audio
from mst_core.evaluate import output, restyles
from mst_core.evaluate.run import evaluate
from mst_core.evaluate.settings import EXPERIMENTS, EvaluateSettings
from mst_core.sampling.baselines import SEARCH
from mst_core.study.items import read_items
from mst_core.study.questionnaire import parse_questionnaire, read_questions

GUIDANCE = EvaluateSettings(experiments=["guidance"])


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def calls(monkeypatch):
    monkeypatch.setattr(output, "_section", lambda *_: [])  # `whole` draws the page
    return script(monkeypatch)


@pytest.fixture
def clips(tmp_path):
    return write_clips(tmp_path / "clips")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """Every experiment, on a dataset whose names and texts are all markup."""
    folder, said = tmp_path_factory.mktemp("whole"), []
    write_clips(folder / "clips", ("jazz", MARKUP), text=MARKUP)
    with pytest.MonkeyPatch.context() as patch:
        calls = script(patch)
        script_painting(patch, folder / "clips")
        patch.setattr(output, "compare", lambda source, result, _: compare(source, result))
        done = evaluate(folder / "clips", folder / "out", on_forecast=said.append)
    return done, calls, said[0]


def test_the_search_uses_validation_pairs_and_the_verdict_has_its_known_answer(whole):
    done, calls, _ = whole
    methods = done.results["experiments"]["methods"]
    assert methods["tuned"]["sdedit"] == {"strength": 0.625, "steps": 12, "melody": 0}
    theirs = [(audio.duration_s, edit) for audio, _, edit in calls if edit.method != "flowedit"]
    assert {edit.melody for _, edit in theirs} == {0}
    tried = [edit for length_s, edit in theirs if length_s < 0.9]
    for method, candidates in SEARCH.items():
        asked = {replace(edit, seed=0, strength=1) for edit in tried if edit.method == method}
        assert asked == {EditSettings(1, 0, method=method, **settings) for settings in candidates}
    assert len({replace(e, seed=0, strength=1) for length_s, e in theirs if length_s > 0.9}) == 4
    assert "2 of the baselines' trials gave no result" in methods["summary"][-1]
    # A baseline has nine tenths of our style from strength 0.54, which the curve closes in on.
    judged = methods["verdict"]
    best = judged["baselines"][judged["best_baseline"]]
    assert (judged["met"], judged["best_baseline"], best["strength"]) == (True, "rf-edit", 0.5625)
    lead = 0.5625 * LOSS["rf-edit"] - 0.85 * LOSS["flowedit"]
    assert [best["our_lead"][n] for n in ("mean", "low", "high")] == pytest.approx(
        [lead] * 3, abs=1e-5
    )


def test_no_restyle_is_made_twice_and_the_forecast_bounds_them(whole):
    _, calls, said = whole
    made = [(audio.waveform.sum().item(), style, edit) for audio, style, edit in calls]
    # Each pair's picture reads alike by default, and with no adapter through either encoder.
    assert len(made) - len(set(made)) == 4
    planned, _, *later = map(int, re.findall(r"\d+", said))
    assert planned <= len(calls) <= planned + sum(later)


def test_the_files_are_whole_and_what_cannot_run_says_why(whole):
    done, calls, _ = whole
    stored = json.loads((done.folder / "results.json").read_text())
    assert stored == done.results
    assert (stored["format"], stored["version"], stored["failures"]) == ("mst-evaluation", 1, [])
    assert list(stored["experiments"]) == list(EXPERIMENTS)
    for name, found in stored["experiments"].items():
        for table, cells in found["tables"].items():
            assert len(rows(done.folder / "tables" / f"{name}-{table}.csv")) == len(cells) > 0
    encoders = stored["experiments"]["encoders"]
    assert [row["encoder"] for row in encoders["tables"]["scores"]] == [
        "clip+vit, read as words",
        "vit, read as words",
    ]
    assert encoders["not_run"]["clip"] == "CLIP could not be downloaded."
    assert "--image-model" in stored["experiments"]["rewards"]["not_run"]["this experiment"]
    genres = stored["experiments"]["genres"]["tables"]
    assert genres["scores"][0]["similarity"] == pytest.approx(genres["scores"][1]["similarity"])
    assert [row["fd_clap"]["value"] for row in genres["sets"]] == [1, 1]  # the reference's size
    assert "=1+1 </p><img, a green field" in {style.text for _, style, _ in calls}


def test_the_study_reads_its_table_and_a_spreadsheet_runs_nothing(whole):
    folder = whole[0].folder
    sessions = read_items(
        folder / "study.csv", parse_questionnaire(read_questions("listening"), "")
    )
    assert list(sessions) == ["text", "text+picture"]
    for items in sessions.values():
        assert [set(item.results) for item in items] == [set(LOSS)] * 2
        assert items[0].prompts["text"] == MARKUP
    cells = {cell for path in folder.rglob("*.csv") for row in rows(path) for cell in row.values()}
    assert f"'{MARKUP}" in cells
    assert not any(cell.startswith("=") for cell in cells)


@needs_browser
def test_the_report_works_alone_in_a_browser_and_shows_text_as_text(whole, browser, tmp_path):
    report, asked = shutil.copy(whole[0].folder / "report.html", tmp_path), []
    with browser.new_page(offline=True) as page:
        page.on("request", lambda request: asked.append(request.url[:5]))
        page.goto(f"file://{report}")
        assert set(asked) <= {"file:", "data:"}
        assert page.locator("h2").count() == len(EXPERIMENTS)
        assert page.locator("[onerror], script").count() == 0
        assert page.locator(".example p").first.text_content() == MARKUP
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.locator("audio").last.evaluate("audio => audio.play()")
        page.wait_for_timeout(300)
        assert page.locator("audio").last.evaluate("audio => audio.duration") == pytest.approx(
            1, abs=0.05
        )
        assert "Not shown" not in page.content()


def test_only_what_changed_is_made_again(calls, clips, tmp_path):
    def made(**changes):
        calls.clear()
        evaluate(clips, tmp_path / "out", replace(GUIDANCE, **changes))
        return len(calls)

    assert [made(pairs=2), made(), made()] == [6, 3, 0]
    assert made(edit=EditSettings(melody=0.3)) == 3
    assert made(experiments=["prompts"]) == 6
    assert not list((tmp_path / "out" / "tables").glob("guidance-*"))
    assert made(source_text=True) == 9
    write_audio(read_audio(clips / "3.flac"), clips / "0.flac")
    assert made() == 3
    (weights := tmp_path / "weights").mkdir()
    for stored in (b"one", b"two"):
        (weights / "band.safetensors").write_bytes(stored)
        assert [made(weights=weights), made(weights=weights)] == [9, 0]


def test_a_stopped_run_carries_on(calls, clips, tmp_path):
    def stop(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(clips, tmp_path / "out", GUIDANCE, on_step=stop)
    said = []
    evaluate(clips, tmp_path / "out", GUIDANCE, on_forecast=said.append)
    assert (len(calls), said) == (9, ["9 restyles are planned, of which 4 are already made."])


def test_an_earlier_tuning_takes_the_searchs_place(whole, calls, tmp_path):
    clips = write_clips(tmp_path / "clips", splits=["test"])
    settings = EvaluateSettings(["methods"], pairs=1, tuned=whole[0].folder / "results.json")
    found, earlier = (
        done.results["experiments"]["methods"]
        for done in (evaluate(clips, tmp_path / "out", settings), whole[0])
    )
    assert found["tuned"] == earlier["tuned"]
    assert not found["verdict"]["met"]  # one song gives no interval


def test_the_search_finds_a_baseline_that_works_only_at_low_strength(
    calls, monkeypatch, clips, tmp_path
):
    scripted = restyles.restyle

    def restyle(audio, style, edit, **_):
        if edit.method == "inversion":
            edit = replace(edit, strength=0.7 if edit.strength == 0.25 else 0.1)
        return scripted(audio, style, edit)

    monkeypatch.setattr(restyles, "restyle", restyle)
    done = evaluate(clips, tmp_path / "out", EvaluateSettings(["methods"], pairs=1, quick=True))
    assert done.results["experiments"]["methods"]["tuned"]["inversion"]["strength"] == 0.25


@pytest.mark.skipif(not importlib.util.find_spec("accelerate"), reason="needs Accelerate")
def test_two_launched_processes_share_the_work_and_find_what_one_does(
    mst, calls, clips, monkeypatch, tmp_path
):
    script_painting(monkeypatch, clips)
    (tmp_path / "both.py").write_text(
        f"import os, sys, pathlib, pytest\nsys.path.insert(0, {str(ROOT / 'tests')!r})\n"
        "from mst_core.cli.main import main\nfrom scripted_edits import script\n"
        "from scripted_painting import script_painting\n"
        "script_painting(pytest.MonkeyPatch(), sys.argv[2])\n"
        "calls = script(pytest.MonkeyPatch())\nstatus = main(sys.argv[1:])\n"
        "pathlib.Path(os.environ['RANK']).write_text(f'{status} {len(calls)}')\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = f"--multi_gpu --num_processes 2 --main_process_port {port} both.py"
    command = [
        "evaluate",
        clips,
        "--experiments",
        "methods,descriptions,lengths,pictures",
        "--pairs",
        "2",
        "-o",
    ]
    subprocess.run(
        [sys.executable, "-m", "accelerate.commands.launch", *launch.split(), *command, "two"],
        cwd=tmp_path,
        check=True,
    )
    assert mst(*command, "one")[0] == 0
    assert [(tmp_path / rank).read_text() for rank in "01"] == [f"0 {len(calls) // 2}"] * 2
    one, two = (json.loads((tmp_path / out / "results.json").read_text()) for out in ("one", "two"))
    assert one["experiments"] == two["experiments"]


def test_a_damaged_clip_costs_only_its_own_pair(mst, monkeypatch, clips, tmp_path):
    script(monkeypatch)
    (clips / "1.flac").write_text("not audio")
    status, printed, error = mst(
        "evaluate", clips, "-o", "out", "--experiments", "guidance", "--json"
    )
    tables = json.loads(printed)["experiments"]["guidance"]["tables"]
    assert (status, "1.flac" in error) == (1, True), error
    assert [row["pairs"] for row in tables["scores"]] == [2, 2, 2]
    assert tables["sets"][0]["kad_clap"]["size"] == 2
    assert (
        len(rows(tmp_path / "out" / "failures.csv")) == 4
    )  # its three restyles, and as a reference
    assert "4 failed" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_experiment_that_the_dataset_does_not_allow_leaves_the_others(
    calls, monkeypatch, tmp_path
):
    clips = write_clips(tmp_path / "clips", splits=["test"])
    script_painting(monkeypatch, clips)
    found = evaluate(clips, tmp_path / "out", EvaluateSettings(pairs=1, quick=True)).results[
        "experiments"
    ]
    assert "validation split" in found["methods"]["not_run"]["this experiment"]
    assert list(found["guidance"]["tables"]) == ["scores", "differences"]


def test_mistakes_are_refused_before_any_restyle(mst, calls, clips, tmp_path):
    write_clips(tmp_path / "jazz", ["jazz"])
    write_clips(tmp_path / "untuned", splits=["test"])
    write_clips(tmp_path / "untested", splits=["train"])
    (write_clips(tmp_path / "holed") / "0.png").unlink()
    for dataset, options, message in (
        ("nowhere", "", "holds no dataset.json"),
        ("jazz", "--experiments prompts", "add songs of other genres"),
        ("untested", "", "has no test clips"),
        ("holed", "", "0.png does not exist"),
        ("untuned", "--experiments methods", "tuned on the validation split"),
        (clips, "--experiments methods,genre", "but it is 'genre'"),
        (clips, "--pairs 0", "pairs must be between"),
        (clips, "--strength 0", "every result is its source"),
        (clips, "--encoder clip", "CLIP could not be downloaded"),
        (clips, "--vggish gone.pth", "gone.pth does not exist"),
        (clips, "--tuned clips/dataset.json", "does not hold tuned baselines"),
        (clips, "--tuned out/results.json", "is never overwritten"),
        (clips, "-o clips", "holds other files"),
    ):
        status, _, error = mst("evaluate", dataset, "-o", "out", *options.split())
        assert (status, message in error) == (1, True), error
    status, printed, _ = mst(
        "evaluate", clips, "-o", "out", "--experiments", "Prompts,", "guidance", "--dry-run"
    )
    assert (status, printed) == (0, "15 restyles are planned, of which 0 are already made.\n")
    assert (calls, (tmp_path / "out").exists()) == ([], False)


def test_on_the_starter_the_scores_are_those_of_mst_score(mst, clips, tmp_path):
    status, _, error = mst("evaluate", clips, "-o", "out", "--experiments", "cases", "--pairs", 1)
    assert status == 0, error
    (row,) = rows(tmp_path / "out" / "restyles.csv")
    source, result = clips / f"{row['source'].split()[1]}.flac", tmp_path / "out" / row["result"]
    scores = compare(read_audio(source), read_audio(result), row["text"]).scores
    for name in ("style_gained", "melody_kept"):
        assert float(row[name]) == pytest.approx(scores[name].value, abs=1e-4)
    assert float(row["evaluations"]) > 0
    assert "shipped cross-adapter" in row["notes"]
    assert (tmp_path / "out" / "players" / "cases-1.html").is_file()
