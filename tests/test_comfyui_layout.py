"""The examples as the front end lays them out. A node grows when it gains a widget."""

from itertools import combinations

from comfy_server import example, needs_browser, open_example
from support import ROOT

BOXES = """app.graph._nodes.map(({ type, pos, size }) =>
    [type, pos[0], pos[0] + size[0], pos[1] - LiteGraph.NODE_TITLE_HEIGHT, pos[1] + size[1]])"""


MISSING = (
    "app.graph._nodes.map(node => node.type).filter(type => !LiteGraph.registered_node_types[type])"
)


def overlap(one, other):
    return all(max(one[i], other[i]) < min(one[i + 1], other[i + 1]) for i in (1, 3))


@needs_browser
def test_every_example_opens_with_all_its_nodes_and_none_covers_another(server, page):
    for path in sorted((ROOT / "example_workflows").glob("*.json")):
        open_example(page, path.stem)
        boxes = page.evaluate(BOXES)
        assert len(boxes) == len(example(path.stem)["nodes"]) > 3
        assert page.evaluate(MISSING) == [], path.stem
        assert not [(a[0], b[0]) for a, b in combinations(boxes, 2) if overlap(a, b)], path.stem


def test_every_example_is_named_by_a_test_that_runs_examples():
    texts = [path.read_text() for path in (ROOT / "tests").glob("test_comfyui*.py")]
    running = "".join(text for text in texts if "server.run(" in text and "def overlap" not in text)
    names = [path.stem for path in (ROOT / "example_workflows").glob("*.json")]
    assert [name for name in names if f'"{name}"' not in running] == []
