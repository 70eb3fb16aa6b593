const GRID_SIZE = 24;
const READ_AHEAD = 4;
/** New patches take no key or click for this long, so that a bounce cannot label one unseen. */
const LOOK_MS = 250;
const COLOURS = ["#555555", "#d0103f", "#0072b2", "#00805e", "#b36b00", "#911eb4", "#2a7f9e", "#9a6324"];
const ORDERS = {
  random: "random patches",
  dark: "the darkest",
  light: "the lightest",
  busy: "the most varied",
  plain: "the plainest",
  doubt: "the model's doubts",
};

const $ = (id) => document.getElementById(id);
const setup = await (await fetch("setup")).json();
// A duplicated tab inherits the storage, but must get an undo stack of its own.
const isReloaded = performance.getEntriesByType("navigation")[0].type === "reload";
/** The view as the server last gave it. Its `proposed` is null unless it is the grid. */
let view = (isReloaded && JSON.parse(sessionStorage.getItem(location.pathname))) || {
  tab: crypto.randomUUID(),
  order: setup.order,
  proposed: null,
  shown: [],
};
/** The patches on the screen, each with its element, and in the grid with the label that it is to get. */
let shown = [];
/** Requests go one at a time. While one that may change the patches waits, the page takes no input. */
let queue = Promise.resolve();
let pending = 0;
let isLocked = false;

const isGrid = () => view.proposed !== null;
const numbers = (patches) => patches.map(({ number }) => number).join();
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function tint(element, label) {
  element.style.setProperty("--colour", COLOURS[label % COLOURS.length]);
}

async function post(route, content) {
  const request = { ...view, ...content };
  const body = JSON.stringify({ ...request, count: request.proposed === null ? READ_AHEAD : GRID_SIZE });
  const response = await fetch(route, { method: "POST", body }).catch(() => {
    throw new Error("The command has stopped, so this was not saved. All before it is kept: start it again to go on.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Sends an action. `content` is a function, since it must see the effect of the actions before it. */
function act(route, content = () => ({})) {
  if (isLocked) return;
  isLocked = route !== "correct";
  setPending(+1);
  queue = queue.then(async () => {
    try {
      await show(await post(route, content()));
      $("error").textContent = "";
    } catch (error) {
      $("error").textContent = error.message;
      await post("state").then(show).catch(showView);
    }
    if (route !== "correct") isLocked = false;
    setPending(-1);
  });
}

function setPending(change) {
  pending += change;
  document.body.ariaBusy = pending > 0;
  $("order").disabled = $("proposed").disabled = isLocked;
}

async function show(state) {
  const wasGrid = isGrid();
  const toGrid = state.view.proposed !== null;
  const patches = toGrid ? state.patches : state.patches.slice(0, 1);
  const isNew = toGrid !== wasGrid || numbers(patches) !== numbers(shown);
  if (isNew) {
    const pictures = state.patches.map(({ number }) =>
      Object.assign(new Image(), { src: `${toGrid ? "grid" : "context"}/${number}.png`, alt: "" }),
    );
    await Promise.all(patches.map((_, index) => pictures[index].decode()));
    shown = patches.map((patch, index) => framed(patch, pictures[index], toGrid));
    $("patches").replaceChildren(...shown.map(({ element }) => element));
  }
  view = { ...state.view, shown: patches.map(({ number }) => number) };
  sessionStorage.setItem(location.pathname, JSON.stringify(view));
  if (toGrid) shown.forEach((entry, index) => tag(entry, patches[index].corrected));
  showView();
  showProgress(state, patches);
  if (isNew) await new Promise((resolve) => setTimeout(resolve, LOOK_MS));
}

function showView() {
  $("patches").classList.toggle("grid", isGrid());
  $("save").hidden = $("hint").hidden = $("choice").hidden = !isGrid();
  $("mode").lastChild.textContent = isGrid() ? "One at a time" : "Grid";
  $("order").value = view.order;
  if (isGrid()) $("proposed").selectedIndex = view.proposed;
}

function showProgress(state, patches) {
  $("caption").textContent = !patches.length ? whatWaits(state) : isGrid() ? "" : described(patches[0]);
  $("caption").classList.toggle("alone", !patches.length);
  state.counts.forEach((count, label) => ($("labels").children[label].lastChild.textContent = count));
  for (const button of [...$("labels").children, $("save"), $("skip")]) button.disabled = !patches.length;
  $("undo").disabled = !state.undoable;
  $("revisit").hidden = !state.skipped;
  $("status").textContent = [
    state.left ? `${state.left.toLocaleString("en")} left${state.skipped ? `, ${state.skipped} of them skipped` : ""}.` : "All done.",
    state.corrections ? `${counted(state.corrections, "correction")} to save.` : "",
    `Labels are saved in ${setup.file}.`,
  ].join(" ");
}

function whatWaits({ left, skipped, guesses }) {
  if (!left) return "All done: every patch is labelled and saved. You can close this page.";
  const others = guesses.flatMap((count, label) => (count ? `${count} that the model calls ${setup.labels[label]}` : []));
  return `None is left here. Still waiting: ${[...others, ...(skipped ? [`${skipped} skipped`] : [])].join(", ")}.`;
}

function described({ sheet, box, predicted, conf, corrected }) {
  const guess = setup.model ? `. The model says ${setup.labels[predicted]} (${Math.round(100 * conf)}%)` : "";
  const own = corrected === undefined ? "" : `. In the grid you chose ${setup.labels[corrected]}`;
  return `${sheet} at ${box[0]}, ${box[1]}${guess}${own}`;
}

function framed(patch, picture, inGrid) {
  const context = inGrid ? setup.gridContext : setup.context;
  const element = make(inGrid ? "button" : "figure", "patch", make("span", "picture", picture));
  element.style.setProperty("--margin", `${(100 * context) / (1 + 2 * context)}%`);
  const entry = { number: patch.number, element };
  if (inGrid) {
    element.append(make("span", "tag"));
    element.title = described({ ...patch, corrected: undefined });
    element.onclick = () => act("correct", () => ({ labels: [[entry.number, (entry.label + 1) % setup.labels.length]] }));
  }
  return entry;
}

function tag(entry, corrected) {
  entry.label = corrected ?? view.proposed;
  entry.element.lastChild.textContent = setup.labels[entry.label];
  entry.element.classList.toggle("changed", entry.label !== view.proposed);
  tint(entry.element, entry.label);
}

/** Gives a label to the one patch, or in the grid to the patch under the pointer. */
function choose(label) {
  const under = (state) => shown.find(({ element }) => element.matches(state));
  const entry = isGrid() ? (under(":hover") ?? under(":focus")) : shown[0];
  if (entry) act(isGrid() ? "correct" : "label", () => ({ labels: [[entry.number, label]] }));
}

/** The second click of a double click would fall on patches that nobody has seen yet. */
function onSingleClick(button, action) {
  button.onclick = ({ detail }) => detail > 1 || action();
}

setup.labels.forEach((name, label) => {
  const key = make("kbd", "", setup.keys[label].toUpperCase());
  const button = make("button", "", key, make("span", "", name), make("span", "count"));
  const all = () => ({ labels: shown.map(({ number }) => [number, label]), bulk: true });
  tint(button, label);
  onSingleClick(button, () => (isGrid() ? act("correct", all) : choose(label)));
  $("labels").append(button);
  $("proposed").append(new Option(name));
});
$("order").append(...setup.orders.map((name) => new Option(ORDERS[name], name)));
$("choice").firstChild.textContent = setup.model ? "The model says" : "Start from";

onSingleClick($("save"), () => act("label", () => ({ labels: shown.map(({ number, label }) => [number, label]) })));
onSingleClick($("skip"), () => act("skip"));
$("revisit").onclick = () => act("revisit");
$("undo").onclick = () => act("undo");
$("mode").onclick = () => act("state", () => ({ proposed: isGrid() ? null : $("proposed").selectedIndex, shown: [] }));
$("order").onchange = $("proposed").onchange = ({ target }) => {
  const chosen = { order: $("order").value, proposed: isGrid() ? $("proposed").selectedIndex : null, shown: [] };
  target.blur();
  act("state", () => chosen);
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isUndo = key === "z" && (event.ctrlKey || event.metaKey);
  if (!isUndo && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const button = isUndo ? "undo" : { u: "undo", backspace: "undo", s: "skip", g: "mode", enter: isGrid() && "save" }[key];
  // On a French keyboard, the digits' keys give other signs.
  const label = [...setup.keys].indexOf(event.code.match(/^Digit(\d)$/)?.[1] ?? key);
  if (!button && !(label in setup.labels)) return;
  event.preventDefault();
  if (event.repeat) return;
  // The button of undo is still off while the first correction is on its way.
  if (button === "undo") act("undo");
  else if (button) $(button).click();
  else choose(label);
});
addEventListener("beforeunload", (event) => pending && !isLocked && event.preventDefault());

act("state");
