// The participant's page. The server holds all progress, so a reload carries on where it was.
// Text only ever enters the page as text nodes.

const TIMEOUT_MS = 30_000;
const UNREACHABLE = "The server cannot be reached.";
const SESSIONS = { text: "words only", "text+picture": "words and a picture" };
const main = document.querySelector("main");
let loaded = []; // the current trial's object URLs

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** The response, or an error with the server's reason and status. */
async function call(path, options = {}) {
  // Messaging apps like to take a full stop or a bracket into a link.
  const token = location.hash.match(/\w+/)?.[0] ?? "";
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { headers, ...options });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json()).error), { status: response.status });
}

const reason = (error) => (error.status ? error.message : UNREACHABLE);

function show(heading, ...content) {
  const title = make("h2", { tabIndex: -1 }, heading);
  main.replaceChildren(title, ...content.filter(Boolean));
  title.focus({ preventScroll: true }); // for screen readers, and so that Tab starts from the top
  scrollTo(0, 0);
}

/** Run `step`, and if it fails say why and offer another try. */
async function attempt(step) {
  try {
    await step();
  } catch (error) {
    const again = make("button", { onclick: () => attempt(step) }, "Try again");
    show("Something is wrong", make("p", { role: "alert" }, reason(error)), error.status !== 403 && again);
  }
}

const paragraphs = (text) => text.split(/\n\s*\n/).map((part) => make("p", {}, part));
const card = (title, content) =>
  make("section", { className: "card" }, title && make("h3", {}, title), content);

async function welcome() {
  const state = await (await call("next")).json();
  document.title = document.querySelector("h1").textContent = state.title;
  if (!state.trial) return present(state);
  const count = state.done ? `You have answered ${state.done} of ${state.total}.` : `There are ${state.total} to answer.`;
  const kept = "Each is saved as you go, so you can stop and come back with the same link. Keep the link to yourself.";
  show(
    state.done ? "Welcome back" : "Welcome",
    make("div", { className: "card" }, ...paragraphs(`${state.instructions}\n\n${count} ${kept}`)),
    make("button", { onclick: () => attempt(() => present(state)) }, state.done ? "Carry on" : "Start"),
  );
}

/** A player or a picture, loaded whole so that the network cannot spoil what is being judged. */
async function load(number, role, isSound, name) {
  const src = URL.createObjectURL(await (await call(`trials/${number}/${role}`)).blob());
  loaded.push(src);
  if (!isSound) return make("img", { src, alt: name });
  const player = make("audio", { src, controls: true, ariaLabel: name });
  player.setAttribute("controlslist", "nodownload noplaybackrate");
  player.onplay = () => {
    player.dataset.heard = "yes";
    player.parentElement.classList.remove("missing");
    for (const other of main.querySelectorAll("audio")) if (other !== player) other.pause();
  };
  return player;
}

function slider(question, answer) {
  const { low: min, high: max, step } = question;
  const input = make("input", { type: "range", min, max, step, ariaLabel: question.title, ariaValueText: "not rated" });
  input.value = (min + max) / 2;
  const reading = make("span", { className: "reading", ariaHidden: "true" }, "not rated");
  const rate = (value) => {
    input.value = value;
    input.className = "rated";
    reading.textContent = input.ariaValueText = input.value;
    answer(input.valueAsNumber);
  };
  input.oninput = () => rate(input.value);
  // A click on the resting thumb moves nothing, and some phones ignore a tap on the track.
  input.onclick = ({ offsetX }) => input.className || rate(min + ((max - min) * offsetX) / input.clientWidth);
  let typed = "";
  input.onblur = () => (typed = "");
  input.onkeydown = ({ key, ctrlKey, metaKey, altKey }) => {
    const isDigit = /^\d$/.test(key) && !ctrlKey && !metaKey && !altKey;
    // Digits add up while they fit the scale: 1 then 0 is 10, and 7 then 8 is 8.
    typed = !isDigit ? "" : Number(typed + key) <= max ? typed + key : key;
    if (typed && min <= Number(typed) && Number(typed) <= max) rate(Number(typed));
  };
  const [left, right] = endLabels(question);
  return [input, make("div", { className: "ends" }, left, reading, right)];
}

function endLabels({ low, high, ends }) {
  return [low, high].map((end, side) => make("span", {}, ends.length ? `${end}: ${ends[side]}` : `${end}`));
}

function buttons(question, options, answer) {
  const labels = options.map(([value, text]) => {
    const input = make("input", { type: "radio", name: `q ${question.name}`, onchange: () => answer(value) });
    return make("label", {}, input, make("span", {}, text));
  });
  return make("div", { className: `options ${question.kind}` }, ...labels);
}

function controls(question, answer) {
  const { kind, low, high, step, ends } = question;
  if (kind === "slider") return slider(question, answer);
  if (kind === "choice") return [buttons(question, [[1, "A"], [0.5, "No preference"], [0, "B"]], answer)];
  const length = Math.round((high - low) / step) + 1;
  const points = Array.from({ length }, (_, index) => Number((low + index * step).toFixed(9)));
  return [
    buttons(question, points.map((point) => [point, `${point}`]), answer),
    ends.length > 0 && make("div", { className: "ends" }, ...endLabels(question)),
  ];
}

/** The questions. They are sent once all are answered and each of `sounds` has been played. */
function form(state, sounds) {
  const [answers, started] = [new Map(), performance.now()];
  const problem = make("p", { className: "problem", role: "alert" });
  const fields = state.questions.map((question) => {
    const legend = make("legend", {}, make("b", {}, question.title), " ", make("span", {}, question.ask));
    const answer = (value) => {
      answers.set(question.name, value);
      field.classList.remove("missing");
      problem.textContent = "";
    };
    const field = make("fieldset", { className: "card" }, legend, ...controls(question, answer));
    return field;
  });
  let isSending = false;

  async function submit(event) {
    event.preventDefault();
    const unheard = sounds.find((sound) => !sound.dataset.heard);
    const open = fields.filter((_, index) => !answers.has(state.questions[index].name));
    for (const box of [...open, unheard?.parentElement]) box?.classList.add("missing");
    if (unheard || open.length) {
      const names = open.map((field) => field.querySelector("b").textContent).join(", ");
      problem.textContent = unheard ? `Play "${unheard.ariaLabel}" first.` : `Still to answer: ${names}.`;
      return (unheard ?? open[0].querySelector("input")).focus();
    }
    if (isSending) return;
    isSending = true;
    const seconds = Math.round((performance.now() - started) / 100) / 10;
    const body = JSON.stringify({ answers: Object.fromEntries(answers), seconds });
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      const next = await (await call(`trials/${state.done + 1}`, { method: "PUT", body, signal })).json();
      await attempt(() => present(next));
    } catch (error) {
      if (error.status === 409) {
        const onclick = () => attempt(async () => present(await (await call("next")).json()));
        return show("Already answered", make("p", {}, error.message), make("button", { onclick }, "Carry on"));
      }
      problem.textContent = `Not saved yet. ${reason(error)} Your answers are still here: try again in a moment.`;
    }
    isSending = false;
  }

  const label = state.done + 1 < state.total ? "Save and go on" : "Save and finish";
  return make("form", { onsubmit: submit }, ...fields, problem, make("button", {}, label));
}

async function present(state) {
  const { trial, done, total } = state;
  Object.assign(document.querySelector("progress"), { max: total, value: done, hidden: false });
  show("Loading…");
  for (const url of loaded) URL.revokeObjectURL(url);
  loaded = [];
  if (!trial) return show("Thank you", card("", `All ${total} are answered and saved. You can close this page.`));

  const [isSound, isPair] = [state.result === "audio", trial.roles.includes("second")];
  const names = {
    image: "Picture of the style",
    source: isSound ? "Source" : "Music",
    first: isPair ? "A" : isSound ? "Result" : "Picture",
    second: "B",
  };
  const loading = trial.roles.map(async (role) => {
    const element = await load(done + 1, role, role === "source" || (isSound && role !== "image"), names[role]);
    return [role, card(names[role], element)];
  });
  const { image, source, first, second } = Object.fromEntries(await Promise.all(loading));
  const words = make("p", { className: "words", dir: "auto" }, trial.text);
  const text = trial.text && card(isSound ? "Style asked for" : "Description", words);
  const isSourceBeside = isSound && !isPair;
  const rows = [
    make("div", { className: "row prompts" }, text, image, !isSourceBeside && source),
    make("div", { className: isPair && !isSound ? "row pair" : "row" }, isSourceBeside && source, first, second),
  ];
  const session = isSound && (image || text) ? `: ${SESSIONS[image ? trial.session : "text"]}` : "";
  show(
    `${done + 1} of ${total}${session}`,
    ...rows,
    form(state, rows.flatMap((row) => [...row.querySelectorAll("audio")])),
    state.instructions && make("details", {}, make("summary", {}, "Instructions"), ...paragraphs(state.instructions)),
  );
}

addEventListener("hashchange", () => location.reload()); // another link, pasted into this tab
attempt(welcome);
