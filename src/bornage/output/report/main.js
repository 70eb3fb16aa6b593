// Reads the embedded result, keeps the page's state, and wires the controls.

const CLOSE_SCALE = 1.5; // Screen pixels to a working pixel: close enough to see a gap in a line.
const SERIES_SHARE = 0.9;
const KEY_PAN_PX = 100;
const POINT_REACH_PX = 10;

const embedded = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

/** Return the features of a layer that is given by its columns. */
function readLayer(columns) {
  const names = Object.keys(columns);
  return columns.shape.map((_, row) => {
    const fields = {};
    for (const name of names) fields[name] = columns[name][row];
    fields.sheet = report.sheets[fields.sheet];
    return new Feature(fields);
  });
}

const report = embedded("report");
report.sheets = report.sheets.map((sheet, index) => new Feature({ ...sheet, index, scan: embedded(`scan-${index}`) }));
const { palette } = report;
const isSeries = report.sheets.length > 1;
const layers = mapValues(report.layers, readLayer);
for (const name of ["parcels", "buildings"]) layers[name].sort((a, b) => b.size - a.size);

const canvas = byId("map");
const limits = boundingBox([...report.sheets, ...layers.border_points].map(({ box }) => box));
const viewport = new Viewport(canvas, limits, { onChange: requestPaint, onClick: selectUnder });
const scanPainter = new ScanPainter(requestPaint);
const search = new NumberSearch(goToMatch);
const reviewList = new ReviewList({ onChoose: goToItem, onFilter: () => select() });
let shownSheet; // Undefined while all sheets are shown.
let selection = {}; // The features that are `outlined`, the point that is `ringed`, and the `sheet` that lies on top.
let animationFrame;

function requestPaint() {
  if (!report.sheets.length) return;
  canvas.setAttribute("aria-busy", true);
  fill("tip", []);
  animationFrame ??= requestAnimationFrame(paint);
}

function paint() {
  animationFrame = null;
  // Setting the size clears the canvas too.
  [canvas.width, canvas.height] = viewport.size.map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
  const context = canvas.getContext("2d");
  const shown = shownLayers();
  const scans = shown.has("scan") ? (shownSheet ? [shownSheet] : report.sheets) : [];
  const isReady = scanPainter.paint(context, viewport, scans, selection.sheet);
  const painter = new VectorPainter(context, viewport);
  painter.paint(shown, reviewList.items, selection);
  const { numbers, points, items } = painter.hidden;
  const hidden = [[numbers, "number"], [points, "point"], [items, "review item"]].filter(([count]) => count);
  byId("status").textContent = hidden.length ? `Hidden at this zoom: ${hidden.map((each) => counted(...each)).join(", ")}` : "";
  byId("zoom").value = `${Number((100 * viewport.scale).toPrecision(viewport.scale < 1 ? 2 : 3))}%`;
  canvas.setAttribute("aria-busy", !isReady);
}

function shownLayers() {
  const names = [...byId("switches").querySelectorAll(":checked")].map((box) => box.name);
  return new Set(byId("vectors").checked ? [...names, "selection"] : names.filter((name) => name === "scan"));
}

/** Show one sheet, or with none the whole result. A feature counts for its main sheet only. */
function showSheet(sheet) {
  const own = mapValues(layers, (features) => features.filter((feature) => !sheet || feature.sheet === sheet));
  shownSheet = sheet;
  document.title = `${sheet?.name ?? (isSeries ? counted(report.sheets.length, "sheet") : report.sheets[0].name)} – bornage`;
  byId("sheet").selectedIndex = sheet ? sheet.index + 1 : 0;
  fillPanel(own, sheet);
  reviewList.show(own.review);
  select();
  fit();
}

/** Show the whole sheet upright, or all placed sheets with north up. */
function fit() {
  const sheet = isSeries ? shownSheet : report.sheets[0];
  const placed = report.sheets.filter(({ isPlaced }) => isPlaced);
  const sheets = sheet ? [sheet] : placed.length ? placed : report.sheets;
  viewport.orient(sheet?.upright);
  viewport.fit(sheets.flatMap(({ shape }) => shape), sheet ? 1 : SERIES_SHARE);
}

/** Highlight some features, and show the `sections` that describe them. With none, the selection is cleared. */
function select({ sections = [], ...highlighted } = {}) {
  selection = highlighted;
  fill("sections", sections);
  byId("selection").hidden = !sections.length;
  requestPaint();
}

/** Zoom to a feature, with its sheet upright so that the handwriting can be read. */
function goTo({ shape, sheet = report.sheets[0] }) {
  const closest = Math.max(viewport.pixelsPerUnit, CLOSE_SCALE / sheet.workingPixel);
  viewport.orient(sheet.upright);
  viewport.fit(shape, BOX_SHARE, closest);
}

function goToItem(item) {
  select({ ringed: item, outlined: parcelsOfItem(item), sheet: item.sheet, sections: [itemDetails(item)] });
  goTo(item);
}

/** Go to a match of the search. The map takes the focus, so that the shortcuts work again. */
function goToMatch({ feature, layer, number, text }, position, count) {
  if (shownSheet && feature.sheet !== shownSheet) showSheet(feature.sheet);
  const sections = layer === "parcels" ? [parcelDetails(feature)] : [detailsSection(number, element("p", text))];
  if (layer === "border_points") sections[0].append(element("p", pointText(feature)));
  if (layer === "buildings") sections.push(...describeGround(feature.anchor).sections);
  if (count > 1) sections.push(element("small", `Match ${position} of ${count}. Enter goes to the next.`));
  select({ ...(feature.size === undefined ? { ringed: feature } : { outlined: [feature] }), sheet: feature.sheet, sections });
  goTo(feature);
  canvas.focus();
}

/** Return the features of a shown layer within some screen pixels of the pointer, the nearest first. */
function featuresUnder(event, layer, features, reachPx) {
  const [point, { pixelsPerUnit }] = [viewport.toFrame(pointerOf(event)), viewport];
  const away = ({ anchor }) => distance(anchor, point) * pixelsPerUnit;
  const near = shownLayers().has(layer) ? features.filter((each) => away(each) <= reachPx(each, pixelsPerUnit)) : [];
  return near.sort((a, b) => away(a) - away(b));
}

const itemsUnder = (event) => featuresUnder(event, "review", reviewList.items, ringRadius);
const pointUnder = (event) => featuresUnder(event, "border_points", layers.border_points, () => POINT_REACH_PX)[0];

/** Select the parcel under a click, and the item whose ring it is in. Another click takes the next item there. */
function selectUnder(event) {
  if (!report.sheets.length) return;
  const [items, point] = [itemsUnder(event), pointUnder(event)];
  const position = (items.indexOf(selection.ringed) + 1) % items.length;
  const item = items[position];
  const { outlined, sections } = describeGround(viewport.toFrame(pointerOf(event)));
  if (point) sections.unshift(detailsSection("Border point", element("p", pointText(point))));
  if (items.length > 1) sections.unshift(element("small", `Item ${position + 1} of ${items.length} here. Click again for the next.`));
  if (item) {
    sections.unshift(itemDetails(item));
    reviewList.mark(item);
  }
  select({ ringed: item, outlined, sheet: (item ?? outlined[0])?.sheet, sections });
}

/** Tell what lies under the pointer, unless it is only the selected item, which is described already. */
function showTip(event) {
  if (event.buttons || !report.sheets.length) return;
  const items = itemsUnder(event);
  fillTip(items.length === 1 && items[0] === selection.ringed ? [] : items, pointUnder(event));
}

const KEYS = {
  "+": () => viewport.zoom(ZOOM_STEP),
  "=": () => viewport.zoom(ZOOM_STEP),
  "-": () => viewport.zoom(1 / ZOOM_STEP),
  0: fit,
  v: () => byId("vectors").click(),
  n: () => reviewList.step(1),
  p: () => reviewList.step(-1),
  "/": () => {
    byId("search").focus();
    byId("search").select();
  },
  enter: () => search.step(),
  escape: () => {
    select();
    canvas.focus();
  },
  arrowleft: () => viewport.pan(KEY_PAN_PX, 0),
  arrowright: () => viewport.pan(-KEY_PAN_PX, 0),
  arrowup: () => viewport.pan(0, KEY_PAN_PX),
  arrowdown: () => viewport.pan(0, -KEY_PAN_PX),
};

/** Return whether a key is meant for the control that has the focus, and so is no shortcut. */
function isForControl({ target, key }) {
  if (target === byId("search")) return key !== "Enter" && key !== "Escape";
  return key === "Enter" ? target.matches("button, select") : key.startsWith("Arrow") && target.matches("select");
}

function wireControls() {
  document.addEventListener("keydown", (event) => {
    const action = KEYS[event.key.toLowerCase()];
    if (!action || isForControl(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  byId("zoom-in").onclick = KEYS["+"];
  byId("zoom-out").onclick = KEYS["-"];
  byId("fit").onclick = fit;
  byId("close").onclick = KEYS.escape;
  byId("vectors").onchange = byId("switches").onchange = requestPaint;
  byId("sheet-switch").hidden = !isSeries;
  canvas.addEventListener("pointermove", showTip);
  canvas.addEventListener("pointerleave", () => fill("tip", []));
}

fillSection("failures", report.failures.map(([scan, cause]) => element("li", element("b", scan), cause)));
for (const part of document.querySelectorAll(".with-sheets")) part.hidden = !report.sheets.length;
if (report.sheets.length) {
  wireControls();
  fillSheets(showSheet);
  showSheet();
} else {
  byId("status").textContent = "There is no sheet to show.";
}
