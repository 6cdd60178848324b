// What our panels need to know of the graph around their nodes, and the changes that they make there.
import { app } from "../../scripts/app.js";

const LOADERS = ["MST_LoadAudio", "LoadAudio"];
const CORRECTIONS = ["bpm", "time_signature", "downbeat", "progression"];

export const widget = (node, name) => node.widgets?.find((one) => one.name === name);

export function setWidgets(node, values) {
  for (const [name, value] of Object.entries(values)) widget(node, name).value = value;
  changed(node);
}

export function changed(node) {
  node.setDirtyCanvas(true, true);
  app.extensionManager.workflow?.activeWorkflow?.changeTracker?.checkState(); // for undo, and the draft that a reload restores
}

// Runs `action` after whatever `owner[hook]` already does.
export function after(owner, hook, action) {
  const earlier = owner[hook];
  owner[hook] = function (...values) {
    const returned = earlier?.apply(this, values);
    action(...values);
    return returned;
  };
}

// The node that a run calls `id`, which is "3:5" for node 5 inside subgraph node 3.
export function nodeOfRun(id) {
  const root = { subgraph: app.graph };
  return String(id).split(":").reduce((parent, part) => parent?.subgraph?.getNodeById(part), root);
}

// The ids of the nodes in a queued `prompt` that feed node `id`, however indirectly.
export function upstream(prompt, id) {
  const found = new Set([id]);
  for (const one of found) {
    for (const value of Object.values(prompt[one]?.inputs ?? {})) if (Array.isArray(value)) found.add(String(value[0]));
  }
  return [...found].slice(1);
}

// The control that changes a widget's value with each run, such as a seed's, if it has one.
export function controlOf(node, name) {
  const next = node.widgets[node.widgets.indexOf(widget(node, name)) + 1];
  return Array.isArray(next?.options?.values) && next.options.values.includes("randomize") ? next : null;
}

// [id, widget's name, value] for each value that feeds node `id` and has such a control.
export function seedsFor(prompt, id) {
  const primitives = (one) =>
    (nodeOfRun(one)?.inputs ?? [])
      .map(({ name }) => origin(nodeOfRun(one), name)?.node)
      .filter((node) => node?.type === "PrimitiveNode") // the front end's own, which no prompt lists
      .map((node) => one.replace(/[^:]+$/, node.id));
  return upstream(prompt, id)
    .flatMap((one) => [one, ...primitives(one)])
    .flatMap((one) => {
      const node = nodeOfRun(one);
      return (node?.widgets ?? []).filter(({ name }) => controlOf(node, name)).map(({ name, value }) => [one, name, value]);
    });
}

// Puts back the values of `seedsFor` wherever a control would move them on. True if any had to be.
export function fixSeeds(seeds) {
  const moving = seeds.filter(([id, name]) => {
    const node = nodeOfRun(id);
    return node && widget(node, name) && (controlOf(node, name)?.value ?? "fixed") !== "fixed";
  });
  for (const [id, name, value] of moving) {
    const node = nodeOfRun(id);
    controlOf(node, name).value = "fixed";
    setWidgets(node, { [name]: value });
  }
  return moving.length > 0;
}

// The node that feeds an input, past any reroutes, and the output that it uses.
function origin(node, name) {
  const seen = new Set();
  let slot = node.findInputSlot(name);
  while (slot >= 0 && !seen.has(node)) {
    seen.add(node);
    const link = node.getInputLink(slot);
    node = link && node.graph.getNodeById(link.origin_id);
    if (!node) break;
    if (node.type !== "Reroute") return { node, slot: link.origin_slot };
    slot = 0;
  }
  return null;
}

// The file that a loader feeds straight into `node`, if one does.
export function loadedFile(node) {
  const loader = origin(node, "audio")?.node;
  const isPlain = LOADERS.includes(loader?.type) && !origin(loader, "audio");
  return isPlain ? widget(loader, "audio").value : undefined;
}

// The nearest node up the result's audio wires that takes a region.
export function samplerOf(player) {
  const found = new Set([origin(player, "result")?.node]);
  for (const node of found) {
    if (node?.inputs?.some(({ type }) => type === "MST_REGION")) return node;
    for (const { name, type } of node?.inputs ?? []) if (type === "AUDIO") found.add(origin(node, name)?.node);
  }
  return null;
}

export function regionNodeOf(sampler) {
  const node = sampler && origin(sampler, "region")?.node;
  return node?.type === "MST_Region" ? node : null;
}

// What the sampler that a Region node feeds was told of the song's bars and chords.
export function correctionsFor(regionNode) {
  const sampler = regionNode.getOutputNodes(0)?.[0];
  const given = CORRECTIONS.map((name) => [name, sampler && widget(sampler, name)?.value]);
  return Object.fromEntries(given.filter(([, value]) => value));
}

// Null where all of the audio is restyled.
export function readRegion(node) {
  const [start, end] = ["start", "end"].map((name) => widget(node, name).value);
  return start || end ? { start, end: end || null } : null;
}

export function writeRegion(node, region) {
  setWidgets(node, { start: region?.start ?? 0, end: region?.end ?? 0 });
}

export function addRegionNode(sampler, region) {
  const node = LiteGraph.createNode("MST_Region");
  const others = [...sampler.graph.nodes];
  sampler.graph.add(node);
  const audio = origin(sampler, "audio");
  audio?.node.connect(audio.slot, node, node.findInputSlot("audio"));
  node.connect(0, sampler, sampler.findInputSlot("region"));

  // In the first clear place under the sampler.
  const gap = 20 + LiteGraph.NODE_TITLE_HEIGHT;
  const left = sampler.pos[0];
  const inColumn = others.filter(({ pos, size }) => pos[0] < left + node.size[0] && pos[0] + size[0] > left);
  let top = sampler.pos[1];
  for (const { pos, size } of inColumn.sort((a, b) => a.pos[1] - b.pos[1])) {
    if (pos[1] < top + node.size[1] + gap) top = Math.max(top, pos[1] + size[1] + gap);
  }
  node.pos = [left, top];
  writeRegion(node, region);
}
