// Puts the player of mst_core/report/static into the Player and Region nodes.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import * as graph from "./graph.mjs";
import { listen } from "./runs.mjs";

// Widgets and wires change in too many ways to hear of them all (undo, paste, other packs).
const SYNC_MS = 250;
const staticURL = (name) => api.fileURL(`/mst/static/${name}`);

async function fetchFile(view, filename) {
  const query = new URLSearchParams({ filename, subfolder: `mst-player/${view}`, type: "temp" });
  const reply = await api.fetchApi(`/view?${query}`);
  if (!reply.ok) throw new Error("ComfyUI no longer has this audio. Run the workflow again to hear it.");
  return reply.arrayBuffer();
}

// The place in a node where a player goes. The ids of its views are saved with the workflow.
class Panel {
  player = null;
  #shown = null;
  #ticket = 0;

  constructor(node, { hint, size, minHeight }) {
    Object.assign(this, { node, hint });
    this.element = Object.assign(document.createElement("div"), { className: "mst-panel" });
    const options = { serialize: false, hideOnZoom: false, getMinHeight: () => minHeight };
    node.addDOMWidget("player", "mst_player", this.element, options).serialize = false;
    node.setSize(size);
    this.notice = Object.assign(document.createElement("p"), { className: "mst-notice", role: "status" });
    listen(node, {
      onQueue: (...values) => this.onQueue?.(...values),
      onResult: (...values) => {
        this.onResult(...values);
        this.sync(); // at once, or a click on the old player would choose among the new takes
      },
    });
    graph.after(node, "onAdded", () => (this.timer ??= setInterval(() => this.#tick(), SYNC_MS)));
    graph.after(node, "onRemoved", () => {
      this.timer = clearInterval(this.timer);
      this.#shown = null;
      this.#say(hint);
      this.element.dataset.removed = node.id;
    });
  }

  onResult({ mst_views = [] }) {
    this.node.properties.mst_views = mst_views;
    if (!this.player) this.#shown = null; // the same view may be back after a restart
  }

  #tick() {
    // After an undo, "Nodes 2.0" goes on showing the element of the node that this one replaced.
    delete this.element.dataset.removed;
    if (LiteGraph.vueNodesMode && !this.element.isConnected) {
      document.querySelector(`.mst-panel[data-removed="${CSS.escape(this.node.id)}"]`)?.replaceWith(this.element);
    }
    this.sync();
  }

  get savedViews() {
    const views = this.node.properties.mst_views;
    return Array.isArray(views) ? views.filter((view) => /^[0-9a-f]{32}$/.test(view)) : [];
  }

  // Shows the views that `find` resolves to, unless those that `key` names are shown already.
  show(key, find) {
    if (key !== this.#shown) this.#open(find, 0);
    this.#shown = key;
  }

  async #open(find, clip) {
    const ticket = this.#say("Loading…");
    try {
      const views = await find();
      if (ticket !== this.#ticket) return;
      if (!views.length) return void this.#say(this.hint);
      const { element, openPlayer } = await import(staticURL("player.js"));
      const holder = element("div", { className: "mst-holder" });
      const player = await openPlayer(holder, (name) => fetchFile(views[clip], name), this.handlers);
      if (ticket !== this.#ticket) return player.destroy();
      const clips = element("select", { ariaLabel: "Clip", onchange: () => this.#open(find, clips.selectedIndex) });
      clips.append(...views.map((_, index) => new Option(`Clip ${index + 1} of ${views.length}`, "", false, index === clip)));
      this.element.replaceChildren(...(views.length > 1 ? [clips] : []), holder, this.notice);
      Object.assign(this, { player, view: views[clip] });
      this.sync();
    } catch (error) {
      if (ticket === this.#ticket) this.#say(error.message);
    }
  }

  #say(text) {
    this.player?.destroy();
    this.player = null;
    this.element.replaceChildren(Object.assign(document.createElement("p"), { textContent: text }));
    return ++this.#ticket;
  }
}

class PlayerPanel extends Panel {
  handlers = {
    onTake: (take) => {
      graph.widget(this.node, "take").value = take;
      this.#holdTake();
    },
    onRegion: (region) => this.#setRegion(region),
  };

  constructor(node) {
    super(node, { hint: "Run the workflow to hear source and result here.", size: [720, 700], minHeight: 380 });
    graph.after(graph.widget(node, "take"), "callback", () => this.#holdTake());
  }

  get regionNode() {
    return graph.regionNodeOf(graph.samplerOf(this.node));
  }

  // The views that the take was chosen from. With none, it applies to whatever the next run makes.
  get chosenFrom() {
    return [this.node.properties.mst_chosen_from ?? []].flat();
  }

  onQueue(prompt, id) {
    const { inputs } = prompt[id];
    if (inputs.take > 1 && this.chosenFrom.length) inputs.chosen_from = this.chosenFrom.join(" ");
    return graph.seedsFor(prompt, id);
  }

  // New results show the take that was passed on, which is the one that was saved.
  onResult(output, seeds) {
    const { properties } = this.node;
    const { mst_views: views = [], mst_passed: passed = [], mst_asked: [asked] = [] } = output;
    const areNew = views.join() !== this.savedViews.join();
    super.onResult(output);
    properties.mst_seeds = seeds ?? [];
    if (!areNew) return;
    const take = Math.max(1, ...passed);
    graph.widget(this.node, "take").value = take;
    properties.mst_chosen_from = views.filter((_, clip) => passed[clip] === take);
    this.notice.textContent = take === asked ? "" : `Take ${asked} was not chosen from these takes, so take ${take} is passed on.`;
  }

  // The next run is to save the chosen take, so it has to make the same takes again.
  #holdTake() {
    const { properties } = this.node;
    properties.mst_chosen_from = this.savedViews;
    const wasMoving = this.savedViews.length && graph.fixSeeds(Array.isArray(properties.mst_seeds) ? properties.mst_seeds : []);
    this.notice.textContent = wasMoving ? "The seed is now fixed, so that the next run saves this take." : "";
    graph.changed(this.node);
  }

  #setRegion(region) {
    const sampler = graph.samplerOf(this.node);
    this.notice.textContent = "";
    if (this.regionNode) graph.writeRegion(this.regionNode, region);
    else if (region && sampler && !sampler.isInputConnected(sampler.findInputSlot("region"))) {
      graph.addRegionNode(sampler, region);
      this.notice.textContent = "A Region node was added, so the next run restyles only this region.";
    } else if (region) this.notice.textContent = "This region is only for listening, as no Region node of the sampler can be reached.";
  }

  sync() {
    const views = this.savedViews;
    this.show(views.join(), () => views);
    if (!this.player) return;
    const list = graph.widget(this.node, "take");
    if (views.length && list.value > this.player.takes) {
      this.notice.textContent = `There is no take ${list.value}, so take ${this.player.takes} is passed on.`;
      graph.setWidgets(this.node, { take: this.player.takes });
    }
    const isChosen = !this.chosenFrom.length || this.chosenFrom.includes(this.view);
    this.player.setTake(isChosen ? list.value : 1);
    // A region whose node was removed or undone goes with it.
    if (this.regionNode || this.hadRegionNode) this.player.setRegion(this.regionNode && graph.readRegion(this.regionNode));
    this.hadRegionNode = Boolean(this.regionNode);
  }
}

class RegionPanel extends Panel {
  handlers = {
    onRegion: (region) => {
      this.notice.textContent = "";
      graph.writeRegion(this.node, region);
    },
  };

  constructor(node) {
    const hint = "Connect audio to drag on its waveform. Unless it comes straight from a loader, it appears after a run.";
    super(node, { hint, size: [480, 440], minHeight: 190 });
  }

  sync() {
    const file = graph.loadedFile(this.node);
    const views = this.node.isInputConnected(this.node.findInputSlot("audio")) ? this.savedViews : [];
    const query = file && `${new URLSearchParams({ file, ...graph.correctionsFor(this.node) })}`;
    if (file) this.show(query, () => waveformOf(query));
    else this.show(views.join(), () => views);
    if (!this.player) return;
    const region = graph.readRegion(this.node);
    this.player.setRegion(region);
    // Only a loader's waveform is sure to be of the song that the next run gets.
    const { duration_s } = this.player.view;
    if (file && region && Math.max(region.start, region.end) > duration_s + 0.01) {
      graph.writeRegion(this.node, this.player.region);
      const outcome = this.player.region ? "ends there" : "was cleared";
      this.notice.textContent = `The audio lasts only ${duration_s.toFixed(2)} s, so the region ${outcome}.`;
    }
  }
}

async function waveformOf(query) {
  const reply = await api.fetchApi(`/mst/waveform?${query}`, { method: "POST" });
  const { view, error } = await reply.json();
  if (error) throw new Error(error);
  return [view];
}

const PANELS = { MST_Player: PlayerPanel, MST_Region: RegionPanel };

app.registerExtension({
  name: "MusicStyleTransfer.Player",
  init() {
    for (const href of [staticURL("player.css"), new URL("panel.css", import.meta.url)]) {
      document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href }));
    }
  },
  beforeRegisterNodeDef(_nodeType, nodeData) {
    if (nodeData.name === "MST_Player") delete nodeData.input.optional.chosen_from; // the panel sends it, with no widget
  },
  nodeCreated(node) {
    if (node.comfyClass in PANELS) new PANELS[node.comfyClass](node);
  },
});
