import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

if "MST_TEST_NUMBA" in os.environ:  # before anything imports numba
    worker = os.environ.get("PYTEST_XDIST_WORKER", "main")
    os.environ["NUMBA_CACHE_DIR"] = os.path.join(os.environ["MST_TEST_NUMBA"], worker)

import pytest
from comfy_server import LAUNCH, front_end, running
from support import DEMO_CLIP, ROOT

import mst_core

# A shell that starts the tests in the background has Ctrl+C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, one worker has the server, and each other file stays on one worker.

    The server's tests take longest together, so they start first.
    """
    if "PYTEST_XDIST_WORKER" in os.environ:
        items.sort(key=lambda item: "server" not in item.fixturenames)
    for item in items:
        group = "server" if "server" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MST_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def demo():
    return mst_core.read_audio(DEMO_CLIP)


@pytest.fixture(scope="session")
def clip(demo):
    """The demo's first two bars."""
    return mst_core.Audio(demo.waveform[:, : int(4.6 * demo.sample_rate)].clone(), demo.sample_rate)


@pytest.fixture(scope="session")
def host_path():
    if not os.environ.get("COMFYUI_PATH"):
        pytest.skip("needs a ComfyUI at COMFYUI_PATH")
    return Path(os.environ["COMFYUI_PATH"])


@pytest.fixture(scope="session")
def server(host_path, tmp_path_factory):
    with running(host_path, tmp_path_factory.mktemp("comfy")) as server:
        yield server


@pytest.fixture(scope="session")
def resting_page(server):
    with front_end(server) as page:
        yield page


@pytest.fixture
def page(resting_page):
    """ComfyUI's page, which draws only during the tests that ask for it."""
    resting_page.evaluate("holdFrames(false)")
    yield resting_page
    resting_page.evaluate("holdFrames(true)")


@pytest.fixture(scope="module")
def browser(request):
    """One thread can run only one Playwright, so ComfyUI's browser serves if it is open."""
    from playwright.sync_api import Error, sync_playwright

    try:
        playwright = sync_playwright().start()
    except Error:
        yield request.getfixturevalue("resting_page").context.browser
    else:
        yield playwright.chromium.launch(**LAUNCH)
        playwright.stop()


@pytest.fixture(scope="session")
def plugin(host_path, tmp_path_factory):
    """Imports the host in this process. Returns a function that imports one of our modules.

    They load under a name of their own, as in ComfyUI, so their `mst_core` is a second copy.
    """
    sys.path.insert(0, str(host_path))
    arguments = import_module("comfy.cli_args").args
    arguments.cpu, arguments.base_directory = True, str(tmp_path_factory.mktemp("host"))
    import_module("utils.install_util")  # before the host puts another `utils` on the path
    sys.modules["plugin"] = ModuleType("plugin")
    sys.modules["plugin"].__path__ = [str(ROOT)]
    return lambda name: import_module(f"plugin.{name}")


@pytest.fixture
def clip_file(clip, tmp_path):
    mst_core.write_audio(clip, tmp_path / "song.flac")
    return tmp_path / "song.flac"


@pytest.fixture
def mst(capsys, tmp_path, monkeypatch):
    """Runs the command line in `tmp_path`, and returns (status, standard output, standard error)."""
    from mst_core.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
