"""The command that trains a miniature ACE-Step and edits with it, at toy size."""

import subprocess
import sys

from support import ROOT


def test_the_miniature_is_trained_measured_and_resumed(host_path, tmp_path):
    command = [sys.executable, ROOT / "benchmarks" / "miniature.py", tmp_path, "--size", "toy"]
    command += ["--workers", "1", "--no-check", "--arms"]

    def rows(arms):
        printed = subprocess.run([*command, arms], check=True, stdout=subprocess.PIPE, text=True)
        cells = (line.strip("| ").split(" | ") for line in printed.stdout.splitlines())
        return printed.stdout, {name: rest for name, *rest in cells}

    printed, first = rows("^the source$|^round trip$|^melody 0$")
    assert "flow: " in printed
    assert first["the source"][2] == "1.00 [1.00, 1.00]"
    assert [first[arm][-1] for arm in ("round trip", "melody 0")] == ["0", "39"]

    scores = (tmp_path / "toy" / "scores.jsonl").read_text()
    printed, again = rows("^melody 0$")
    assert "flow: " not in printed
    assert again["melody 0"] == first["melody 0"]
    assert (tmp_path / "toy" / "scores.jsonl").read_text() == scores
