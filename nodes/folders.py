"""Files in ComfyUI's folders. A workflow cannot name a path outside them."""

import logging
import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

import folder_paths

from ..mst_core.data.item import SOUNDS
from ..mst_core.errors import MSTError, bare_name
from ..mst_core.files import atomic

_DEMO = Path(__file__).parents[1] / "mst_core" / "demo"
NONE = "none"  # the choice of no model
_MODELS = "mst"  # our folder in models, and our key in extra_model_paths.yaml

# ComfyUI asks the system's MIME table what a file is, and a slim container has none.
SOUND_SUFFIXES = SOUNDS | {".3g2", ".ac3", ".amr", ".m4b", ".mp2", ".ts", ".w64"}

folder_paths.add_model_folder_path(_MODELS, os.path.join(folder_paths.models_dir, _MODELS))


def roots() -> list[Path]:
    """Every folder in which a workflow may name a file."""
    own = (folder_paths.get_directory_by_type(kind) for kind in ("input", "output", "temp"))
    return [*(Path(folder).resolve() for folder in own), *_model_roots()]


def input_file(name: str) -> Path:
    """The path of a file widget's value, which may end in [input], [output] or [temp]."""
    name, folder = folder_paths.annotated_filepath(name)
    return _inside(folder or folder_paths.get_input_directory(), name)


def input_files(suffixes: Collection[str], folder: str = "") -> list[str]:
    """The files in the input folder, or in a `folder` within it, as `input_file` takes them."""
    root = folder_paths.get_input_directory()
    found = (path for path in _inside(root, folder).glob("[!.]*") if path.is_file())
    names = (os.path.join(folder, path.name) for path in found if path.suffix.lower() in suffixes)
    return sorted(names)


def offered(names: list[str]) -> list[str]:
    """The `names` that a list may offer: all but links that lead out of the input folder."""
    root = Path(folder_paths.get_input_directory()).resolve()
    return [name for name in names if (root / name).resolve().is_relative_to(root)]


def model_path(name: str) -> Path:
    """A file or folder in models/mst, or in a folder that extra_model_paths.yaml adds to it.

    Only ComfyUI's owner can put a link there, so links are followed, as ComfyUI's loaders do.
    """
    if Path(name).anchor or ".." in Path(name).parts:
        raise MSTError(f"{bare_name(name)} is outside ComfyUI's {_MODELS} folder; copy it there.")
    places = [root / name for root in _model_roots()]
    return next(filter(os.path.exists, places), places[0])


def model_files(*suffixes: str) -> list[str]:
    """The files with one of `suffixes`, at any depth, as `model_path` takes them."""
    found = (folder_paths.recursive_search(str(root), [".git"])[0] for root in _model_roots())
    names = {Path(name) for in_root in found for name in in_root}
    return sorted(name.as_posix() for name in names if name.suffix.lower() in suffixes)


def readable_models(read: Callable[[Path], object]) -> list[str]:
    """The safetensors files that `read` accepts, and so not some other model's weights."""
    found = []
    for name in model_files(".safetensors"):
        with suppress(MSTError):
            read(model_path(name))
            found.append(name)
    return found


def model_folders(file_name: str) -> list[str]:
    """The folders that have a file of this name directly in them."""
    files = map(PurePosixPath, model_files(Path(file_name).suffix))
    return [file.parts[0] for file in files if file.parts[1:] == (file_name,)]


def checkpoint_folders() -> list[str]:
    """The folders that hold a .ckpt file at any depth."""
    return sorted({name.split("/")[0] for name in model_files(".ckpt") if "/" in name})


def dataset_folder(name: str) -> Path:
    return _inside(folder_paths.get_input_directory(), name)


def output_folder(name: str) -> Path:
    return _inside(folder_paths.get_output_directory(), name)


def cache_folder() -> Path:
    return Path(folder_paths.get_user_directory(), "__mst_cache")


def offer_demo_files() -> None:
    """Put the files that the example workflows name into the input folder, if they are missing."""
    for demo in _DEMO.glob("mst_demo*"):
        target = Path(folder_paths.get_input_directory(), demo.name)
        if not os.path.lexists(target):
            try:
                with atomic(target) as scratch:
                    shutil.copyfile(demo, scratch)
            except MSTError as error:
                logging.warning("Music Style Transfer: %s", error)


def _model_roots() -> list[Path]:
    return list(map(Path, folder_paths.get_folder_paths(_MODELS)))


def _inside(folder: str, name: str) -> Path:
    path = Path(folder, name).resolve()
    if not path.is_relative_to(Path(folder).resolve()):
        raise MSTError(
            f"{bare_name(name)} is outside ComfyUI's {Path(folder).name} folder; copy it there."
        )
    return path


def chosen_model(choice: str) -> Path | None:
    """The file that a `model_input` names, if any."""
    return None if choice == NONE else model_path(choice)


def model_stamps(*choices: str | None) -> object:
    """For `fingerprint_inputs`: it changes with any of the chosen files."""
    if None in choices:
        return float("nan")  # linked, so unknown here
    return [path.stat().st_mtime_ns for name in choices if name and (path := chosen_model(name))]
