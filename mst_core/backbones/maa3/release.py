"""Where the released files are: in the user's folder, or on the authors' hub space."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...errors import MSTError, bare_name
from ...weights import download_file, download_folder

SPACE, TEXT_MODEL = "AIGC-Audio/Make-An-Audio-3", "google/flan-t5-large"
_TOP, _MUSIC = "useful_ckpts", "music_generation"
_CHECKPOINT, _VOCODER, _ARGS, _VAE = "119.ckpt", "best_netG.pt", "args.yml", "maa2.ckpt"
_TOKENIZER, _T5 = "tokenizer.json", "model.safetensors"
_OTHER_SUFFIXES = (".pt", ".pth", ".bin", ".safetensors")


@dataclass(frozen=True)
class Release:
    """The files of one copy of the model. Those that it may not need are found when asked for."""

    checkpoint: Path
    files: tuple[Path, ...]  # all that lie with it
    from_hub: bool = False  # whether large files may be downloaded

    def vocoder(self) -> tuple[Path, Path]:
        """The paths of the vocoder's weights and of their `args.yml`."""
        found = _prefer(self._named(_VOCODER), "bigvnat")
        if not found:
            raise self._lacks("The vocoder", f"{_TOP}/bigvnat/{_VOCODER}", SPACE)
        weights = _only(found, "vocoders", "keep one of them there")
        if not weights.with_name(_ARGS).exists():
            raise MSTError(
                f"{bare_name(weights)} has no {_ARGS} beside it; "
                f"download bigvnat/{_ARGS} from {SPACE}."
            )
        return weights, weights.with_name(_ARGS)

    def vae(self) -> Path:
        name = f"{_TOP}/maa2/{_VAE}"
        if found := self._named(_VAE):
            return found[0]
        if self.from_hub:
            return download_file(SPACE, name, repo_type="space")
        raise self._lacks("The VAE", name, SPACE)

    def t5(self) -> Path:
        if found := [path for path in self._named(_T5) if "flan-t5-large" in str(path.parent)]:
            return found[0]
        if self.from_hub:
            return download_file(TEXT_MODEL, _T5)
        raise self._lacks("The text encoder", f"flan-t5-large/{_T5}", TEXT_MODEL)

    def tokenizer(self) -> Path:
        """Not just any: the authors' folder also holds other models' tokenizers."""
        for path in self._named(_TOKENIZER):
            if "flan-t5" in str(path.parent) or self.checkpoint.is_relative_to(path.parent):
                return path
        return download_file(TEXT_MODEL, _TOKENIZER)

    def stamps(self) -> tuple[int, ...]:
        """They change when a file that may be read does."""
        read = [self.checkpoint, *self._named(_VOCODER, _ARGS, _VAE, _T5, _TOKENIZER)]
        return tuple(path.stat().st_mtime_ns for path in read)

    def _named(self, *names: str) -> list[Path]:
        return [path for path in self.files if path.name in names]

    def _lacks(self, part: str, name: str, repo: str) -> MSTError:
        return MSTError(
            f"{part} for {bare_name(self.checkpoint)} is missing; put {name} from {repo} beside it."
        )


def download_release() -> Release:
    # A pattern, as the checkpoint's own name is only inferred.
    names = [f"{_MUSIC}/*.ckpt", f"bigvnat/{_VOCODER}", f"bigvnat/{_ARGS}"]
    folder = download_folder(SPACE, [f"{_TOP}/{name}" for name in names], repo_type="space")
    files = _files(folder)
    return Release(_checkpoint(folder, files), files, from_hub=True)


def find_release(path: Path) -> Release:
    """`path` is the checkpoint, or a folder with the files anywhere under it."""
    if not path.exists():
        raise MSTError(f"{bare_name(path)} does not exist; check the path of the weights.")
    folder = path if path.is_dir() else path.parent
    files = _files(folder)
    if folder.name == _MUSIC:  # in the authors' layout, the other parts lie beside this folder
        files = _files(folder.parent)
    own = [file for file in files if file.is_relative_to(folder)]
    return Release(_checkpoint(folder, own) if path.is_dir() else path, files)


def _files(folder: Path) -> tuple[Path, ...]:
    # Unlike Path.rglob, this follows linked folders and skips hidden files, such as macOS's "._*".
    paths = (folder / name for name in glob.iglob("**", root_dir=folder, recursive=True))
    return tuple(sorted(path for path in paths if path.is_file()))


def _checkpoint(folder: Path, files: Iterable[Path]) -> Path:
    others = [path for path in files if path.name not in (_VOCODER, _VAE)]
    others = [path for path in others if "flan-t5" not in str(path.relative_to(folder).parent)]
    found = [path for path in others if path.suffix.lower() == ".ckpt"]
    found = found or [path for path in others if path.suffix.lower() in _OTHER_SUFFIXES]
    if not found:
        raise MSTError(
            f"{bare_name(folder)} holds no Make-An-Audio 3 checkpoint; "
            f"put the .ckpt of {SPACE} there."
        )
    return _only(_prefer(_prefer(found, _MUSIC), _CHECKPOINT), "checkpoints", "give one's own path")


def _prefer(paths: list[Path], name: str) -> list[Path]:
    """Those that have this name, or whose folder has, if any do."""
    return [path for path in paths if name in path.parts[-2:]] or paths


def _only(paths: list[Path], kind: str, fix: str) -> Path:
    if len(paths) > 1:
        first, second = ("/".join(path.parts[-2:]) for path in paths[:2])  # names may be equal
        raise MSTError(f"There are several {kind}, such as {first} and {second}; {fix}.")
    return paths[0]
