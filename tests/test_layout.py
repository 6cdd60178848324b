"""The shape of the project: imports, packaging and what ships."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from importlib.util import resolve_name

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import DEMO_CLIP, ROOT, shape

from mst_core import read_audio, read_lead_sheet

# A module may import from its own entry, and from the layers after its own.
LAYERS = [
    {"__init__", "__main__"},
    {"cli"},
    {"training"},
    {"evaluate", "study"},
    {"jobs", "check"},
    {"transfer", "report", "songs"},
    {"finishing", "preparing"},
    {"backbones", "metrics", "data", "painting"},
    {"features", "sampling"},
    {"audio", "midi", "weights", "cache"},
    {"options", "files", "old_checkpoints"},
    {"paths", "interrupts", "distributed"},
    {"storyboard"},
    {"types"},
    {"corrections"},
    {"chords"},
    {"leadsheet"},
    {"settings"},
    {"errors"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
SOURCES = sorted((ROOT / "mst_core").rglob("*.py"))


def imports(path):
    """(absolute module name, whether it was written as relative) for each import in a file."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.level > 0) for alias in node.names)


def test_imports_are_relative_go_one_way_and_never_reach_comfyui():
    for path in SOURCES:
        own = path.relative_to(ROOT / "mst_core").parts[0].removesuffix(".py")
        for module, is_relative in imports(path):
            top, entry, *_ = [*module.split("."), ""]
            assert not top.startswith(("comfy", "folder_paths", "nodes", "torchaudio")), path
            if top == "mst_core":
                assert is_relative, path
                assert entry == own or DEPTH[entry] > DEPTH[own], f"{path} imports {module}"
                assert own != "sampling" or entry in ("sampling", "types", "errors"), path


def test_no_class_name_is_defined_twice():
    names = Counter(
        node.name
        for path in (*SOURCES, *(ROOT / "nodes").rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef)
    )
    assert not [name for name, count in names.items() if count > 1]


def test_no_modules_of_the_evaluation_import_each_other_in_a_circle():
    def name(path):
        return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")

    paths = {name(path): path for path in SOURCES if "evaluate" in path.relative_to(ROOT).parts}
    graph = {
        own: {
            module if module in paths else module.rpartition(".")[0] for module, _ in imports(path)
        }
        for own, path in paths.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # raises on a cycle
    assert order.index("mst_core.evaluate.context") < order.index("mst_core.evaluate.run")


def test_the_restyle_never_imports_the_judges_listener():
    code = "import sys, mst_core.transfer, mst_core.training.starter.recipe; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mst_core.transfer" in loaded
    assert "mst_core.features.clap" not in loaded


def test_a_restyle_from_words_imports_no_library_that_is_slow_to_start(tmp_path):
    code = "import sys, mst_core.cli.main as cli; cli.main(sys.argv[1:]); print(*sys.modules)"
    job = ["restyle", DEMO_CLIP, "-o", tmp_path / "out.wav", "--style", "smooth jazz, no drums"]
    loaded = subprocess.check_output([sys.executable, "-c", code, *job], text=True).split()
    assert (tmp_path / "out.wav").exists()
    slow = {"accelerate", "librosa", "matplotlib", "numba", "open_clip", "sympy", "torch._dynamo"}
    assert not {*slow, "scipy", "torchvision", "transformers"} & set(loaded)


def test_requirements_are_the_dependencies_without_torch():
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert (ROOT / "requirements.txt").read_text().split() == [
        d for d in dependencies if not d.startswith("torch>=")
    ]


def test_every_dependency_has_a_floor():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [own for name, own in project["optional-dependencies"].items() if name != "dev"]
    assert not [d for own in (project["dependencies"], *extras) for d in own if ">=" not in d]


def test_the_dev_extra_brings_every_package_that_the_tests_import():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = project["dependencies"] + project["optional-dependencies"]["dev"]
    declared = {canonicalize_name(Requirement(line).name) for line in listed}
    declared.add("tinysoundfont")  # scripts/test installs it, without its PyAudio
    files, owners = list((ROOT / "tests").glob("*.py")), packages_distributions()
    modules = {module.split(".")[0] for path in files for module, _ in imports(path)}
    modules -= {"mst_core", *sys.stdlib_module_names, *(path.stem for path in files)}
    # What no distribution owns is the host's, or a script of ours.
    owned = {module: {*map(canonicalize_name, owners[module])} for module in modules & {*owners}}
    assert [module for module, names in owned.items() if not names & declared] == []


def test_the_shipped_weights_fit_in_25_mb():
    weights = list((ROOT / "mst_core").rglob("*.safetensors"))
    assert len(weights) >= 4
    assert sum(path.stat().st_size for path in weights) < 25e6


def shipped(folder):
    paths = (path.relative_to(folder) for path in folder.glob("mst_core/**/*.*"))
    return {path for path in paths if path.suffix != ".pyc" and not path.name.startswith(".")}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_outside_the_checkout_has_every_file_and_runs_the_readmes_job(route, tmp_path):
    def run(*command, **options):
        return subprocess.check_output(command, text=True, **{"cwd": tmp_path, **options})

    copy = tmp_path / "project"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "starter-training")
    )
    pip = (sys.executable, "-m", "pip", "--quiet")
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", "./project")
        (origin,) = tmp_path.glob("*.whl")
    else:
        shutil.copy(ROOT / ".gitignore", copy)
        for step in (
            "init -q",
            "add .",
            "-c user.name=test -c user.email=test@localhost commit -qm test",
        ):
            run("git", *step.split(), cwd=copy)
        origin = f"git+{copy.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", "site", origin)
    shutil.rmtree(copy)

    site = tmp_path / "site"
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {
        "bin",
        "mst_core",
    }
    installed = {**os.environ, "PYTHONPATH": str(site)}
    assert str(site) in run(
        sys.executable, "-c", "import mst_core; print(mst_core.__file__)", env=installed
    )
    assert shipped(site) == shipped(ROOT)
    (line,) = re.findall(
        r"^python scripts/mst (restyle .*)", (ROOT / "README.md").read_text(), re.M
    )
    verb, demo, *options = shlex.split(f"{line} --midi restyled.mid --stems stems")
    run(site / "bin" / "mst", verb, site / demo, *options, env=installed)
    for path in (options[options.index("-o") + 1], "stems/melody.wav"):
        assert shape(read_audio(tmp_path / path)) == shape(read_audio(DEMO_CLIP))
    assert read_lead_sheet(tmp_path / "restyled.mid").melody
