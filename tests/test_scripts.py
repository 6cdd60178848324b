"""The scripts' virtual environment: which Python it is made with, and the commands that start it."""

import os
import re
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support import ROOT

RUNNING = "{}.{}".format(*sys.version_info)
ABSENT = "3.99"


@pytest.fixture
def scripts(monkeypatch):
    """The module's own globals. Its environments are made without pip, which takes seconds."""
    names = runpy.run_path(str(ROOT / "scripts" / "environment.py"))["_step"].__globals__
    step, made = names["_step"], []

    def without_pip(command, name):
        made.append(command[0])
        step([*command, "--without-pip"], name)

    names["_step"] = without_pip
    return SimpleNamespace(names=names, made=made, Environment=names["Environment"])


def test_it_is_made_once_and_again_if_it_is_of_another_python(scripts, tmp_path, capfd):
    environment = scripts.Environment(tmp_path / "env", RUNNING)
    environment.create()
    (stamp := environment.folder / "installed-core").touch()
    environment.create()
    assert stamp.exists()

    settings = environment.folder / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace(f"version = {RUNNING}", "version = 3.11"))
    environment.create()
    assert not stamp.exists()
    assert f"again, with Python {RUNNING}" in capfd.readouterr().err
    assert len(scripts.made) == 2
    assert RUNNING in subprocess.check_output([environment.program("python"), "-V"], text=True)


def test_a_folder_that_is_no_environment_is_never_cleared(scripts, tmp_path):
    (tmp_path / "song.flac").touch()
    scripts.Environment(tmp_path, RUNNING).create()
    assert (tmp_path / "song.flac").exists()


def test_with_only_a_newer_python_the_core_is_set_up_and_demucs_is_explained(scripts, tmp_path):
    scripts.names["PREFERRED"] = "3.11"
    environment = scripts.Environment(tmp_path / "env", ABSENT)
    with pytest.raises(SystemExit, match=f"separate needs Python 3.11.*no build for {RUNNING}"):
        environment.create(["study", "separate"])
    assert not environment.folder.exists()
    environment.create(["study"])
    environment.create(["study"])
    assert len(scripts.made) == 1


def test_a_python_that_is_too_old_is_told_so(scripts, tmp_path):
    scripts.names["OLDEST"] = "3.98"
    with pytest.raises(SystemExit, match=f"3.98 or later, but it was started with {RUNNING}"):
        scripts.Environment(tmp_path / "env", ABSENT).create()


@pytest.mark.skipif(os.name == "nt", reason="its stand-ins are shell scripts")
def test_a_version_managers_dead_stand_in_is_passed_over(scripts, tmp_path, monkeypatch):
    for folder, script in (("shims", "exit 127"), ("bin", f"echo {ABSENT}; echo \"'/the/one'\"")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"python{ABSENT}").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / folder / f"python{ABSENT}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'shims'}:{tmp_path / 'bin'}")
    assert scripts.names["find_python"](ABSENT) == "/the/one"


def test_on_windows_the_programs_are_where_venv_puts_them(scripts, tmp_path):
    scripts.names["IS_WINDOWS"] = True
    assert scripts.Environment(tmp_path).program("mst") == tmp_path / "Scripts" / "mst.exe"


def test_the_first_commands_need_no_unix_shell():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)).splitlines()
    assert commands
    assert [
        c for c in commands if not c.startswith("python ") or re.search(r"\.venv|[$'\\]", c)
    ] == []
    portable = r"python_embeded\python.exe -m pip install -r"
    assert portable in (ROOT / "docs" / "comfyui.md").read_text(encoding="utf-8")
