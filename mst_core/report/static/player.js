// The player, for ComfyUI and for reports alike. It shows the files of view.py, which `load` fetches.
// Users' text goes into the page only as text nodes and attribute values.
import { Deck } from "./deck.js";
import { followDrags } from "./region.js";
import { drawSheet, sheetText } from "./sheet.js";
import WaveSurfer from "./wavesurfer.esm.js";

const COLOURS = ["#6cb6ff", "#ffb454"]; // the source's and the result's, as in player.css
const SCORES = ["tune_kept", "melody_kept", "style_gained", "rhythm_kept"];
const TICKS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1200];
const CLOSEST_S = 8; // zooming in stops once no more than this is in view, or at 16 times
const STEP_S = 5;
const SHORTEST_REGION_S = 0.1;

// `load(name)` resolves to an ArrayBuffer. `onTake(number)` and `onRegion({start, end} or null)`
// report what the user does. A view with no takes is just a waveform to pick a region on.
export async function openPlayer(parent, load, handlers = {}) {
  const view = JSON.parse(new TextDecoder().decode(await load("view.json")));
  const pictures = await Promise.all(
    view.tracks.map(async (track, number) => track.chroma_s && new Blob([await load(`${number}.png`)], { type: "image/png" })),
  );
  return new Player(parent, view, pictures, load, handlers);
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const box = (name, ...children) => element("div", { className: `mst-${name}` }, ...children);
const button = (text, title, onclick, more = {}) => element("button", { type: "button", title, onclick, ...more }, text);
const figure = (value) => (value === null ? "–" : value.toFixed(2));
const spoken = (name) => name.replace("_", " ");
const hundredths = (time) => Math.round(time * 100) / 100;

function clock(time, decimals = 0) {
  const rounded = +time.toFixed(decimals);
  return `${Math.floor(rounded / 60)}:${(rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0")}`;
}

class Player {
  take = 1; // a track's number, so 1 is the best
  hearsSource = false;
  region = null;
  loops = false;
  snaps = true;
  zoom = 1;

  constructor(parent, view, pictures, load, handlers) {
    Object.assign(this, { view, handlers, takes: view.tracks.length - 1 });
    this.pictures = pictures.map((picture) => picture && URL.createObjectURL(picture));
    this.deck = new Deck(view, load, {
      onChange: () => this.#showTime(),
      onError: (error) => (this.problem.textContent = `The sound cannot be played: ${error.message}`),
    });
    this.problem = element("div", { className: "mst-problem", role: "alert" });
    this.root = box("player", this.#transport(), this.#timeline(), this.#regionBar(), this.problem);
    Object.assign(this.root, { tabIndex: 0, role: "group", ariaLabel: "Player", onkeydown: (event) => this.#onKey(event) });
    // Space presses the button in focus, but after a click it should still play and pause.
    this.root.onclick = (event) => event.detail && !event.target.matches("input") && this.#focus();
    if (this.takes) this.root.append(this.#scope(), this.#takeList(), (this.words = box("words")));
    parent.replaceChildren(this.root);
    this.#drawWaves();
    this.#showTake();
    this.#showRegion();
    this.resizes = new ResizeObserver(() => this.#drawWindow());
    this.resizes.observe(this.lanes);
  }

  destroy() {
    this.deck.pause();
    this.resizes.disconnect();
    this.waves.destroy();
    this.pictures.forEach((url) => url && URL.revokeObjectURL(url));
    this.root.remove();
  }

  // These two are for the page around the player, and so do not report back.
  setTake(number) {
    if (number === this.take || !(number >= 1 && number <= this.takes)) return;
    this.take = number;
    this.#showTake();
  }

  setRegion(region) {
    const end = Math.min(region?.end ?? Infinity, Math.floor(this.view.duration_s * 100 + 1e-6) / 100);
    const next = region && end > region.start ? { start: Math.max(0, region.start), end } : null;
    if (next?.start === this.region?.start && next?.end === this.region?.end) return;
    this.region = next;
    this.#showRegion();
  }

  #transport() {
    const side = (text, isSource) => button(text, "Switch between source and result (X)", () => this.#hear(isSource));
    this.playButton = button("", "Play or pause (Space)", () => this.#togglePlay(), { className: "mst-play" });
    this.sides = this.takes ? [side("A source", true), side("B result", false)] : [];
    this.loopButton = button("Loop", "Repeat the region, or the whole piece (L)", () => this.#toggleLoop(), { ariaPressed: false });
    const toggleSnap = () => (this.snapButton.ariaPressed = this.snaps = !this.snaps);
    this.snapButton = button("Snap", "A dragged region snaps to bars, unless Shift is held", toggleSnap, { ariaPressed: true });
    return box(
      "bar",
      this.playButton,
      box("sides", ...this.sides),
      this.loopButton,
      ...(this.view.sheet?.bars.length ? [this.snapButton] : []),
      (this.clock = box("clock")),
      button("−", "Zoom out (-)", () => this.#zoomBy(1 / 2), { ariaLabel: "Zoom out" }),
      button("+", "Zoom in (+)", () => this.#zoomBy(2), { ariaLabel: "Zoom in" }),
    );
  }

  #timeline() {
    const names = this.takes ? ["source", "result"] : [];
    const label = (text) => box("label", element("span", {}, text));
    this.ruler = box("ruler");
    this.canvas = box("canvas");
    this.sheetLane = Object.assign(box("sheet"), { hidden: !this.view.sheet });
    this.sheetCanvas = element("canvas", { className: "mst-bars", role: "img", ariaLabel: "Bars, chords and melody of the source" });
    this.playhead = box("playhead");
    this.covers = names.map((name) => box("cover", label(name)));
    this.chromas = names.map((name) => element("img", { alt: `Chromagram of the ${name}`, draggable: false }));
    this.surface = box(
      "surface",
      this.ruler,
      box("window", this.sheetLane, box("waves", this.canvas, ...this.covers), this.sheetCanvas),
      ...this.chromas.map((image, row) => box("chroma", image, label(`${names[row]} notes`))),
      (this.highlight = box("region")),
    );
    Object.assign(this.surface, { tabIndex: 0, role: "slider", ariaLabel: "Position", ariaValueMax: this.view.duration_s });
    this.sections = box("sections");
    this.lanes = box("lanes", this.surface, this.sections, this.playhead);
    this.scroller = box("scroller", this.lanes);
    this.scroller.onscroll = () => this.#drawWindow();
    const { sheet, duration_s } = this.view;
    followDrags(this.surface, this.scroller, duration_s, {
      current: () => this.region,
      stops: () => (this.snaps && sheet?.bars.length ? [0, ...sheet.bars, duration_s] : []),
      onDrag: (dragged) => {
        this.dragged = dragged;
        this.#drawRegion();
      },
      onPick: (region) => this.#pickRegion(region),
      onClick: (time) => this.deck.seek(time),
    });
    return box("timeline", this.scroller, (this.sheetText = box("sheet-text")), (this.sectionText = box("section-text")));
  }

  #regionBar() {
    this.regionText = box("region-text");
    const play = () => {
      this.deck.seek(this.region.start);
      if (!this.deck.playing) this.deck.play();
    };
    this.regionTools = box(
      "region-tools",
      button("Play region", "Play from the region's start", play),
      button("Clear", "Clear the region (Delete)", () => this.#pickRegion(null)),
    );
    return box("bar", this.regionText, this.regionTools);
  }

  #scope() {
    const { region_s } = this.view;
    const scored = region_s ? `the restyled region, ${region_s.map((time) => clock(time, 2)).join(" to ")}` : "the whole piece";
    return box("scope", `Scores of ${scored}`);
  }

  #takeList() {
    this.takeButtons = this.view.tracks.slice(1).map(({ seed, file, scores, changed_s }, index) => {
      const row = button(element("b", {}, `Take ${index + 1}`), "", () => this.#pickTake(index + 1), { className: "mst-take" });
      const cell = (name) =>
        element("span", { title: scores.undefined[name] ?? "" }, `${spoken(name)} `, element("b", {}, figure(scores[name])));
      row.append(
        element("span", {}, seed === null ? "" : `seed ${seed}`),
        ...SCORES.map(cell),
        // As a whole, a piece with one part restyled is always a near copy.
        changed_s
          ? element("span", {}, `changed ${changed_s.map((time) => clock(time)).join("–")}`)
          : element("em", {}, scores.near_copy ? "near copy" : ""),
      );
      if (file) row.append(element("span", { className: "mst-file" }, file));
      return row;
    });
    return Object.assign(box("takes", ...this.takeButtons), { role: "group", ariaLabel: "Takes, best first" });
  }

  #drawWaves() {
    this.waves = WaveSurfer.create({
      container: this.canvas,
      height: "auto",
      splitChannels: COLOURS.map((waveColor) => ({ waveColor, progressColor: waveColor })),
      cursorWidth: 0,
      interact: false, // the deck does the playing
      hideScrollbar: true,
      autoScroll: false,
    });
    this.waves.on("ready", () => this.#drawWindow());
  }

  // Only the stretch in view is drawn, so that the cost does not grow with the piece or the zoom.
  #drawWindow() {
    const { sheet, duration_s } = this.view;
    const { scrollLeft, clientWidth } = this.scroller;
    if (!clientWidth) return;
    const perSecond = (clientWidth * this.zoom) / duration_s;
    const [from_s, to_s] = [scrollLeft / perSecond, (scrollLeft + clientWidth) / perSecond];
    this.#drawRuler(from_s, to_s, TICKS_S.find((tick) => tick * perSecond >= 64) ?? duration_s);
    if (sheet) drawSheet(this.sheetCanvas, sheet, { from_s, to_s, height: this.sheetLane.clientHeight });
    if (!this.waves.getDecodedData()) return;
    const minPxPerSec = this.zoom > 1 ? perSecond : 0;
    if (minPxPerSec !== this.waves.options.minPxPerSec) this.waves.zoom(minPxPerSec);
    this.waves.setScroll(scrollLeft);
  }

  #drawRuler(from_s, to_s, step) {
    const first = Math.floor(from_s / step);
    const ticks = Array.from({ length: Math.ceil(to_s / step) - first }, (_, index) => {
      const tick = element("span", {}, clock((first + index) * step, +(step < 1)));
      tick.style.left = this.#percent((first + index) * step);
      return tick;
    });
    this.ruler.replaceChildren(...ticks);
  }

  #drawRegion() {
    const region = this.dragged ?? this.region;
    this.highlight.hidden = !region;
    if (region) Object.assign(this.highlight.style, { left: this.#percent(region.start), width: this.#percent(region.end - region.start) });
    this.regionText.textContent = region
      ? `Region ${clock(region.start, 2)} to ${clock(region.end, 2)}`
      : "Drag across the waveform to pick a region.";
  }

  #percent(time) {
    return `${(100 * time) / this.view.duration_s}%`;
  }

  get #shownTracks() {
    return this.takes ? [0, this.take] : [0];
  }

  #showTake() {
    const { tracks, duration_s } = this.view;
    // One scale for every track, so that a difference in level shows.
    const top = Math.max(1, ...tracks.map(({ peaks }) => peaks.reduce((a, b) => Math.max(a, b))));
    const peaks = this.#shownTracks.map((track) => Float32Array.from(tracks[track].peaks, (peak) => peak / top));
    this.waves.load("", peaks, duration_s).catch(() => {}); // it rejects when the next take overtakes it
    if (this.takes) {
      this.#shownTracks.forEach((track, row) => {
        this.chromas[row].src = this.pictures[track];
        this.chromas[row].style.width = this.#percent(Math.min(duration_s, tracks[track].chroma_s));
      });
      this.takeButtons.forEach((row, index) => (row.ariaPressed = index + 1 === this.take));
      this.words.textContent = this.words.title = tracks[this.take].words;
      this.sections.replaceChildren(...tracks[this.take].scores.sections.map((section) => this.#sectionButton(section)));
    }
    this.#hear(this.hearsSource);
    this.#showTime();
  }

  #sectionButton(section) {
    const kept = section.tune_kept === null ? "melody_kept" : "tune_kept";
    const scores = SCORES.map((name) => `${spoken(name)} ${figure(section[name])}`).join(", ");
    const title = `${clock(section.start_s)} to ${clock(section.end_s)}: ${scores}`;
    const made = button("", title, () => this.deck.seek(section.start_s), { ariaLabel: title });
    const line = (name) => element("span", {}, element("i", {}, `${name.split("_")[0]} `), figure(section[name]));
    made.append(...[kept, "style_gained"].map(line));
    made.style.width = this.#percent(section.end_s - section.start_s);
    // From red, at 0.3 of the tune or less, to green at 0.9.
    const hue = 140 * Math.min(1, Math.max(0, (section[kept] - 0.3) / 0.6));
    if (section[kept] !== null) made.style.background = `hsl(${hue} 45% 24%)`;
    return made;
  }

  #showTime() {
    const { time, playing } = this.deck;
    const setText = (target, text) => target.textContent === text || (target.textContent = text);
    this.playhead.style.left = this.#percent(time);
    setText(this.playButton, playing ? "Pause" : "Play");
    setText(this.clock, `${clock(time, 1)} / ${clock(this.view.duration_s, 1)}`);
    Object.assign(this.surface, { ariaValueNow: Math.floor(time), ariaValueText: clock(Math.floor(time)) });
    const current = this.view.tracks[this.take]?.scores.sections.findLastIndex(({ start_s }) => start_s <= time);
    setText(this.sheetText, this.view.sheet ? sheetText(this.view.sheet, time) : "");
    setText(this.sectionText, this.sections.children[current]?.title ?? "");
    if (this.zoom > 1) this.#follow(time);
    cancelAnimationFrame(this.frame);
    if (playing) this.frame = requestAnimationFrame(() => this.#showTime());
  }

  // Turns the page as the playhead leaves it, unless the user has scrolled elsewhere.
  #follow(time) {
    const { scrollLeft, clientWidth } = this.scroller;
    const place = (at) => (at / this.view.duration_s) * this.lanes.clientWidth;
    const isSeen = (at) => place(at) >= scrollLeft && place(at) <= scrollLeft + clientWidth;
    const hasJumped = Math.abs(time - this.followed) > 0.5;
    if (!isSeen(time) && (isSeen(this.followed) || hasJumped)) this.scroller.scrollLeft = place(time) - clientWidth / 10;
    this.followed = time;
  }

  #showRegion() {
    this.regionTools.hidden = !this.region;
    this.deck.confine(this.region, this.loops);
    this.#drawRegion();
  }

  #hear(isSource) {
    this.hearsSource = isSource;
    this.sides.forEach((side, row) => {
      side.ariaPressed = (row === 0) === isSource;
      this.covers[row].classList.toggle("mst-muted", (row === 0) !== isSource);
    });
    this.deck.choose(this.#shownTracks, isSource || !this.takes ? 0 : this.take);
  }

  #pickTake(number) {
    if (number > this.takes) return;
    this.setTake(number);
    this.#hear(false);
    this.handlers.onTake?.(number);
  }

  #pickRegion(region) {
    if (!region || region.end - region.start >= SHORTEST_REGION_S + 0.01) {
      this.setRegion(region && { start: hundredths(region.start), end: hundredths(region.end) });
      this.handlers.onRegion?.(this.region);
    }
    if (!region) this.#focus(); // the button that had the focus is gone
  }

  #focus() {
    this.root.focus({ preventScroll: true });
  }

  #togglePlay() {
    this.problem.textContent = "";
    if (this.deck.playing) this.deck.pause();
    else this.deck.play();
  }

  #toggleLoop() {
    this.loopButton.ariaPressed = this.loops = !this.loops;
    this.deck.confine(this.region, this.loops);
  }

  #zoomBy(factor) {
    const deepest = Math.max(16, 2 ** Math.ceil(Math.log2(this.view.duration_s / CLOSEST_S)));
    this.zoom = Math.min(deepest, Math.max(1, this.zoom * factor));
    this.lanes.style.setProperty("--zoom", this.zoom);
    this.followed = this.deck.time;
    this.scroller.scrollLeft = this.playhead.offsetLeft - this.scroller.clientWidth / 2;
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([readonly]), select")) return;
    const { deck, region, view } = this;
    const { time } = deck;
    const actions = {
      " ": () => this.#togglePlay(),
      x: () => this.#hear(!this.hearsSource),
      a: () => this.#hear(true),
      b: () => this.#hear(false),
      l: () => this.#toggleLoop(),
      i: () => this.#pickRegion({ start: time, end: region?.end > time ? region.end : view.duration_s }),
      o: () => this.#pickRegion({ start: region?.start < time ? region.start : 0, end: time }),
      delete: () => this.#pickRegion(null),
      backspace: () => this.#pickRegion(null),
      arrowleft: () => deck.seek(time - (event.shiftKey ? 0.1 : STEP_S)),
      arrowright: () => deck.seek(time + (event.shiftKey ? 0.1 : STEP_S)),
      home: () => deck.seek(0),
      end: () => deck.seek(view.duration_s),
      "+": () => this.#zoomBy(2),
      "=": () => this.#zoomBy(2),
      "-": () => this.#zoomBy(1 / 2),
    };
    const action = /^[1-9]$/.test(event.key) ? () => this.#pickTake(+event.key) : actions[event.key.toLowerCase()];
    if (!action) return;
    event.stopPropagation(); // to ComfyUI, Delete would mean this node
    if (event.key === " " && event.target.matches("button")) return;
    event.preventDefault();
    action();
  }
}
