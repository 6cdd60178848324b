"""The command line, as a user meets it."""

import json
import subprocess
import sys

import pytest
import torch
from PIL import Image
from support import DEMO_CLIP, DEMO_PICTURE, SHARED, needs_shared, shape

import mst_core
from mst_core import EditSettings, compare, read_audio
from mst_core.audio.conform import mono
from mst_core.audio.loudness import loudness_lufs
from mst_core.backbones.starter.backbone import Starter
from mst_core.features.spectrum import tuning_semitones

ODD = sorted(path for path in (SHARED / "odd").glob("*") if path.suffix != ".md")


def test_restyle_writes_what_python_returns(mst, clip_file):
    status, out, _ = mst(
        "restyle", clip_file, "-o", "new/out.wav", "--style", "reggae", "--seed", 3, "--melody", 0.2
    )
    expected = mst_core.restyle(read_audio(clip_file), "reggae", EditSettings(seed=3, melody=0.2))
    first = f'new/out.wav: from "{expected.source}" to "reggae"'
    assert (status, out.splitlines()) == (0, [first, *expected.notes])
    torch.testing.assert_close(
        read_audio("new/out.wav").waveform, expected.audio.waveform, atol=1e-6, rtol=0
    )


def test_strength_0_writes_the_sources_own_samples(mst, clip_file):
    assert mst("restyle", clip_file, "-o", "out.flac", "--style", "jazz", "--strength", 0)[0] == 0
    assert torch.equal(read_audio("out.flac").waveform, read_audio(clip_file).waveform)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("missing.wav -o out.wav --style jazz", "missing.wav does not exist"),
        ("empty.wav -o out.wav --style jazz", "empty.wav is empty"),
        ("broken.flac -o out.wav --style jazz", "broken.flac"),
        ("notes.txt -o out.wav --style jazz", "notes.txt"),
        (". -o out.wav --style jazz", "is not a file"),
        ("song.flac -o out.wav", "No style"),
        ("song.flac -o out.wav --style=", "No style"),
        ("song.flac --style jazz", "--output"),
        ("song.flac -o out.wav --image notes.txt", "notes.txt is not a picture"),
        ("song.flac -o out.wav --style jazz --strength 1.5", "strength must be between 0 and 1"),
        ("song.flac -o out.wav --style jazz --melody nan", "melody must be between"),
        ("song.flac -o out.wav --style jazz --melody lots", "melody must be a number"),
        ("song.flac -o out.wav --style jazz --image-weight -1", "image_weight"),
        ("song.flac -o out.wav --style jazz --seed -1", "seed"),
        ("song.flac -o out.wav --style jazz --sigma-min 0.9 --sigma-max 0.5", "sigma_min"),
        ("song.flac -o out.wav --style jazz --encoder eye", "'eye'"),
        ("song.flac -o out.wav --style jazz --device abacus", "'abacus'"),
        ("song.flac -o out.wav --style jazz --weights nowhere", "nowhere"),
        ("song.flac -o out.wav --style jazz --start 3 --end 2", "must come after start"),
        ("song.flac -o out.wav --style jazz --end 1:00", "lasts only 4.60 s"),
        ("song.flac -o out.wav --style jazz --takes 0", "takes must be between"),
        ("song.flac -o out.wav --style jazz --curve wavy", "'wavy'"),
        ("song.flac -o out.wav --style jazz --report notes.txt", "must end in .html"),
        ("song.flac -o out.wav --style jazz --vocals notes.txt", "notes.txt"),
        ("song.flac -o out.wav --style-audio notes.txt", "notes.txt"),
        ("song.flac -o out.wav --storyboard notes.txt", "header row that names time"),
        ("song.flac -o song.flac --style jazz", "also an input"),
        ("song.flac -o link.flac --style jazz", "also an input"),
        ("song.flac -o out.doc --style jazz", "out.doc must end in"),
        ("song.flac -o out.opus --style jazz", "44100 Hz"),
        ("song.flac -o notes.txt/out.wav --style jazz", "not a writable folder"),
    ],
)
def test_a_mistake_gets_one_sentence_before_any_slow_work(
    arguments, named, mst, clip_file, monkeypatch
):
    folder = clip_file.parent
    (folder / "empty.wav").touch()
    (folder / "broken.flac").write_bytes(clip_file.read_bytes()[:50])
    (folder / "notes.txt").write_text("buy strings\n" * 50)
    (folder / "link.flac").symlink_to(clip_file)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(Starter, "encode", lambda *_: pytest.fail("slow work began"))
    status, out, error = mst("restyle", *arguments.split())
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert named in error
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_batch_runs_the_good_rows_and_names_the_bad_one(mst, clip_file, monkeypatch):
    table = clip_file.with_name("jobs.csv")
    rows = [
        "song.flac,out/a.wav,harp,,",
        "song.flac,out/b.wav,harp,,9",
        f"song.flac,out/c.ogg,,{DEMO_PICTURE},0.7",
    ]
    table.write_text("\n".join(["audio,output,style,image,strength", *rows]))
    monkeypatch.chdir(clip_file.parents[1])
    status, _, error = mst("batch", table)
    assert status == 1
    assert "line 3: strength must be between" in error
    written = sorted(table.with_name("out").iterdir())
    assert [path.name for path in written] == ["a.wav", "c.ogg"]
    assert all(shape(read_audio(path)) == shape(read_audio(clip_file)) for path in written)


@pytest.mark.parametrize(
    ("file", "fields"),
    [
        (
            DEMO_CLIP,
            "tempo_bpm key time_signature instruments style mood prompt duration_s agreement doubtful "
            "pace mood_words absent notes beats_s downbeats_s chords sections",
        ),
        (DEMO_PICTURE, "valence energy prompt subject"),
    ],
)
def test_describe_prints_json_alone(file, fields, mst):
    status, out, _ = mst("describe", file, "--json")
    assert (status, list(json.loads(out))) == (0, fields.split())
    lists = ("doubtful", "mood_words", "absent", "notes")  # which may have nothing to say
    assert all(value for name, value in json.loads(out).items() if name not in lists)


def test_score_spots_a_copy_and_draws_it(mst, clip_file):
    status, out, _ = mst("score", clip_file, clip_file, "--json", "--plot", "plot.png")
    scores = json.loads(out)
    assert (status, scores["near_copy"], scores["melody_kept"]) == (0, True, pytest.approx(1))
    assert scores["undefined"]["style_gained"] == "no style was given"
    assert Image.open("plot.png").size == (1000, 600)


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mst_core", "restyle", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--strength" in done.stdout
    assert "torch" not in done.stderr


@needs_shared
@pytest.mark.parametrize("path", ODD, ids=lambda path: path.name)
def test_files_as_people_have_them_restyle_like_a_clean_one(path, mst):
    assert mst("restyle", path, "-o", "out.flac", "--style", "electric piano")[0] == 0
    source, result = read_audio(path), read_audio("out.flac")
    assert shape(result) == shape(source)
    assert result.waveform.abs().max() < 0.96
    if path.stem == "silence":
        assert not result.waveform.any()
        return
    if "over_full_scale" not in path.name:
        assert loudness_lufs(result) == pytest.approx(loudness_lufs(source), abs=1)
    if source.duration_s > 1:
        # The source is a bare tune, and the result has chords too. Other music gets about 0.17.
        assert compare(source, result).scores["melody_kept"].value > 0.5
        tunings = [tuning_semitones(mono(audio, 22_050)) for audio in (source, result)]
        assert tunings[1] == pytest.approx(tunings[0], abs=0.06)
