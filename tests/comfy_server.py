"""A real ComfyUI server with this plugin installed, on a loopback port."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
from support import DEMO_CLIP, ROOT

BROWSER = shutil.which("chromium")
_FLAGS = [
    "--disable-gpu",  # without a real one, drawing through an emulated one is far slower
    # These keep the browser off the network. Playwright's routes would turn off its cache.
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LAUNCH = {"executable_path": BROWSER, "args": _FLAGS}
needs_browser = pytest.mark.skipif(not BROWSER, reason="needs chromium on PATH")
# ComfyUI's page draws without pause, which takes a whole core where there is no GPU.
_HOLD_FRAMES = """{
    const request = requestAnimationFrame.bind(window);
    let held = null;
    window.requestAnimationFrame = (draw) => request((time) => (held ? held.push(draw) : draw(time)));
    window.holdFrames = (holds) => {
        const waiting = held ?? [];
        held = holds ? [] : null;
        for (const draw of waiting) requestAnimationFrame(draw);
    };
}"""
_WIDGET = "app.graph.findNodesByType(kind)[0].widgets.find(widget => widget.name == name)"


class Server:
    def __init__(self, port, folder):
        self.url, self.folder = f"http://127.0.0.1:{port}", folder
        self.http = requests.Session()
        self.http.trust_env = False

    def get(self, path):
        return self.http.get(self.url + path, timeout=60).json()

    def post(self, path, body=None):
        return self.http.post(self.url + path, json=body, timeout=60)

    def queue(self, graph):
        reply = self.post("/prompt", {"prompt": graph, "client_id": uuid.uuid4().hex}).json()
        assert not reply.get("error"), reply
        assert not reply["node_errors"], reply
        return reply["prompt_id"]

    def wait(self, prompt_id):
        return until(lambda: self.get(f"/history/{prompt_id}").get(prompt_id))

    def run(self, graph):
        """Each node's outputs, from a run that must succeed."""
        history = self.wait(self.queue(graph))
        assert history["status"]["status_str"] == "success", history["status"]["messages"]
        return history["outputs"]

    def error(self, graph):
        """The message of a run that must fail."""
        kind, details = self.wait(self.queue(graph))["status"]["messages"][-1]
        assert kind == "execution_error"
        return details["exception_message"]

    def saved(self, output):
        return [
            self.folder / file["type"] / file["subfolder"] / file["filename"]
            for file in output["audio"]
        ]


def node(kind, **inputs):
    return {"class_type": kind, "inputs": inputs}


def one_box(audio=DEMO_CLIP.name, **changes):
    inputs = {"style": "harp", "strength": 0.85, "melody": 0.6, "seed": 0, "image_weight": 0.5}
    return {
        "load": node("MST_LoadAudio", audio=audio),
        "edit": node(
            "MST_Restyle", audio=["load", 0], encoder="vit", source="", **inputs | changes
        ),
        "save": node("SaveAudio", audio=["edit", 0], filename_prefix="test"),
    }


def example(name):
    return json.loads((ROOT / "example_workflows" / f"{name}.json").read_text())


def open_example(page, name):
    page.evaluate("workflow => app.loadGraphData(workflow)", example(name))


def example_graph(page, name):
    """An example as the front end would queue it, and the id of each kind of node in it."""
    page.evaluate("holdFrames(false)")
    open_example(page, name)
    graph = page.evaluate("app.graphToPrompt()")["output"]
    page.evaluate("holdFrames(true)")  # the graph runs without the page
    return graph, {entry["class_type"]: key for key, entry in graph.items()}


def load(page, graph, places):
    """Opens `graph` as the only tab, with the canvas zoomed out, and the nodes of `places` in view."""
    name = uuid.uuid4().hex[:6]
    page.evaluate("() => { app.graph.clear(); app.extensionManager.toast.removeAll(); }")
    page.evaluate("([graph, name]) => app.loadApiJson(graph, name)", [graph, name])
    wait_for_tab(page, name)
    page.evaluate(
        """async () => {
            const { workflow: tabs } = app.extensionManager;
            for (const tab of [...tabs.openWorkflows]) if (!tabs.isActive(tab)) await tabs.closeWorkflow(tab);
        }"""
    )
    page.evaluate(
        """places => {
            for (const node of app.graph.nodes) node.pos = places[node.type] ?? [-2000, 0];
            Object.assign(app.canvas.ds, { scale: 0.8, offset: [0, 0] });
            app.canvas.setDirty(true, true);
        }""",
        places,
    )


def wait_for_tab(page, name):
    script = "name => app.extensionManager.workflow.activeWorkflow.filename == name"
    page.wait_for_function(script, arg=name)


def run(page, server, press=None):
    """Each node's outputs, from a run of the open workflow that must succeed."""
    earlier = set(server.get("/history"))
    press() if press else page.evaluate("app.queuePrompt(0)")
    (prompt_id,) = until(lambda: set(server.get("/history")) - earlier)
    history = server.wait(prompt_id)
    assert history["status"]["status_str"] == "success", history["status"]["messages"]
    return history["outputs"]


def queued(page, kind):
    graph = page.evaluate("app.graphToPrompt()")["output"]
    (inputs,) = [entry["inputs"] for entry in graph.values() if entry["class_type"] == kind]
    return inputs


def drag(page, player, start, end):
    """Across the waveform, between two shares of its width, with Shift held against snapping."""
    player.locator(".mst-canvas canvas").first.wait_for()
    player.locator(".mst-waves").hover()
    box = player.locator(".mst-waves").bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 20)
    page.keyboard.down("Shift")
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 20, steps=3)
    page.mouse.up()
    page.keyboard.up("Shift")


def widget_value(page, kind, name):
    return page.evaluate(f"([kind, name]) => {_WIDGET}.value", [kind, name])


def set_widget(page, kind, name, value):
    script = f"([kind, name, value]) => {{ {_WIDGET}.value = value; }}"
    page.evaluate(script, [kind, name, value])


def wait_for_widget(page, kind, name, value):
    script = f"([kind, name, value]) => {_WIDGET}.value === value"
    page.wait_for_function(script, arg=[kind, name, value])


def until(ready, timeout_s=400):
    deadline = time.monotonic() + timeout_s
    while not (value := ready()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


@contextmanager
def running(host: Path, folder: Path, flags="--cpu"):
    for name in ("custom_nodes", "input"):
        (folder / name).mkdir(exist_ok=True)
    (folder / "custom_nodes" / "music-style-transfer").symlink_to(ROOT)
    for pack in ("tiny_host.py", "gate_node.py"):
        (folder / "custom_nodes" / pack).symlink_to(ROOT / "tests" / pack)
    own_cache = {name: value for name, value in os.environ.items() if name != "MST_CACHE"}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"{flags} --listen 127.0.0.1 --port {port} --disable-api-nodes --disable-auto-launch"
    command = [sys.executable, "main.py", *options.split(), "--base-directory", folder]
    server, log = Server(port, folder), folder / "server.log"

    def is_up():
        assert process.poll() is None, log.read_text()
        with suppress(requests.ConnectionError):
            return server.get("/system_stats")

    with log.open("w") as out:
        process = subprocess.Popen(
            [*command, "--database-url", "sqlite:///:memory:"],
            cwd=host,
            env=own_cache,
            stdout=out,
            stderr=out,
        )
    try:
        until(is_up)
        # Either dialog would cover the page.
        quiet = {"Comfy.TutorialCompleted": True, "Comfy.Workflow.ShowMissingModelsWarning": False}
        server.post("/settings", quiet)
        yield server
    finally:
        process.kill()
        process.wait()


@contextmanager
def front_end(server):
    """The server's own page in a browser, once it knows our nodes. Its drawing is held."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**LAUNCH)
        page = browser.new_page(viewport={"width": 1700, "height": 1000})
        page.set_default_timeout(150_000)
        page.add_init_script(_HOLD_FRAMES)
        page.goto(server.url)
        wait_for_start(page)
        page.evaluate("holdFrames(true)")
        yield page
        browser.close()


def wait_for_start(page):
    """Until the page has loaded its first workflow, which would otherwise replace a test's."""
    page.wait_for_function("!!window.app?.extensionManager?.workflow.activeWorkflow")
    page.wait_for_function("!!window.LiteGraph?.registered_node_types.MST_Restyle")
    page.wait_for_timeout(2000)
