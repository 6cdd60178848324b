// Gives the results of a run to the workflow that queued it.
//
// ComfyUI hands a result to whichever open node has the right number, in any workflow. So our nodes
// ignore `onExecuted`, and listen here: each run is noted with its workflow, and its results wait in
// the server's history until that workflow is open. The notes outlast a reload of the page.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { changed, nodeOfRun } from "./graph.mjs";

const STORE = "MusicStyleTransfer.runs";
const KEPT_RUNS = 200;
const RESULTS = ["mst_views", "mst_report", "mst_files", "mst_seeds", "mst_chosen_from"]; // in a node's properties

const listeners = new WeakMap();
const workflows = new Map(); // a run's id -> its workflow, which keeps its identity when it is saved under a new name
const delivered = new Set();
let runs = JSON.parse(sessionStorage.getItem(STORE) ?? "[]"); // { id, path, graph, notes }, oldest first
let queueing = Promise.resolve();
let collecting = Promise.resolve();
let loads = 0; // while a graph loads, ComfyUI still names the one before as active

// `onQueue(prompt, id)` may change the prompt, and what it returns comes back as `onResult(output, note)`.
// A result may arrive more than once.
export function listen(node, listener) {
  listeners.set(node, [...(listeners.get(node) ?? []), listener]);
}

const activeWorkflow = () => app.extensionManager.workflow.activeWorkflow;

function isOpen(run) {
  if (loads) return false;
  if (workflows.has(run.id)) return workflows.get(run.id) === activeWorkflow();
  return run.path === activeWorkflow()?.path && run.graph === app.graph.id;
}

function keep(kept) {
  runs = kept.slice(-KEPT_RUNS);
  for (const id of workflows.keys()) if (!runs.some((run) => run.id === id)) workflows.delete(id);
  sessionStorage.setItem(STORE, JSON.stringify(runs));
}

function deliver(id, output, note) {
  const node = nodeOfRun(id);
  if (!output || !listeners.has(node)) return;
  for (const { onResult } of listeners.get(node)) onResult?.(output, note);
  changed(node);
}

const getJSON = async (route) => (await api.fetchApi(route)).json();

// Delivers the open workflow's finished runs. The last one stays noted, in case a reload comes
// before ComfyUI has stored the workflow with its results.
async function collectNow() {
  const waiting = runs.filter((run) => isOpen(run) && !delivered.has(run.id));
  if (!waiting.length) return;
  const { queue_running, queue_pending } = await getJSON("/queue");
  const unfinished = new Set([...queue_running, ...queue_pending].map(([, id]) => id));
  for (const run of waiting.filter(({ id }) => !unfinished.has(id))) {
    const { outputs = {}, meta } = (await getJSON(`/history/${run.id}`))[run.id] ?? {};
    if (!isOpen(run)) return;
    keep(runs.filter((other) => !(delivered.has(other.id) && isOpen(other))));
    delivered.add(run.id);
    for (const [id, output] of Object.entries(outputs)) deliver(meta?.[id]?.display_node ?? id, output, run.notes[id]);
  }
}

function collect() {
  collecting = collecting.then(collectNow).catch(console.warn); // if the server is away, its next status tries again
}

// The workflow is saved inside the run's files, where the results of the run before would mislead.
function withoutResults(workflow) {
  const copy = JSON.parse(JSON.stringify(workflow));
  for (const { nodes = [] } of [copy, ...(copy.definitions?.subgraphs ?? [])]) {
    for (const node of nodes) for (const name of RESULTS) delete node.properties?.[name];
  }
  return copy;
}

function followRuns() {
  const { queuePrompt } = api;
  api.queuePrompt = function (number, data, ...rest) {
    const ours = Object.keys(data.output).filter((id) => listeners.has(nodeOfRun(id)));
    if (!ours.length) return queuePrompt.call(this, number, data, ...rest);
    const workflow = activeWorkflow();
    const run = { path: workflow?.path, graph: app.graph.id, notes: {} };
    for (const id of ours) {
      for (const { onQueue } of listeners.get(nodeOfRun(id))) if (onQueue) run.notes[id] = onQueue(data.output, id);
    }
    const reply = queuePrompt.call(this, number, { ...data, workflow: withoutResults(data.workflow ?? {}) }, ...rest);
    const noted = reply.then(({ prompt_id: id }) => {
      workflows.set(id, workflow);
      keep([...runs, { ...run, id }]);
      collect();
    });
    queueing = Promise.allSettled([queueing, noted]).then(() => {});
    return reply;
  };

  const { loadGraphData } = app;
  app.loadGraphData = async function (...values) {
    loads++;
    try {
      return await loadGraphData.apply(this, values);
    } finally {
      loads--;
      collect();
    }
  };

  api.addEventListener("executed", async ({ detail }) => {
    await queueing; // a cached result can arrive before the run's id does
    const run = runs.find(({ id }) => id === detail.prompt_id);
    if (run && isOpen(run)) deliver(detail.display_node || detail.node, detail.output, run.notes[detail.node]);
  });
  api.addEventListener("status", collect); // sent once a finished run is in the history
}

app.registerExtension({ name: "MusicStyleTransfer.Runs", init: followRuns });
