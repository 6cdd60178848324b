"""What the scripts share: a virtual environment that they make themselves, with only Python."""

from __future__ import annotations  # so that an old Python gets as far as being told so

import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
from ast import literal_eval
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
IS_WINDOWS = os.name == "nt"
PREFERRED = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
OLDEST = "3.12"
# Extras that hold packages with no build for a Python after `PREFERRED`.
HELD_BACK = {"dev": "Demucs and symusic have", "separate": "Demucs has"}


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def find_python(version: str) -> str | None:
    """The interpreter of `version`, such as "3.14", outside any virtual environment."""
    if sys.version_info[:2] == _numbers(version):
        return _base_python()
    # A name on the PATH may be a version manager's stand-in that does not run, so each is tried.
    ask = "import sys; print(*sys.version_info[:2], sep='.'); print(ascii(sys._base_executable))"
    for name, *options in ([f"python{version}"], ["py", f"-{version}"]):
        for folder in os.get_exec_path():
            if program := shutil.which(name, path=folder):
                reply = subprocess.run(
                    [program, *options, "-c", ask],
                    capture_output=True,
                    text=True,
                    env={**os.environ, "PYENV_VERSION": version},
                )
                if reply.returncode == 0 and reply.stdout.startswith(f"{version}\n"):
                    return literal_eval(reply.stdout.splitlines()[1])
    return None


def _base_python() -> str:
    """This interpreter, even if it was started from the environment that is to be made again."""
    return getattr(sys, "_base_executable", sys.executable)


class Environment:
    """Made with Python `version` where that is installed, and else with the one that is running."""

    def __init__(self, folder: Path = ROOT / ".venv", version: str = PREFERRED) -> None:
        self.folder, self._version = folder, version

    def program(self, name: str) -> Path:
        return self.folder / (f"Scripts/{name}.exe" if IS_WINDOWS else f"bin/{name}")

    def install_project(self, extras: str = "", pins: Sequence[str] = ()) -> None:
        """Install this checkout with `extras`, such as "dev", unless that is already done."""
        self.create(extras.split(","))
        project = f"{ROOT}[{extras}]" if extras else str(ROOT)
        self.install(extras or "core", "--editable", project, *pins, source=ROOT / "pyproject.toml")

    def create(self, extras: Sequence[str] = ()) -> None:
        """Make the environment, or make it again if it is of another Python than can be had."""
        made = self._made_with()
        if made == self._version:
            return
        python, version = find_python(self._version), self._version
        if python is None:
            python, version = _base_python(), ".".join(map(str, sys.version_info[:2]))
        if _numbers(version) < _numbers(OLDEST):
            sys.exit(f"This needs Python {OLDEST} or later, but it was started with {version}.")
        for extra in extras:
            if extra in HELD_BACK and _numbers(version) > _numbers(PREFERRED):
                sys.exit(
                    f"The extra {extra} needs Python {PREFERRED}, as {HELD_BACK[extra]} no build "
                    f"for {version} yet; install {PREFERRED} too, and run this again."
                )
        if made == version:
            return
        if is_there := (self.folder / "pyvenv.cfg").exists():
            print(f"Making {self.folder} again, with Python {version}.", file=sys.stderr)
        _step([python, "-m", "venv", *["--clear"] * is_there, self.folder], "Python's venv module")

    def install(self, name: str, *arguments: str, source: Path | None = None) -> None:
        """Run `pip install`, unless it last succeeded with these arguments and this `source`."""
        state = repr(arguments).encode() + (source.read_bytes() if source else b"")
        stamp, digest = self.folder / f"installed-{name}", hashlib.sha256(state).digest()
        if stamp.exists() and stamp.read_bytes() == digest:
            return
        print(f"Installing into {self.folder} ({name}); this can take minutes.", file=sys.stderr)
        if not self.program("pip").exists():  # the making was cut short, or another tool did it
            _step([self.program("python"), "-m", "ensurepip", "--default-pip"], "ensurepip")
        # Compiling all of torch takes minutes, and Python compiles what it imports anyway.
        pip = self.program("python"), "-m", "pip", "install", "--quiet", "--no-compile"
        _step([*pip, *arguments], "pip")
        stamp.write_bytes(digest)

    def run(self, name: str, *arguments: str | Path) -> NoReturn:
        """Hand over to one of the environment's programs, with its exit status and its Ctrl+C."""
        command = [str(self.program(name)), *map(str, arguments)]
        if not IS_WINDOWS:
            os.execv(command[0], command)
        # Windows cannot replace a process. The child gets Ctrl+C too, and is left to finish.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call(command))

    def _made_with(self) -> str | None:
        """None if there is no environment, or if its Python has been removed."""
        settings = self.folder / "pyvenv.cfg"
        if not (settings.exists() and self.program("python").exists()):
            return None
        text = settings.read_text(encoding="utf-8")
        found = re.search(r"^version(?:_info)? *= *(\d+\.\d+)", text, re.MULTILINE)
        return found[1] if found else None


def _step(command: Sequence[str | Path], name: str) -> None:
    """Its output goes to standard error, as `mst --json` must print nothing but JSON."""
    try:
        if subprocess.call(command, stdout=sys.stderr):
            sys.exit(f"The set-up stopped because {name} failed; its reason is above.")
    except KeyboardInterrupt:
        sys.exit(130)
