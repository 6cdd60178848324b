// What the stock front end lacks for our nodes: reports, uploads, and results that stay with their workflow.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import * as graph from "./graph.mjs";
import { addEditButton, addFileLinks, addReport } from "./reports.mjs";
import { listen } from "./runs.mjs";
import { offerUpload } from "./upload.mjs";

// The lines that each report usually has.
const REPORT_LINES = {
  MST_CheckBackbone: 14,
  MST_DescribeAudio: 10,
  MST_EncodeImageCLIPViT: 4,
  MST_FlowEditSampler: 5,
  MST_HearLeadSheet: 8,
  MST_LoadAudioFolder: 4,
  MST_RankPictures: 6,
  MST_Restyle: 5,
  MST_ScoreMetrics: 18,
  MST_ScorePictures: 12,
  MST_Storyboard: 5,
  MST_TrainAdapter: 5,
  MST_VisualBrief: 12,
};
const READERS = ["MST_DescribeAudio", "MST_EncodeImageCLIPViT"];
const SAMPLERS = ["MST_FlowEditSampler", "MST_Restyle"];
const SAVERS = ["MST_SaveAudio", "MST_SaveLeadSheet", "MST_SaveMIDI", "MST_SaveStems"];
const STEM_USERS = ["MST_SaveStems", "MST_Stems"];
const MIDI = [".mid", ".midi", ".kar", ".rmi"];
// Browsers have no type for some suffixes, so those are named.
const SONGS = ["audio/*", "video/*", ".flac", ".m4a", ".mka", ".mkv", ".mov", ".mts", ".opus", ...MIDI];

// The upload button looks for the player when it is made, so the player has to come first.
function addPlayer(nodeData) {
  const { upload, ...rest } = nodeData.input.required;
  nodeData.input.required = { ...rest, audioUI: ["AUDIO_UI", {}], ...(upload && { upload }) };
}

function setUpSampler(node) {
  graph.controlOf(node, "seed").value = "fixed"; // so that the run which saves a take does not make new ones
  listen(node, {
    onQueue: () => graph.regionNodeOf(node) && graph.readRegion(graph.regionNodeOf(node)),
    // The sampler had to fit the region to a shorter song. A folder's other songs may still need it.
    onResult({ mst_region = [] }, queued) {
      const regionNode = graph.regionNodeOf(node);
      const isUntouched = regionNode && JSON.stringify(graph.readRegion(regionNode)) === JSON.stringify(queued);
      if (isUntouched && mst_region.length === 1 && mst_region[0]) graph.writeRegion(regionNode, mst_region[0]);
    },
  });
}

// Turns on `stems` in the sampler whose result reaches node `id`.
function askForStems(prompt, id) {
  const seen = new Set();
  while (prompt[id] && !SAMPLERS.includes(prompt[id].class_type) && !seen.has(id)) {
    seen.add(id);
    const { result, backing, audio } = prompt[id].inputs;
    id = (result ?? backing ?? audio)?.[0];
  }
  if (prompt[id]?.inputs.stems !== false) return;
  prompt[id].inputs.stems = true;
  graph.setWidgets(graph.nodeOfRun(id), { stems: true });
}

app.registerExtension({
  name: "MusicStyleTransfer",
  init() {
    // A long file name can push a message past the pop-up's three lines; panel.css then shows it all.
    api.addEventListener("execution_error", ({ detail }) => document.body.classList.toggle("mst-error", detail.exception_type === "MSTError"));
  },
  beforeRegisterNodeDef(_nodeType, nodeData) {
    if (nodeData.name === "MST_LoadAudio") addPlayer(nodeData);
  },
  nodeCreated(node) {
    const kind = node.comfyClass;
    if (kind in REPORT_LINES) {
      const box = addReport(node, REPORT_LINES[kind]);
      if (READERS.includes(kind)) addEditButton(node, box);
    }
    if (SAMPLERS.includes(kind)) setUpSampler(node);
    if (SAVERS.includes(kind)) addFileLinks(node);
    if (STEM_USERS.includes(kind)) listen(node, { onQueue: askForStems });
    if (kind === "MST_LoadLeadSheet") offerUpload(node, "file", MIDI);
    if (kind === "MST_LoadAudio") {
      offerUpload(node, "audio", SONGS);
      // The preview's address has a random part. In a prompt, it would make every later node run again.
      graph.widget(node, "audioUI").options.serialize = false;
    }
  },
});
