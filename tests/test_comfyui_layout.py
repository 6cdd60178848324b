"""The examples as the front end lays them out. A node grows when it gains a widget."""

from itertools import combinations

from comfy_server import needs_browser, open_example
from support import ROOT

BOXES = """app.graph._nodes.map(({ type, pos, size }) =>
    [type, pos[0], pos[0] + size[0], pos[1] - LiteGraph.NODE_TITLE_HEIGHT, pos[1] + size[1]])"""


def overlap(one, other):
    return all(max(one[i], other[i]) < min(one[i + 1], other[i + 1]) for i in (1, 3))


@needs_browser
def test_no_node_of_an_example_covers_another(server, page):
    for path in sorted((ROOT / "example_workflows").glob("*.json")):
        open_example(page, path.stem)
        boxes = page.evaluate(BOXES)
        assert len(boxes) > 3
        assert not [(a[0], b[0]) for a, b in combinations(boxes, 2) if overlap(a, b)], path.stem
