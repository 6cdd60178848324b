// Plays tracks that come in pieces (see pieces.py) on one audio clock, so that they cannot drift.

const AHEAD_S = 4; // outlasts the pauses that browsers put on a hidden tab's timers
const START_S = 0.08; // time for the audio thread to hear of a start; one that it misses is out of step
const FADE_S = 0.004; // at a cut, and the time constant of a switch
const KEPT_PIECES = 12;

let context; // browsers allow only a few, so every deck shares one
let playingDeck;

export class Deck {
  #pieces = new Map();
  #run = null; // one stretch of playing, from a play or a seek until the next
  #restingAt = 0;
  #tracks = [0];
  #heard = 0;
  #span = null;
  #loops = false;

  constructor(view, load, { onChange, onError }) {
    Object.assign(this, { view, load, onChange, onError });
  }

  get playing() {
    return this.#run !== null;
  }

  get time() {
    const run = this.#run;
    if (!run || run.zero === undefined) return this.#restingAt;
    const time = Math.max(this.#restingAt, context.currentTime - run.zero);
    if (time < run.end) return time;
    return run.loops ? run.start + ((time - run.start) % (run.end - run.start)) : run.end;
  }

  // Keeps `tracks` running side by side, and lets `heard` through.
  choose(tracks, heard) {
    [this.#tracks, this.#heard] = [tracks, heard];
    if (this.#run?.zero !== undefined) this.#advance(this.#run);
  }

  // Playing that begins inside `span` stops at its end. A loop repeats it, from wherever it begins.
  confine(span, loops) {
    const time = this.time;
    [this.#span, this.#loops] = [span, loops];
    this.seek(time);
  }

  seek(time) {
    const resume = this.playing;
    this.pause();
    this.#restingAt = Math.min(Math.max(time, 0), this.view.duration_s);
    if (resume) this.play();
    this.onChange();
  }

  async play() {
    playingDeck?.pause();
    playingDeck = this;
    context ??= new AudioContext({ sampleRate: 48000 });
    if (this.#restingAt > this.view.duration_s - 0.01) this.#restingAt = 0;
    const isInside = (time) => this.#span && time >= this.#span.start && time < this.#span.end - 0.01;
    if (this.#span && this.#loops && !isInside(this.#restingAt)) this.#restingAt = this.#span.start;
    const from = this.#restingAt;
    const { start, end } = isInside(from) ? this.#span : { start: 0, end: this.view.duration_s };
    const run = (this.#run = { start, end, loops: this.#loops, voices: new Map() });
    this.onChange();
    const first = Math.floor(from / this.view.piece_s);
    await Promise.all([context.resume(), ...this.#tracks.map((track) => this.#piece(track, first))]);
    if (this.#run !== run) return;
    run.zero = onSample(context.currentTime + START_S - from); // the clock's reading at time 0
    run.timer = setInterval(() => this.#advance(run), 100);
    this.#advance(run);
  }

  pause() {
    const run = this.#run;
    if (!run) return;
    this.#restingAt = this.time;
    this.#run = playingDeck = null;
    clearInterval(run.timer);
    run.voices.forEach(release);
    this.onChange();
  }

  #advance(run) {
    const now = Math.max(this.#restingAt, context.currentTime - run.zero);
    if (!run.loops && now >= run.end) {
      this.pause();
      return this.seek(run.start);
    }
    for (const track of this.#tracks) {
      if (!run.voices.has(track)) run.voices.set(track, newVoice());
      this.#fill(run, track, now);
    }
    // A take that is still loading leaves the last one sounding, so that there is no gap.
    if (run.heard !== this.#heard && run.voices.get(this.#heard).isReady) {
      const when = context.currentTime + (run.heard === undefined ? 0 : 0.01);
      run.heard = this.#heard;
      run.voices.forEach(({ level }, track) => level.gain.setTargetAtTime(+(track === run.heard), when, FADE_S));
    }
    for (const [track, voice] of run.voices) {
      if (this.#tracks.includes(track) || track === run.heard) continue;
      release(voice);
      run.voices.delete(track);
    }
  }

  // Schedules each piece that is due soon. `now` counts on through the laps of a loop.
  #fill(run, track, now) {
    const { piece_s, overlap_s } = this.view;
    const voice = run.voices.get(track);
    const length = onSample(run.end - run.start);
    const lapAt = (time) => (run.loops ? Math.floor((time - run.start) / length) : 0);
    const due = [];
    for (let lap = lapAt(now); lap <= lapAt(now + AHEAD_S); lap++) {
      const from = Math.max(run.start, now - lap * length);
      const to = Math.min(run.end, now + AHEAD_S - lap * length);
      const first = Math.max(0, Math.floor((from - overlap_s) / piece_s));
      for (let index = first; index * piece_s < to; index++) {
        const key = `${lap} ${index}`;
        if (voice.scheduled.has(key)) continue;
        voice.scheduled.add(key);
        due.push(this.#schedule(run, track, index, run.zero + lap * length));
      }
    }
    voice.loading ??= Promise.all(due).then(() => {
      voice.isReady = true;
      if (this.#run === run) this.#advance(run);
    });
  }

  async #schedule(run, track, index, zero) {
    const { piece_s, overlap_s, margin_s, duration_s, tracks } = this.view;
    const voice = run.voices.get(track);
    const buffer = await this.#piece(track, index);
    if (!buffer || this.#run !== run) return;
    const begins = index * piece_s;
    const ends = Math.min(begins + piece_s + overlap_s, tracks[track].duration_s);
    // A piece that is late joins part-way, and so stays in time.
    const late = context.currentTime + START_S / 2 - zero;
    const from = onSample(Math.max(begins, run.start, late));
    const to = onSample(Math.min(ends, run.end));
    if (from >= to) return;
    const source = new AudioBufferSourceNode(context, { buffer });
    const edges = new GainNode(context, { gain: from > begins ? 0 : 1 });
    const fade = Math.min(FADE_S, (to - from) / 2);
    if (from > begins) edges.gain.setValueAtTime(0, zero + from).linearRampToValueAtTime(1, zero + from + fade);
    if (run.end < Math.min(ends, duration_s)) edges.gain.setValueAtTime(1, zero + to - fade).linearRampToValueAtTime(0, zero + to);
    source.connect(edges).connect(voice.level);
    source.onended = () => edges.disconnect();
    source.start(zero + from, margin_s + from - begins, to - from);
  }

  // Null past the track's end, or if it cannot be had.
  #piece(track, index) {
    if (index * this.view.piece_s >= this.view.tracks[track].duration_s) return null;
    const name = `${track}-${index}.ogg`;
    const piece = this.#pieces.get(name) ?? this.#decode(name);
    this.#pieces.delete(name);
    this.#pieces.set(name, piece);
    if (this.#pieces.size > KEPT_PIECES) this.#pieces.delete(this.#pieces.keys().next().value);
    return piece;
  }

  async #decode(name) {
    try {
      return await context.decodeAudioData(await this.load(name));
    } catch (error) {
      this.#pieces.delete(name);
      this.pause();
      this.onError(error);
      return null;
    }
  }
}

// Between two samples a browser interpolates, which would dull the sound.
function onSample(time) {
  return Math.round(time * context.sampleRate) / context.sampleRate;
}

function newVoice() {
  const level = new GainNode(context, { gain: 0 });
  level.connect(context.destination);
  return { level, scheduled: new Set() };
}

function release({ level }) {
  level.gain.setTargetAtTime(0, context.currentTime + 0.01, FADE_S);
  setTimeout(() => level.disconnect(), 500);
}
