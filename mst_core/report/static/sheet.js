// Draws the part of a lead sheet (see sheet.py) that is in view: bars, chord symbols and the melody.

const NUMBERS_PX = 13; // the heights of the rows, from the top
const CHORDS_PX = 17;
const BAR_GAP_PX = 7; // closer than these, only every 2nd, 4th, 8th... is drawn
const NUMBER_GAP_PX = 30;
const FONT = "system-ui, sans-serif";
const NOTE_NAMES = { sharps: "C C♯ D D♯ E F F♯ G G♯ A A♯ B".split(" "), flats: "C D♭ D E♭ E F G♭ G A♭ A B♭ B".split(" ") };

// `from_s` to `to_s` fills `canvas`. The sheet takes its top `height` pixels; bar lines go on below.
export function drawSheet(canvas, sheet, { from_s, to_s, height }) {
  const { clientWidth: width, clientHeight } = canvas;
  const density = Math.max(2, devicePixelRatio); // ComfyUI may enlarge the node
  Object.assign(canvas, { width: width * density, height: clientHeight * density });
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  pen.textBaseline = "middle";
  const x = (time) => ((time - from_s) / (to_s - from_s)) * width;
  const inView = (spans) => spans.filter(([start, end]) => end > from_s && start < to_s);
  drawBars(pen, sheet, x, { width, height, fullHeight: clientHeight });
  drawChords(pen, inView(sheet.chords), x, width);
  drawMelody(pen, inView(sheet.melody), sheet, x, { top: NUMBERS_PX + CHORDS_PX + 3, bottom: height - 2 });
}

// The bar and the chord at `time`, then what holds for the whole piece.
export function sheetText({ bars, chords, summary }, time) {
  const bar = bars.findLastIndex((start) => start <= time + 0.005) + 1;
  const chord = chords.findLast(([start, end]) => start <= time + 0.005 && time < end)?.[2];
  return [[bar && `bar ${bar}`, chord].filter(Boolean).join(": "), summary].filter(Boolean).join(" · ");
}

function drawBars(pen, { bars, beats }, x, { width, height, fullHeight }) {
  const spacing = (times) => (times.length > 1 ? (x(times.at(-1)) - x(times[0])) / (times.length - 1) : Infinity);
  const every = (gap) => 2 ** Math.max(0, Math.ceil(Math.log2(gap / spacing(bars))));
  const line = (time, top, bottom, colour) => {
    pen.fillStyle = colour;
    pen.fillRect(x(time) - 0.5, top, 1, bottom - top);
  };
  const isInView = (time) => x(time) > -NUMBER_GAP_PX && x(time) <= width;
  if (spacing(beats) > 2 * BAR_GAP_PX) {
    for (const time of beats.filter(isInView)) line(time, NUMBERS_PX + CHORDS_PX, height, "#ffffff10");
  }
  pen.font = `10px ${FONT}`;
  const [lined, numbered] = [BAR_GAP_PX, NUMBER_GAP_PX + 4 * String(bars.length).length].map(every);
  bars.forEach((time, index) => {
    if (index % lined || !isInView(time)) return;
    if (index % numbered) return line(time, NUMBERS_PX, height, "#ffffff20");
    line(time, 0, fullHeight, "#ffffff38");
    pen.fillStyle = "#a3a7b3";
    pen.fillText(index + 1, x(time) + 3, NUMBERS_PX / 2 + 0.5);
  });
}

// Roots a fifth apart get neighbouring hues, so that the harmony shows even where no symbol fits.
function drawChords(pen, chords, x, width) {
  for (const [start, end, symbol, root] of chords) {
    const [left, right] = [Math.max(0, x(start)), Math.min(width, x(end))];
    pen.fillStyle = `hsl(${((root * 7) % 12) * 30 + 200} 40% 30%)`;
    pen.fillRect(left, NUMBERS_PX, right - left > 4 ? right - left - 1 : right - left, CHORDS_PX);
    pen.fillStyle = "#fff";
    for (const size of [12, 10]) {
      pen.font = `600 ${size}px ${FONT}`;
      const spare = right - left - pen.measureText(symbol).width;
      if (spare < 2) continue;
      pen.fillText(symbol, left + Math.min(4, (spare - 1) / 2), NUMBERS_PX + CHORDS_PX / 2 + 0.5);
      break;
    }
  }
}

// A piano roll over the pitches in view, and at least an octave.
function drawMelody(pen, notes, { has_flats, curve_step_s }, x, { top, bottom }) {
  const pitches = notes.map((note) => note[2]);
  const [low, high] = [pitches.reduce((a, b) => Math.min(a, b), 127), pitches.reduce((a, b) => Math.max(a, b), 0)];
  const step = (bottom - top - 12) / Math.max(12, high - low + 1);
  const y = (pitch) => (top + 10 + bottom) / 2 - (pitch - (low + high) / 2) * step;
  const thickness = Math.min(5, Math.max(2, step));
  Object.assign(pen, { font: `9px ${FONT}`, strokeStyle: "#fff", lineWidth: 1 });
  for (const [start, end, pitch, curve = []] of notes) {
    const length = x(end) - x(start);
    pen.fillStyle = "#7fe0b0";
    pen.fillRect(x(start), y(pitch) - thickness / 2, Math.max(1, length > 4 ? length - 1 : length), thickness);
    if (length < 18) continue;
    pen.beginPath();
    curve.forEach((cents, index) => pen.lineTo(x(start + index * curve_step_s), y(pitch + cents / 100)));
    pen.stroke();
    pen.fillStyle = "#c9cdd6";
    const name = NOTE_NAMES[has_flats ? "flats" : "sharps"][pitch % 12] + (Math.floor(pitch / 12) - 1);
    pen.fillText(name, Math.max(0, x(start)), y(pitch) - thickness / 2 - 5);
  }
}
