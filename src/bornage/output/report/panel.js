// Fill the side panel and wire the controls. Users' words enter the page as text nodes only.

const SWATCH_PX = 14;

const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const report = embedded("report");
const canvas = byId("map");
const viewport = new Viewport(canvas, requestPaint);
const scanPainter = new ScanPainter(requestPaint);
const search = new NumberSearch(report.sheets);
const reviewList = new ReviewList();
let sheet, vectorPainter, frame, chosen;

function requestPaint() {
  if (!sheet) return;
  canvas.ariaBusy = true;
  frame ??= requestAnimationFrame(paint);
}

function paint() {
  frame = null;
  // Setting the size clears the canvas too.
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  const shown = shownLayers();
  canvas.ariaBusy = shown.has("scan") && !scanPainter.paint(context, viewport, sheet);
  vectorPainter.paint(context, viewport, shown);
  if (chosen && byId("vectors").checked) paintChosen(context, viewport, chosen, report.palette);
  byId("zoom").value = `${Math.round(100 * viewport.scale)}%`;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function fill(id, children) {
  byId(id).replaceChildren();
  for (const child of children) byId(id).append(child);
}

/** Fill a list of terms, leaving out those whose value is unknown. */
function fillTerms(id, pairs) {
  const known = pairs.filter(([, value]) => (value ?? "") !== "");
  fill(id, known.flatMap(([term, value]) => [element("dt", term), element("dd", value)]));
}

function legendTerms(rows, colours, shape, describe) {
  return Object.entries(colours).map(([key, colour]) => {
    const swatch = Object.assign(element("span"), { className: `swatch ${shape}` });
    swatch.style.color = colour;
    const count = rows.filter((row) => row[1] === key).length;
    return [element("span", swatch, describe(key)), count || shape === "area" ? count : null];
  });
}

/** Each category that the sheet has, with its symbol as the map draws it. */
function pointTerms(rows, looks) {
  return Object.entries(looks).map(([category, look]) => {
    const side = SWATCH_PX * devicePixelRatio;
    const swatch = Object.assign(element("canvas"), { className: "swatch", width: side, height: side });
    const context = swatch.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.strokeStyle = report.palette.halo;
    paintPoint(context, SWATCH_PX / 2, SWATCH_PX / 2, look);
    return [element("span", swatch, look.label), rows.filter((row) => row[1] === category).length || null];
  });
}

/** A list or a table of residuals, on one line. */
function residualsText(value) {
  if (typeof value === "number") return value.toFixed(2);
  if (Array.isArray(value)) return value.map(residualsText).join(", ");
  return Object.entries(value ?? {}).map(([name, each]) => `${name}: ${residualsText(each)}`).join(", ");
}

function factTerms({ facts, scan }) {
  const given = (value, describe) => (value == null ? null : describe(value));
  return [
    ["Source", facts.source],
    ["Size", `${scan.width} × ${scan.height} px`],
    ["Shown at", scan.shrink > 1 ? `1/${scan.shrink} of its resolution` : null],
    ["Scale", given(facts.scale, (scale) => `1:${scale}`)],
    ["Resolution", given(facts.dpi, (dpi) => `${Math.round(dpi)} dpi`)],
    ["Georeference", facts.georeference],
    ["RMS error", given(facts.rmse_px, (error) => `${error.toFixed(2)} px`)],
    ["Residuals, px", residualsText(JSON.parse(facts.residuals_px || "null"))],
    ["Models", facts.models],
    ["Version", facts.version],
  ];
}

/** Go to a shape, on whichever sheet it lies, and point it out. */
function choose(paths, note, index = sheet.index) {
  if (index !== sheet.index) showSheet(index);
  chosen = paths;
  viewport.show(trace(paths).box);
  byId("note").textContent = note;
}

/** A row of a list, which stays marked once it is clicked. */
function choice(title, text, onChoose) {
  const button = element("button", element("b", title), text);
  button.onclick = () => {
    for (const other of document.querySelectorAll("[aria-current]")) other.ariaCurrent = null;
    button.ariaCurrent = true;
    button.scrollIntoView({ block: "nearest" });
    onChoose();
  };
  return element("li", button);
}

function shownLayers() {
  const names = [...byId("switches").querySelectorAll(":checked")].map((box) => box.name);
  return new Set(names.filter((name) => name === "scan" || byId("vectors").checked));
}

function showMessageUnder(event) {
  if (!sheet) return;
  const [x, y] = viewport.toScan(event.offsetX, event.offsetY);
  const near = ([[point]]) => Math.hypot(point[0] - x, point[1] - y) * viewport.scale <= RING_RADIUS_PX;
  const under = (layer) => (shownLayers().has(layer) && sheet[layer].find(near)) || [];
  const [, category, id] = under("borderPoints");
  const point = [id, report.palette.points[category]?.label].filter(Boolean).join(": ");
  byId("note").textContent = under("review").at(-1) ?? point;
}

function showSheet(index) {
  const { palette } = report;
  sheet = embedded(`sheet-${index}`);
  vectorPainter = new VectorPainter(sheet, palette);
  document.title = `${sheet.name} – bornage`;
  const shifts = sheet.shifts.map(([paths]) => [paths, "shift from survey to plan"]);
  fillTerms("legend", [
    ...legendTerms(sheet.faces, palette.faces, "area", (name) => name),
    ...legendTerms(sheet.boundaries, palette.boundaries, "line", (kind) => `${kind} boundary`),
    ...pointTerms(sheet.borderPoints, palette.points),
    ...legendTerms(shifts, { "shift from survey to plan": palette.shift }, "line", (name) => name),
    ...legendTerms(sheet.review, palette.statuses, "ring", (status) => `${status} review item`),
  ]);
  fillTerms("counts", Object.entries(sheet.counts).map(([layer, count]) => [layer.replace("_", " "), count]));
  fillTerms("facts", factTerms(sheet));
  reviewList.show(sheet.review);
  byId("sheet").selectedIndex = index;
  chosen = null;
  byId("note").textContent = "";
  viewport.fit(sheet.scan);
}

const KEYS = {
  "+": () => viewport.zoom(ZOOM_STEP),
  "=": () => viewport.zoom(ZOOM_STEP),
  "-": () => viewport.zoom(1 / ZOOM_STEP),
  0: () => viewport.fit(),
  v: () => byId("vectors").click(),
  n: () => reviewList.step(1),
  p: () => reviewList.step(-1),
  "/": () => byId("search").focus(),
  escape: () => {
    chosen = null;
    requestPaint();
  },
  arrowleft: () => viewport.pan(KEY_PAN_PX, 0),
  arrowright: () => viewport.pan(-KEY_PAN_PX, 0),
  arrowup: () => viewport.pan(0, KEY_PAN_PX),
  arrowdown: () => viewport.pan(0, -KEY_PAN_PX),
};

document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  const isTyped = event.target === byId("search") || (event.target.matches("select") && event.key.startsWith("Arrow"));
  if (!action || !sheet || isTyped || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
byId("fit").onclick = KEYS[0];
byId("vectors").onchange = byId("switches").onchange = requestPaint;
byId("sheet").onchange = (event) => showSheet(event.target.selectedIndex);
canvas.addEventListener("pointermove", showMessageUnder);
canvas.addEventListener("pointerdown", showMessageUnder);

fill("failures", report.failures.map(([scan, cause]) => element("li", element("b", scan), cause)));
fill("sheet", report.sheets.map((name, index) => element("option", `${name} (${report.toReview[index]} to review)`)));
byId("failed").hidden = !report.failures.length;
byId("details").hidden = !report.sheets.length;
if (report.sheets.length) showSheet(0);
else byId("note").textContent = "There is no sheet to show.";
