"""Finding and loading model files. Loading one never runs code that it holds."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .errors import MSTError, bare_name, require_version
from .files import hash_file, is_full_disk, open_input, write_file
from .old_checkpoints import CodeInPickle, read_old_checkpoint

_RESCALINGS = ("erfinv_", "mul_", "add_", "clamp_")  # the rest of timm's truncated normal
_LEAST_VOCABULARY = 0.9  # of a network's table of tokens, which is often padded a little


def save_weights(
    tensors: Mapping[str, Tensor], path: Path, *, kind: str, version: int, **metadata: str
) -> None:
    """Write `tensors`, marked with their `kind` and the `version` of that kind's format."""
    stored = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write_file(path, save(stored, metadata | {"kind": kind, "version": str(version)}))


def load_weights(path: Path, *, kind: str, version: int) -> dict[str, Tensor]:
    """Read what `save_weights` wrote, refusing another kind or version of file."""
    with open_safetensors(path) as file:
        found = file.metadata() or {}
        if (found.get("kind"), found.get("version")) != (kind, str(version)):
            raise MSTError(
                f"{bare_name(path)} does not hold {kind} weights of version {version}; "
                "use the file that was trained for it."
            )
        # Copies, as Windows locks a file for as long as any tensor is mapped to it.
        return {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118


@contextmanager
def open_safetensors(path: Path) -> Iterator[Any]:
    """Open any safetensors file, or say what is wrong with it."""
    open_input(path).close()
    try:
        with safe_open(path, framework="pt") as file:
            yield file
    except (OSError, SafetensorError) as error:
        raise MSTError(
            f"{bare_name(path)} is cut short, or is not a safetensors file; copy it again."
        ) from error


def read_metadata(path: Path, *, kind: str, version: int, noun: str, maker: str) -> dict[str, str]:
    """The header of what `save_weights` wrote for a user: a `noun`, from the command `maker`."""
    with open_safetensors(path) as file:
        found = file.metadata() or {}
    if found.get("kind") != kind:
        raise MSTError(f"{bare_name(path)} is not a {noun}; make one with {maker}.")
    if not found.get("version", "").isdecimal():
        raise damaged(path, noun)
    require_version(path, noun, int(found["version"]), version)
    return found


class NoInitialisers(TorchFunctionMode):
    """Inside it, new layers are not filled with random numbers.

    That takes far longer than loading them, and even on the meta device it imports SymPy.
    """

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        target = args[0] if args else kwargs.get("tensor")
        is_fill = name.endswith(("uniform_", "normal_")) or name in _RESCALINGS
        is_skipped = is_fill and isinstance(target, torch.nn.Parameter)
        return target if is_skipped else func(*args, **kwargs)


def without_weights[Net: torch.nn.Module](build: Callable[[], Net]) -> Net:
    """The network that `build` makes, empty, for `load_state_dict(..., assign=True)` to fill."""
    with torch.device("meta"), NoInitialisers():
        return build()


def load_built[Net: torch.nn.Module](
    build: Callable[[], Net], path: Path, *, kind: str, version: int, noun: str
) -> Net:
    """The network that `build` makes, frozen, with the file's weights in float32."""
    tensors = {n: x.float() for n, x in load_weights(path, kind=kind, version=version).items()}
    try:
        network = without_weights(build)
        network.load_state_dict(tensors, assign=True)
    except (RuntimeError, TypeError) as error:
        raise damaged(path, noun) from error
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise damaged(path, noun)
    return network.eval().requires_grad_(False)


def damaged(path: Path, noun: str) -> MSTError:
    return MSTError(f"The {noun} {bare_name(path)} is damaged; copy or train it again.")


def load_safetensors(path: Path, *, prefixes: tuple[str, ...] = ("",)) -> dict[str, Tensor]:
    """Load the tensors whose names start with one of `prefixes` from any safetensors file."""
    with open_safetensors(path) as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names if name.startswith(prefixes)}


def load_pickle(path: Path) -> Any:
    """What `torch.save` wrote, if that is only tensors and plain data. Tensors are mapped."""
    if torch.__version__ < "2.6":  # compared as versions, not as text
        raise MSTError(
            f"{bare_name(path)} is a pickle, which torch {torch.__version__} cannot open safely; "
            "upgrade to torch 2.6 or later."
        )
    with open_input(path) as file:
        start = file.read(64)
    is_zip = start.startswith(b"PK")
    if start[8:9] == b"{":
        raise MSTError(
            f"{bare_name(path)} is a safetensors file, but a PyTorch checkpoint is needed; "
            "give the .pt or .pth file."
        )
    if start.startswith(b"version https://git-lfs"):
        raise MSTError(
            f"{bare_name(path)} is only a Git LFS pointer; fetch the file with `git lfs pull`."
        )
    if start.lstrip().startswith(b"<"):
        raise MSTError(
            f"{bare_name(path)} is a web page; save the file from that page's download link."
        )
    try:
        if not is_zip:
            with open_input(path) as file:
                return read_old_checkpoint(file)
        with torch.serialization.safe_globals(_numpy_numbers()):
            try:
                return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
            except pickle.UnpicklingError as error:
                if names := _unsafe_globals(path):
                    raise CodeInPickle(", ".join(names)) from error
                raise
    except CodeInPickle as error:
        raise MSTError(
            f"{bare_name(path)} was not opened, because it could run code ({error}); "
            "use a copy that holds only tensors."
        ) from error
    except Exception as error:  # a damaged pickle can raise anything
        raise MSTError(
            f"{bare_name(path)} is cut short, damaged or not a PyTorch checkpoint; "
            "download it again."
        ) from error


def _numpy_numbers() -> list[Any]:
    """What NumPy's plain numbers and arrays need, such as a saved optimiser's learning rate."""
    scalar, rebuild = np.float64(0).__reduce__()[0], np.zeros(1).__reduce__()[0]
    needed = [np.dtype, np.ndarray, *{type(np.dtype(code)) for code in "?bBhHiIlLqQefd"}]
    for function, name in ((scalar, "scalar"), (rebuild, "_reconstruct")):
        needed += [function, (function, f"numpy.core.multiarray.{name}")]  # NumPy 1's name too
    # Leaving `safe_globals` withdraws all that it was given, even if the host had allowed it.
    return [entry for entry in needed if entry not in torch.serialization.get_safe_globals()]


def _unsafe_globals(path: Path) -> list[str]:
    try:
        return sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except (pickle.UnpicklingError, EOFError):
        return []


def download_file(repo: str, name: str, *, repo_type: str = "model") -> Path:
    """One file from the Hugging Face hub, which caches the download."""
    from huggingface_hub import hf_hub_download

    with _downloading(f"{name} of {repo}"):
        return Path(hf_hub_download(repo, name, repo_type=repo_type))


def model_digest(model: str | Path) -> str:
    """A digest of a model's folder, or its revision on the Hugging Face hub. Nothing is loaded."""
    if not os.path.isdir(model):
        return _revision(str(model))
    files = sorted(
        path
        for path in Path(model).iterdir()
        if path.suffix in (".json", ".safetensors", ".txt") and path.stat().st_size
    )
    return hashlib.sha256("".join(map(hash_file, files)).encode()).hexdigest()


@cache
def _revision(repo: str) -> str:
    return download_file(repo, "config.json").parent.name  # the hub files it under its commit


def download_folder(repo: str, patterns: list[str], *, repo_type: str = "model") -> Path:
    """The folder in the hub's cache that holds those of `repo`'s files that match `patterns`."""
    from huggingface_hub import snapshot_download

    with _downloading(f"The files of {repo}"):
        return Path(snapshot_download(repo, repo_type=repo_type, allow_patterns=patterns))


@contextmanager
def _downloading(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's HTTP library, and so its errors, differ by version
        raise MSTError(
            f"{what} could not be downloaded from huggingface.co ({type(error).__name__}); "
            "check the connection and the free space."
        ) from error


def find_device(name: str | None = None) -> torch.device:
    """The named device, checked to work; with no name, the first GPU or else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MSTError(f"The device {name!r} is not available here; try cpu or cuda.") from error
    return torch.device(name)


def quick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 if `device` has instructions for it, unless MST_FLOAT32 is 1."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            is_quick = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        cpu: Any = getattr(torch.cpu, "get_capabilities", dict)()  # older torches lack it
        is_quick = device.type == "cpu" and cpu.get("avx512_bf16", False)
    return torch.bfloat16 if is_quick and os.environ.get("MST_FLOAT32") != "1" else torch.float32


def pretrained(loader: Any, model: str, **options: Any) -> Any:
    """A network of Transformers or Diffusers, from a folder or from the Hugging Face hub's cache.

    Both libraries fill whatever a file lacks with random numbers, which is refused here.
    """
    with loading(model):
        network, found = loader.from_pretrained(
            model, use_safetensors=True, output_loading_info=True, **options
        )
    if found["missing_keys"] or found["mismatched_keys"]:
        raise partial_model(model, "some of its weights are missing")
    return network


def pretrained_tokenizer(model: str, network: Any, **options: Any) -> Any:
    """The tokenizer of a `pretrained` network.

    Without its vocabulary, Transformers makes one to which every word is the same.
    """
    from transformers import AutoTokenizer

    tokenizer = pretrained_part(AutoTokenizer, model, trust_remote_code=False, **options)
    config = getattr(network.config, "text_config", network.config)
    if len(tokenizer) < _LEAST_VOCABULARY * config.vocab_size:
        raise partial_model(model, "its vocabulary is missing")
    return tokenizer


def pretrained_part(loader: Any, model: str, **options: Any) -> Any:
    """What has no weights, such as a model's configuration or its feature extractor."""
    with loading(model):
        return loader.from_pretrained(model, **options)


@contextmanager
def pretrained_files(model: str, names: Sequence[str]) -> Iterator[list[Path]]:
    """Files of a folder or a hub model, to be loaded inside the block, whose faults are explained.

    Once they are in the hub's cache, the network is not asked about them again.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if os.path.isdir(model):
        paths = [Path(model, name) for name in names]
    else:
        found = [try_to_load_from_cache(model, name) for name in names]
        if not all(isinstance(path, str) for path in found):
            with loading(model):
                found = [hf_hub_download(model, name) for name in names]
        paths = [Path(str(path)) for path in found]
    with loading(model):
        yield paths


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Turns whatever a library raises while it loads `model` into a sentence."""
    try:
        yield
    except Exception as error:  # a damaged file can raise anything
        # Transformers 4 may import a library just to name the exception that it is catching.
        if isinstance(error, ImportError | MemoryError) and error.__context__ is None:
            raise
        is_absent = isinstance(error, OSError) and not isinstance(
            error.__context__, JSONDecodeError
        )
        if is_full_disk(error):
            raise MSTError(
                f"The disk is too full for {bare_name(model)}; free some space."
            ) from error
        if is_absent and not os.path.isdir(model):
            raise MSTError(
                f"The model {model} could not be downloaded from huggingface.co; "
                "check the connection, which is needed only once."
            ) from error
        raise partial_model(model, "a file of it is missing or damaged") from error


def partial_model(model: str, cause: str) -> MSTError:
    if os.path.isdir(model):
        way_out = "give its whole folder, with safetensors weights and no code of its own"
    else:
        way_out = "delete it from the Hugging Face cache, and try again online"
    return MSTError(f"{bare_name(model)} could not be loaded, as {cause}; {way_out}.")


def unit_embeddings(features: Any) -> Tensor:
    """Unit-length embeddings from `get_*_features`, which transformers 4 returns bare and 5 boxed."""
    return torch.nn.functional.normalize(getattr(features, "pooler_output", features), dim=-1)
