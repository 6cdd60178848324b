// The participant's page. The server holds all progress, so a reload carries on where it was.

import { call, download } from "./api.js";
import { make } from "./elements.js";
import { controls } from "./scales.js";

const SLOW_MS = 5000;
const SESSIONS = { text: "words only", "text+picture": "words and a picture" };
const main = document.querySelector("main");
let loaded = []; // the current trial's object URLs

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
    show("Something is wrong", make("p", { role: "alert" }, error.message), error.status !== 403 && again);
  }
}

const paragraphs = (text) => text.split(/\n\s*\n/).map((part) => make("p", {}, part));
const card = (title, content) =>
  make("section", { className: "card" }, title && make("h3", {}, title), content);

async function welcome() {
  const state = await call("next");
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
  const src = URL.createObjectURL(await download(`trials/${number}/${role}`));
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

/** The questions. They are sent once all are answered and each of `sounds` has been played. */
function form(state, sounds, problem) {
  const [answers, started] = [new Map(), performance.now()];
  for (const sound of sounds) sound.addEventListener("play", () => (problem.textContent = ""));
  const fields = state.questions.map((question) => {
    const legend = make("legend", {}, make("b", {}, question.title), " ", make("span", {}, question.ask));
    const answer = (value) => {
      if (value === null) return answers.delete(question.name);
      answers.set(question.name, value);
      field.classList.remove("missing");
      problem.textContent = "";
    };
    const field = make("fieldset", { className: "card" }, legend, ...controls(question, answer));
    return field;
  });
  const label = state.done + 1 < state.total ? "Save and go on" : "Save and finish";
  const save = make("button", {}, label);

  /** What is on its way to the server is final, so it must not look as if it could be changed. */
  function lock(isSaving) {
    for (const field of fields) field.disabled = isSaving;
    save.ariaDisabled = `${isSaving}`;
    save.textContent = isSaving ? "Saving…" : label;
  }

  async function submit(event) {
    event.preventDefault();
    const unheard = sounds.find((sound) => !sound.dataset.heard);
    const open = fields.filter((_, index) => !answers.has(state.questions[index].name));
    for (const box of [...open, unheard?.parentElement]) box?.classList.add("missing");
    if (unheard || open.length) {
      const names = open.map((field) => field.querySelector("b").textContent).join(", ");
      problem.textContent = unheard ? `Play "${unheard.ariaLabel}" first.` : `Still to answer: ${names}.`;
      (unheard ?? open[0].querySelector("input")).focus({ preventScroll: true });
      return (unheard ?? open[0]).scrollIntoView({ block: "center" });
    }
    if (fields[0].disabled) return;
    lock(true);
    problem.textContent = "";
    const seconds = Math.round((performance.now() - started) / 100) / 10;
    const body = JSON.stringify({ answers: Object.fromEntries(answers), seconds });
    try {
      const next = await call(`trials/${state.done + 1}`, { method: "PUT", body });
      await attempt(() => present(next));
    } catch (error) {
      if (error.status === 409) {
        const onclick = () => attempt(async () => present(await call("next")));
        return show("Already answered", make("p", {}, error.message), make("button", { onclick }, "Carry on"));
      }
      problem.textContent = `Not saved yet. ${error.message} Your answers are still here: try again in a moment.`;
    }
    lock(false);
  }

  return make("form", { onsubmit: submit }, ...fields, save);
}

async function present(state) {
  const { trial, done, total } = state;
  Object.assign(document.querySelector("progress"), { max: total, value: done, hidden: false });
  const reload = make("button", { onclick: () => location.reload() }, "Try again");
  const slow = make("div", { hidden: true }, ...paragraphs("This is slow. Wait, or try again: your answers are saved."), reload);
  setTimeout(() => (slow.hidden = false), SLOW_MS);
  show("Loading…", slow);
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
  const problem = make("p", { className: "problem", role: "alert" });
  show(
    `${done + 1} of ${total}${session}`,
    ...rows,
    form(state, rows.flatMap((row) => [...row.querySelectorAll("audio")]), problem),
    state.instructions && make("details", {}, make("summary", {}, "Instructions"), ...paragraphs(state.instructions)),
    problem,
  );
}

addEventListener("hashchange", () => location.reload()); // another link, pasted into this tab
attempt(welcome);
