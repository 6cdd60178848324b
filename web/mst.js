// What the stock front end lacks for our nodes: a player on the loader, and a place for text.
import { app } from "../../scripts/app.js";

const READERS = ["MST_DescribeAudio", "MST_EncodeImageCLIPViT"];
const REPORTERS = [
  ...READERS,
  "MST_CheckBackbone",
  "MST_FlowEditSampler",
  "MST_LoadAudioFolder",
  "MST_RankPictures",
  "MST_Restyle",
  "MST_ScoreMetrics",
  "MST_ScorePictures",
  "MST_Storyboard",
  "MST_TrainAdapter",
  "MST_VisualBrief",
];

// The upload button looks for the player when it is made, so the player has to come first.
function addPlayer(nodeData) {
  const { upload, ...rest } = nodeData.input.required;
  nodeData.input.required = { ...rest, audioUI: ["AUDIO_UI", {}], ...(upload && { upload }) };
}

function addReport(node) {
  const box = document.createElement("textarea");
  box.className = "comfy-multiline-input mst-report";
  box.readOnly = true;
  box.placeholder = "Shown here after a run";
  box.style.opacity = 0.75;
  const widget = node.addDOMWidget("report", "mst_report", box, { serialize: false, getMinHeight: () => 70 });
  widget.serialize = false;

  const onExecuted = node.onExecuted;
  node.onExecuted = function (output) {
    onExecuted?.apply(this, arguments);
    box.value = (output.text ?? []).join("\n");
  };
  return box;
}

// The first line of a reader's report is its prompt.
function addEditButton(node, box) {
  const copyReading = () => {
    const prompt = node.widgets.find((widget) => widget.name === "prompt");
    if (box.value && !prompt.value.trim()) prompt.value = box.value.split("\n")[0];
  };
  node.addWidget("button", "edit this reading", null, copyReading, { serialize: false }).serialize = false;
}

app.registerExtension({
  name: "MusicStyleTransfer",
  beforeRegisterNodeDef(_nodeType, nodeData) {
    if (nodeData.name === "MST_LoadAudio") addPlayer(nodeData);
  },
  nodeCreated(node) {
    if (!REPORTERS.includes(node.comfyClass)) return;
    const box = addReport(node);
    if (READERS.includes(node.comfyClass)) addEditButton(node, box);
  },
});
