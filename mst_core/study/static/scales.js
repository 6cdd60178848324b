// The controls that answer a question. Each calls `answer` with its value, or with null for none.

import { make } from "./elements.js";

const THUMB_PX = 28;
const DRAG_PX = 10;
const TYPING_MS = 1000; // a digit after a longer pause starts a new number
const PHONE_CHARACTERS = 13; // as many as the buttons of one row can show on a phone

export function controls(question, answer) {
  if (question.kind === "slider") return slider(question, answer);
  if (question.kind === "choice") return [buttons(question, [[1, "A"], [0.5, "No preference"], [0, "B"]], answer)];
  const options = points(question).map((point) => [point, `${point}`]);
  const isLong = options.map(([, text]) => text).join("").length > PHONE_CHARACTERS;
  const scale = make("div", { className: isLong ? "scale long" : "scale" }, buttons(question, options, answer));
  if (question.ends.length) scale.append(...endLabels(question));
  return [scale];
}

function points({ low, high, step }) {
  const length = Math.round((high - low) / step) + 1;
  return Array.from({ length }, (_, index) => Number((low + index * step).toFixed(9)));
}

function endLabels({ low, high, ends }) {
  return [low, high].map((end, side) =>
    make("span", { className: side ? "high" : "low" }, ends.length ? `${end}: ${ends[side]}` : `${end}`),
  );
}

function buttons(question, options, answer) {
  const labels = options.map(([value, text]) => {
    const input = make("input", { type: "radio", name: `q ${question.name}`, onchange: () => answer(value) });
    return make("label", {}, input, make("span", {}, text));
  });
  return make("div", { className: `options ${question.kind}` }, ...labels);
}

function slider(question, answer) {
  const { low: min, high: max, step } = question;
  const input = make("input", { type: "range", min, max, step, ariaLabel: question.title });
  const reading = make("span", { className: "reading", ariaHidden: "true" });
  let rating = null;

  function draw(unrated = "not rated") {
    input.value = rating ?? (min + max) / 2;
    input.className = rating === null ? "" : "rated";
    reading.textContent = input.ariaValueText = rating === null ? unrated : input.value;
  }

  function rate(value, unrated) {
    if (input.matches(":disabled")) return;
    if (value !== null) input.value = value; // which moves it to the nearest step
    rating = value === null ? null : input.valueAsNumber;
    draw(unrated);
    answer(rating);
  }

  function valueAt({ clientX }) {
    const { left, width } = input.getBoundingClientRect();
    return min + ((max - min) * (clientX - left - THUMB_PX / 2)) / (width - THUMB_PX);
  }

  // Browsers move the thumb to any finger that lands, even one that goes on to scroll the page.
  // Here a finger rates only by a tap, or once it has clearly moved along the slider.
  let touch = null;
  const listen = (type, listener) => input.addEventListener(type, listener, { passive: true });
  listen("touchstart", ({ changedTouches: [{ clientX, clientY }] }) => {
    touch = { clientX, clientY, scrollY, before: rating, intent: null };
  });
  listen("touchmove", ({ changedTouches: [finger] }) => {
    if (!touch) return;
    const [along, across] = [finger.clientX - touch.clientX, finger.clientY - touch.clientY].map(Math.abs);
    if (Math.hypot(along, across) > DRAG_PX) touch.intent ??= along > 1.5 * across ? "drag" : "scroll";
    if (touch.intent === "drag") rate(valueAt(finger));
  });
  listen("pointercancel", () => {
    if (!touch) return;
    touch.intent = "scroll"; // the browser has taken the gesture over
    rate(touch.before);
  });
  listen("touchend", ({ changedTouches: [finger] }) => {
    // A finger that stops a gliding page is no tap, and the page has moved on a little under it.
    if (touch && !touch.intent && touch.scrollY === scrollY) rate(valueAt(finger));
    touch = null;
  });
  listen("touchcancel", () => (touch = null));
  listen("input", () => (touch ? draw() : rate(input.value)));
  // A click on the resting thumb moves nothing, so no input event comes.
  listen("click", (event) => event.detail && rating === null && rate(valueAt(event)));
  typeInto(input, points(question), rate);

  draw();
  const [left, right] = endLabels(question);
  return [input, make("div", { className: "ends" }, left, reading, right)];
}

/** Lets a number be typed, with its sign and decimals. One that is not on the scale is no rating. */
function typeInto(input, allowed, rate) {
  let [typed, typedAt] = ["", 0];
  input.onblur = () => (typed = "");
  input.onkeydown = (event) => {
    const key = event.key === "," ? "." : event.key;
    if (event.ctrlKey || event.metaKey || event.altKey || key === "Shift") return;
    if (key === "Backspace") typed = typed.slice(0, -1);
    else if (key === "-") typed = key;
    else if (key === ".") typed = `${typed.split(".")[0]}.`;
    else if (!/^\d$/.test(key)) return void (typed = "");
    else {
      const hasPaused = event.timeStamp - typedAt > TYPING_MS && /\d$/.test(typed);
      // Digits add up while they fit the scale: 1 then 0 is 10, and 7 then 8 is 8.
      const overflows = /^\d+$/.test(typed) && Number(typed + key) > allowed.at(-1);
      typed = hasPaused || overflows ? key : typed + key;
    }
    typedAt = event.timeStamp;
    event.preventDefault();
    if (!/\d/.test(typed)) rate(null);
    else rate(allowed.includes(Number(typed)) ? Number(typed) : null, `${typed} is not on the scale`);
  };
}
