"""The manual's links, commands and names lead to things that exist."""

import ast
import re
import shlex
import tomllib
from importlib import import_module

from support import ROOT

import mst_core
from mst_core.cli.main import _parser

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "web").rglob("*.md")]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    broken = []
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def blocks(language):
    """Each page's name with each of its fenced blocks in `language`."""
    for page in PAGES:
        for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8")):
            yield page.name, block


def test_every_command_in_the_manual_parses():
    lines = [line for _, block in blocks("(?:sh|console)") for line in block.splitlines()]
    commands = [found[1] for line in lines if (found := re.search(r"\bmst(?:_core)? (.*)", line))]
    assert len(commands) > 30
    parser = _parser()
    for command in commands:
        parser.parse_args(shlex.split(command, comments=True))


def test_every_python_example_uses_names_that_exist():
    examples = list(blocks("python"))
    assert examples
    for page, block in examples:
        for node in ast.walk(ast.parse(block, page)):
            match node:
                case ast.ImportFrom(module=module, names=names):
                    assert all(hasattr(import_module(module), one.name) for one in names), page
                case ast.Attribute(value=ast.Name(id="mst"), attr=name):
                    assert hasattr(mst_core, name), page


def test_every_script_benchmark_and_test_that_the_manual_names_exists():
    pages = [page for page in PAGES if page.name != "CHANGELOG.md"]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    paths = set(re.findall(r"\b(?:scripts|benchmarks|tests)/[\w/-]+(?:\.\w+)?", text))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_manual_lists_every_template_and_every_page():
    templates = (ROOT / "docs" / "comfyui.md").read_text(encoding="utf-8")
    names = [path.stem for path in (ROOT / "example_workflows").glob("*.json")]
    assert [name for name in names if f"`{name}`" not in templates] == []
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = [page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md")]
    assert [page for page in pages if f"({page})" not in readme] == []


def test_the_latest_release_in_the_changelog_is_the_version_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert re.search(r"(?m)^## (\d.*)", prose(ROOT / "CHANGELOG.md"))[1] == project["version"]
