// A place in a node for the text of its last run, and for links to the files that it saved.
import { api } from "../../scripts/api.js";
import { after, setWidgets } from "./graph.mjs";
import { listen } from "./runs.mjs";

const LINE_PX = 14;
const MARGIN_PX = 28;

// Adds `element`, and keeps `show(value)` in step with the property that holds the run's `key`.
function addResult(node, element, { key, property, minHeight, show }) {
  const options = { serialize: false, getMinHeight: () => minHeight };
  node.addDOMWidget(property.replace("mst_", ""), property, element, options).serialize = false;
  const update = () => show([node.properties[property] ?? []].flat());
  after(node, "onConfigure", update);
  listen(node, {
    onResult(output) {
      node.properties[property] = output[key] ?? [];
      update();
    },
  });
}

// A new node has room for `lines`. It can be made smaller, and the text then scrolls.
export function addReport(node, lines) {
  const box = document.createElement("textarea");
  Object.assign(box, { className: "comfy-multiline-input mst-report", readOnly: true, placeholder: "Shown here after a run" });
  box.style.opacity = 0.75;
  const minHeight = 70;
  addResult(node, box, { key: "text", property: "mst_report", minHeight, show: (texts) => (box.value = texts.join("\n")) });
  const [width, height] = node.computeSize();
  node.setSize([Math.max(width, node.size[0], 420), height + Math.max(0, lines * LINE_PX + MARGIN_PX - minHeight)]);
  return box;
}

// The first line of a reader's report is its prompt.
export function addEditButton(node, box) {
  const copyReading = () => box.value && setWidgets(node, { prompt: box.value.split("\n")[0] });
  node.addWidget("button", "edit this reading", null, copyReading, { serialize: false }).serialize = false;
}

export function addFileLinks(node) {
  const list = Object.assign(document.createElement("div"), { className: "mst-files" });
  const link = ({ filename, subfolder }) => {
    const href = api.apiURL(`/view?${new URLSearchParams({ filename, subfolder, type: "output" })}`);
    const textContent = ["output", subfolder, filename].filter(Boolean).join("/");
    return Object.assign(document.createElement("a"), { href, textContent, download: filename });
  };
  addResult(node, list, { key: "mst_files", property: "mst_files", minHeight: 50, show: (files) => list.replaceChildren(...files.map(link)) });
  node.setSize([Math.max(node.size[0], 330), node.computeSize()[1]]);
}
