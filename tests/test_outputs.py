"""What may be written, what counts as made, and what an interruption leaves."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
import torch
from support import ROOT, noise, tones

from mst_core import MSTError, read_record, write_audio
from mst_core.audio import write
from mst_core.audio.write import FORMATS
from mst_core.backbones.starter.backbone import Starter
from mst_core.errors import bare_name
from mst_core.files import atomic_set, require_outputs
from mst_core.interrupts import remembering_interrupts, stop_if_interrupted
from mst_core.training.loop import Run, fit
from mst_core.training.trainer import require_run_folder
from mst_core.transfer import Restyled


@pytest.fixture
def quick_mst(mst, monkeypatch):
    """The command line, with each take a noise that follows from its seed and style."""

    def restyle_takes(audio, style, settings, *, takes, stems=False, **_):
        def take(seed):
            sound = noise(*audio.waveform.shape, audio.sample_rate, seed + len(str(style)) * 100)
            return Restyled(sound, "anything", str(style), seed)

        return [take(settings.seed + number) for number in range(takes)]

    monkeypatch.setattr("mst_core.transfer.restyle_takes", restyle_takes)
    monkeypatch.setattr("mst_core.transfer.preload_clap", lambda: None)
    monkeypatch.setattr("mst_core.backbones.loading.load_backbone", lambda *_: Starter)
    write_audio(tones([60], 0.2, 48_000), "song.flac")
    return mst


def contents(folder="."):
    """What each file holds, and where each link points."""
    paths = (Path(top, name) for top, inner, names in os.walk(folder) for name in inner + names)
    return {
        path: os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }


def batch(mst, row, header="audio,output,style,takes"):
    Path("jobs.csv").write_text(f"{header}\n{row}\n")
    return mst("batch", "jobs.csv")


def test_no_path_replaces_an_input_or_a_file_that_nobody_named(quick_mst, tmp_path, monkeypatch):
    """Whatever changed must be what the system itself reaches by the path that was named."""
    song, random, outcomes = Path("song.flac").read_bytes(), Random(0), []
    ways = [".", "..", "in", "IN", "link", "deep", "new", "new/..", "in/..", "deep/..", "gone"]
    names = ["song", "SONG", "mine", "Mine", "alias", "hard", "loose", "mine.take2", "fresh"]
    for number in range(200):
        (home := tmp_path / str(number) / "a" / "b" / "c" / "d").joinpath("in/sub").mkdir(
            parents=True
        )
        monkeypatch.chdir(home)
        for folder in (home, home / "in"):
            (folder / "song.flac").write_bytes(song)
            for name in ("mine", "mine.take2", "Mine.take3", "alias.take3"):
                (folder / f"{name}.flac").write_text(f"the user's {name}")
            (folder / "alias.flac").symlink_to("song.flac")
            (folder / "hard.flac").hardlink_to(folder / "song.flac")
            (folder / "loose.flac").symlink_to("nowhere.flac")
            (folder / "fresh.take3.flac").symlink_to(random.choice(["song.flac", "nowhere.flac"]))
        for name, target in (("link", "in"), ("deep", "in/sub"), ("gone", "new")):
            Path(name).symlink_to(target)
        source = random.choice(["", "in/", "link/", "deep/../"]) + random.choice(["song", "alias"])
        output = "/".join([*random.choices(ways, k=random.randrange(4)), random.choice(names)])
        before = contents(tmp_path / str(number))
        job = (f"{source}.flac", "-o", f"{output}.flac", "--takes", random.randint(1, 3))
        status, _, error = quick_mst("restyle", *job, "--style", "jazz")
        after = contents(tmp_path / str(number))
        changed = {path for path in before if after.get(path) != before[path]}
        assert Path(f"{source}.flac").read_bytes() == song, job
        if status:
            assert (status, error.count("\n"), after) == (1, 1, before), job
        else:
            assert read_record(f"{output}.flac")["style"] == "jazz"
            assert all(path.samefile(f"{output}.flac") for path in changed), job
        outcomes.append("replaced" if changed else error.partition(".flac ")[2][:16])
    for outcome in ("", "replaced", "is also an input", "would be replace"):
        assert outcomes.count(outcome) >= 5, outcome


def test_the_users_own_take_and_backing_are_never_replaced(quick_mst):
    write_audio(tones([72], 0.2, 48_000), "voice.flac")
    job = ("restyle", "song.flac", "-o", "demo.flac", "--style", "jazz", "--takes", 2)
    assert quick_mst("restyle", "song.flac", "-o", "demo.take2.flac", "--style", "pop")[0] == 0
    before = contents()
    assert "demo.take2.flac would be replaced" in quick_mst(*job)[2]
    assert contents() == before
    Path("demo.take2.flac").rename("demo.backing.flac")
    assert "demo.backing.flac would be replaced" in quick_mst(*job, "--vocals", "voice.flac")[2]
    assert quick_mst(*job)[0] == 0
    assert Path("demo.backing.flac").read_bytes() == before[Path("demo.take2.flac")]


def test_extra_takes_of_an_earlier_run_go_but_inputs_and_renamed_copies_stay(quick_mst):
    assert batch(quick_mst, "song.flac,out.flac,jazz,5")[0] == 0
    Path("out.take5.flac").rename("out.take9.flac")
    status, out, _ = batch(quick_mst, "out.take4.flac,out.flac,pop,2")
    assert (status, "Removed out.take3.flac, left by an earlier run." in out) == (0, True)
    assert sorted(path.name for path in Path().glob("out*")) == [
        f"out{label}.flac" for label in ("", ".take2", ".take4", ".take9")
    ]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_row_is_made_again_unless_every_file_is_whole_and_of_one_run(suffix, quick_mst):
    main, second = Path(f"out{suffix}"), Path(f"out.take2{suffix}")
    batch(quick_mst, f"song.flac,{main},heavy metal,2")
    of_another_style = second.read_bytes()
    row = f"song.flac,{main},jazz,2"
    batch(quick_mst, row)
    whole = contents()
    assert "already made" in batch(quick_mst, row)[1]
    for path, content in (
        (main, whole[main][:-1]),
        (main, whole[main][:40]),
        (second, whole[second][: len(whole[second]) // 2]),
        (second, b""),
        (second, of_another_style),
    ):
        path.write_bytes(content)
        status, out, _ = batch(quick_mst, row)
        assert (status, "already made" in out, contents()) == (0, False, whole)


def test_the_takes_of_release_0_3_are_known_as_ours(quick_mst):
    tag = json.dumps({"made_by": "music-style-transfer", "version": 1, "job": "0123", "takes": 1})
    for label in ("", ".take2", ".take3"):
        write_audio(tones([60]), f"out{label}.flac", tag)
    assert batch(quick_mst, "song.flac,out.flac,jazz,2")[0] == 0
    assert read_record("out.take2.flac")["style"] == "jazz"
    assert not Path("out.take3.flac").exists()


@pytest.mark.parametrize(
    ("named", "message"),
    [
        (["a.wav", "new/../A.WAV"], "A.WAV would be written twice"),
        (["a.wav", "a.wav/bass.wav"], "a.wav is named as a file and as a folder"),
        (["pipe"], "not an ordinary file"),
        (["new/" + "n" * 300], "could not be written"),
        (["new/.."], "is a folder"),
    ],
)
def test_places_that_cannot_hold_an_output_are_refused(named, message, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(MSTError, match=message):
        require_outputs([tmp_path / name for name in named])
    assert os.listdir(tmp_path) == ["pipe"]


def test_a_training_folder_keeps_a_record_that_is_not_ours(tmp_path):
    (tmp_path / "run.json").write_text('{"version": 1, "notes": "my own"}')
    with pytest.raises(MSTError, match=r"^run\.json would be replaced"):
        require_run_folder(tmp_path / "new" / ".." / "run.json", [])


@pytest.mark.parametrize("suffix", [".mp3", ".ogg", ".flac"])
@pytest.mark.parametrize("call", [1, 4])
def test_ctrl_c_inside_the_encoder_stops_and_leaves_no_file(suffix, call, tmp_path, monkeypatch):
    class Interrupted(write._Output):
        calls = 0

        def write(self, content):
            self.calls += 1
            if self.calls == call:
                signal.raise_signal(signal.SIGINT)
            return super().write(content)

    monkeypatch.setattr("mst_core.audio.write.require_writable", lambda *_: None)
    monkeypatch.setattr(write, "_Output", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_audio(noise(2, 200_000, 44_100), tmp_path / f"out{suffix}")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("then", [stop_if_interrupted, lambda: 1 / 0])
def test_ctrl_c_that_a_library_drops_still_stops(then):
    def dropped():
        with remembering_interrupts():
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                print("carrying on")
            then()

    with pytest.raises(KeyboardInterrupt):
        dropped()
    stop_if_interrupted()


def test_ctrl_c_while_a_set_takes_its_place_leaves_all_of_it(tmp_path, monkeypatch):
    def replace(*paths):
        signal.raise_signal(signal.SIGINT)
        os.rename(*paths)

    def write():
        with atomic_set(tmp_path / "a", stale=[tmp_path / "old"]) as stage:
            for name in ("a", "b", "c/d"):
                stage(tmp_path / name).write_text("new")

    (tmp_path / "old").write_text("old")
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        write()
    assert contents(tmp_path) == {tmp_path / name: b"new" for name in ("a", "b", "c/d")}


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3"])
def test_audio_on_a_full_disk_gets_a_sentence_and_leaves_nothing(suffix, demo, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        with pytest.raises(MSTError, match="could not be written, as the disk is full"):
            write.write_audio(demo, tmp_path / f"out{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir(tmp_path)


def test_training_on_a_full_disk_gets_a_sentence_and_leaves_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    model = torch.nn.Linear(300, 300)

    def gradients(*_):
        while True:
            model(torch.ones(300)).sum().backward()
            yield {}

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(MSTError, match=r"^run\.pt could not be written, as the disk is full"):
            fit(model, gradients, Run(tmp_path / "run.pt", 1, torch.device("cpu")), 0.1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir(tmp_path)


def test_a_message_names_a_file_without_its_folders_and_briefly(quick_mst, tmp_path):
    error = quick_mst("restyle", tmp_path / "in" / "lost.mp3", "-o", "a.wav", "--style", "pop")[2]
    assert (
        error == "mst: lost.mp3 does not exist in the folder in; check its name and its folder.\n"
    )
    assert (
        bare_name("in/a" + "n" * 200 + "\nz.flac") == "a" + "n" * 26 + "..." + "n" * 23 + " z.flac"
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs a POSIX system")
def test_a_batch_that_is_stopped_at_random_moments_ends_with_the_same_bytes():
    options = ["--moments", "6", "--formats", ".ogg", ".mp4"]
    done = subprocess.run(
        [sys.executable, ROOT / "benchmarks" / "interruptions.py", *options],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout) == {
        "formats": options[3:],
        "SIGINT": 3,
        "SIGKILL": 3,
        "failed": 0,
    }
