const GRID_SIZE = 24;
const READ_AHEAD = 4;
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
let isGrid = false;
let isBusy = false;
/** The patches on the screen, each with its element, and in the grid with the label that it is to get. */
let shown = [];

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function tint(element, label) {
  element.style.setProperty("--colour", COLOURS[label % COLOURS.length]);
}

async function post(route, content) {
  const view = {
    order: $("order").selectedIndex,
    count: isGrid ? GRID_SIZE : READ_AHEAD,
    predicted: isGrid ? $("proposed").selectedIndex : null,
  };
  const response = await fetch(route, { method: "POST", body: JSON.stringify({ ...view, ...content }) }).catch(() => {
    throw new Error("The command has stopped, so this was not saved. Start it again to go on.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/** Keys do nothing until the next picture is there, so that no patch is labelled unseen. */
async function act(route, content = {}) {
  if (isBusy) return;
  setBusy(true);
  try {
    await show(await post(route, content));
    $("error").textContent = "";
  } catch (error) {
    $("error").textContent = error.message;
    if (!isGrid || route !== "label") await post("state").then(show).catch(() => {});
  }
  setBusy(false);
}

function setBusy(busy) {
  isBusy = busy;
  document.body.ariaBusy = $("order").disabled = $("proposed").disabled = busy;
}

async function show(state) {
  const pictures = state.patches.map(({ number }) =>
    Object.assign(new Image(), { src: `${isGrid ? "grid" : "context"}/${number}.png`, alt: "" }),
  );
  const patches = isGrid ? state.patches : state.patches.slice(0, 1);
  await Promise.all(patches.map((_, index) => pictures[index].decode()));
  shown = patches.map((patch, index) => framed(patch, pictures[index]));
  $("patches").replaceChildren(...shown.map(({ element }) => element));
  $("patches").classList.toggle("grid", isGrid);
  $("caption").textContent = !shown.length ? "No patch is left here." : isGrid ? "" : described(shown[0]);
  state.counts.forEach((count, label) => ($("labels").children[label].lastChild.textContent = count));
  for (const button of $("labels").children) button.disabled = !shown.length;
  $("save").disabled = $("skip").disabled = !shown.length;
  $("undo").disabled = !state.undoable;
  $("save").hidden = $("hint").hidden = $("choice").hidden = !isGrid;
  $("mode").lastChild.textContent = isGrid ? "One at a time" : "Grid";
  $("status").textContent = `${state.left.toLocaleString("en")} left. Labels are saved in ${setup.file}.`;
}

function described({ sheet, box, predicted, conf }) {
  const guess = setup.model ? `. The model says ${setup.labels[predicted]} (${Math.round(100 * conf)}%)` : "";
  return `${sheet} at ${box[0]}, ${box[1]}${guess}`;
}

function framed(patch, picture) {
  const context = isGrid ? setup.gridContext : setup.context;
  const element = make(isGrid ? "button" : "figure", "patch", make("span", "picture", picture));
  element.style.setProperty("--margin", `${(100 * context) / (1 + 2 * context)}%`);
  const entry = { ...patch, element };
  if (isGrid) {
    element.append(make("span", "tag"));
    element.title = described(patch);
    element.onclick = () => mark(entry, (entry.label + 1) % setup.labels.length);
    mark(entry, $("proposed").selectedIndex);
  }
  return entry;
}

function mark(entry, label) {
  entry.label = label;
  entry.element.lastChild.textContent = setup.labels[label];
  entry.element.classList.toggle("changed", label !== $("proposed").selectedIndex);
  tint(entry.element, label);
}

function choose(label) {
  if (isGrid) {
    const under = (state) => shown.find(({ element }) => element.matches(state));
    const entry = under(":hover") ?? under(":focus");
    if (entry) mark(entry, label);
  } else if (shown.length) {
    act("label", { labels: [[shown[0].number, label]] });
  }
}

setup.labels.forEach((name, label) => {
  const key = make("kbd", "", setup.keys[label].toUpperCase());
  const button = make("button", "", key, make("span", "", name), make("span", "count"));
  tint(button, label);
  button.onclick = () => (isGrid ? shown.forEach((entry) => mark(entry, label)) : choose(label));
  $("labels").append(button);
  $("proposed").append(new Option(name));
});
$("order").append(...setup.orders.map((name) => new Option(ORDERS[name], name, false, name === setup.order)));
$("choice").firstChild.textContent = setup.model ? "The model says" : "Start from";

$("save").onclick = () => act("label", { labels: shown.map(({ number, label }) => [number, label]) });
$("skip").onclick = () => act("skip", { patches: shown.map(({ number }) => number) });
$("undo").onclick = () => act("undo");
$("mode").onclick = () => {
  if (isBusy) return;
  isGrid = !isGrid;
  act("state");
};
$("order").onchange = $("proposed").onchange = ({ target }) => {
  target.blur();
  act("state");
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isUndo = key === "z" && (event.ctrlKey || event.metaKey);
  if (!isUndo && (event.ctrlKey || event.metaKey || event.altKey)) return;
  const button = isUndo ? "undo" : { u: "undo", backspace: "undo", s: "skip", g: "mode", enter: isGrid && "save" }[key];
  // On a French keyboard, the digits' keys give other signs.
  const label = [...setup.keys].indexOf(event.code.match(/^Digit(\d)$/)?.[1] ?? key);
  if (!button && !(label in setup.labels)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (button) $(button).click();
  else choose(label);
});

act("state");
