// Fills the side panel. Users' words enter the page as text nodes only.

const SWATCH_PX = 14;

const byId = (id) => document.getElementById(id);
const inWords = (name) => name?.replaceAll("_", " ") ?? "";
const ifKnown = (value, describe) => (value == null ? null : describe(value));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
// A share is rounded down, so that "100%" means all, and a parcel of "90%" is sure.
const percent = (share) => ifKnown(share, () => `${Math.floor(100 * share + 1e-6)}%`);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children.filter((child) => child != null));
  return made;
}

function button(onclick, ...children) {
  return Object.assign(element("button", ...children), { onclick });
}

function fill(id, children) {
  byId(id).replaceChildren();
  for (const child of children) byId(id).append(child);
}

/** Fill a list, and hide its section if it is empty. */
function fillSection(id, children) {
  fill(id, children);
  byId(id).closest("section").hidden = !children.length;
}

/** Return the elements of a description list, without the terms whose value is unknown. */
function terms(pairs) {
  return pairs.filter(([, value]) => (value ?? "") !== "").flatMap(([term, value]) => [element("dt", term), element("dd", value)]);
}

/** Return how many features have each value of a field. */
function tally(features, field) {
  const counts = new Map();
  for (const feature of features) counts.set(feature[field], (counts.get(feature[field]) ?? 0) + 1);
  return counts;
}

function colourSwatch(shape, colour = palette.unknown) {
  const swatch = Object.assign(element("span"), { className: `swatch ${shape}` });
  swatch.style.color = colour;
  return swatch;
}

function pointSwatch(category) {
  const side = SWATCH_PX * devicePixelRatio;
  const swatch = Object.assign(element("canvas"), { className: "swatch", width: side, height: side });
  const context = swatch.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  paintPoint(context, [SWATCH_PX / 2, SWATCH_PX / 2], category);
  return swatch;
}

/** Return the legend of some features. Every value has a row, so that the rows add up to the layer's count. */
function legendTerms(own) {
  const rows = (features, field, looks, swatch, describe) => {
    const counts = tally(features, field);
    const keys = new Set([...Object.keys(looks), ...counts.keys()]);
    return [...keys].map((key) => [element("span", swatch(key), describe(key ?? "unknown")), counts.get(key)]);
  };
  const coloured = (shape, colours) => [colours, (key) => colourSwatch(shape, colours[key])];
  return [
    ...rows(own.faces, "class", ...coloured("area", palette.faces), (name) => name),
    ...rows(own.boundaries, "kind", ...coloured("line", palette.boundaries), (kind) => `${kind} boundary`),
    ...rows(own.border_points, "category", palette.points, pointSwatch, (key) => palette.points[key]?.label ?? key),
    [element("span", colourSwatch("line", palette.shift), "shift from survey to plan"), own.shifts.length || null],
    ...rows(own.review, "status", ...coloured("ring", palette.statuses), (status) => `${status} review item`),
  ];
}

function countTerms(own) {
  const names = ["faces", "parcels", "buildings", "boundaries", "labels", "review", "border_points"];
  const onNoSheet = own.border_points.filter(({ reason }) => reason === "on_no_sheet").length;
  return [...names.map((name) => [inWords(name), own[name].length]), ["of these, on no sheet", onNoSheet || null]];
}

function qualityTerms(quality, sheets) {
  const unplaced = sheets.filter(({ isPlaced }) => !isPlaced).length;
  return [
    ["Sheets", sheets.length > 1 ? `${sheets.length}${unplaced ? `, ${unplaced} not placed` : ""}` : null],
    ["Parcels", quality.parcels],
    ["Sure", percent(quality.sure_share)],
    ["Agree with the register", percent(quality.agreeing_share)],
    ["Items left", quality.open_items],
  ];
}

/** Return a list or a table of residuals on one line. */
function residualsText(value) {
  if (typeof value === "number") return value.toFixed(2);
  if (Array.isArray(value)) return value.map(residualsText).join(", ");
  return Object.entries(value ?? {}).map(([name, each]) => `${name}: ${residualsText(each)}`).join(", ");
}

function factTerms({ facts, scan }) {
  return [
    ["Source", facts.source],
    ["Commune", facts.commune],
    ["Date", facts.date],
    ["Size", scan && `${scan.width} × ${scan.height} px`],
    ["Scan", scan ? null : "not in this report"],
    ["Shown at", scan?.shrink > 1 ? `1/${scan.shrink} of its resolution` : null],
    ["Scale", ifKnown(facts.scale, (scale) => `1:${scale}`)],
    ["Resolution", ifKnown(facts.dpi, (dpi) => `${Math.round(dpi)} dpi`)],
    ["Georeference", facts.georeference],
    ["RMS error", ifKnown(facts.rmse_px, (error) => `${error.toFixed(2)} px`)],
    ["Residuals, px", residualsText(JSON.parse(facts.residuals_px || "null"))],
    ["Models", facts.models],
    ["Version", facts.version],
  ];
}

/** Tell of one sheet's own features, or with no sheet of all. The legend and the counts are of the same features. */
function fillPanel(own, sheet) {
  const described = isSeries ? sheet : report.sheets[0];
  fill("quality", terms(qualityTerms((sheet ?? report).quality, sheet ? [sheet] : report.sheets)));
  fill("legend", terms(legendTerms(own)));
  fill("counts", terms(countTerms(own)));
  fillSection("facts", described ? terms(factTerms(described)) : []);
  byId("quality-title").textContent = described ? "This sheet" : "All sheets";
  byId("count-note").hidden = !sheet;
}

/** Fill the chooser of sheets, their table with the worst first, and the list of the unplaced ones. */
function fillSheets(onChoose) {
  const { sheets } = report;
  const link = (sheet) => button(() => onChoose(sheet), sheet.name);
  const option = ({ name, quality }) => new Option(`${name} (${quality.open_items} to review)`);
  fill("sheet", [{ name: "All sheets", quality: report.quality }, ...sheets].map(option));
  byId("sheet").onchange = (event) => onChoose(sheets[event.target.selectedIndex - 1]);
  byId("sheet").hidden = !isSeries;
  if (report.omitted) fill("omitted", [`The result has ${counted(report.omitted, "more sheet")}, which this page leaves out.`]);

  const worstFirst = ({ quality: a }, { quality: b }) => (a.sure_share ?? 0) - (b.sure_share ?? 0) || b.open_items - a.open_items;
  const row = (sheet) => {
    const { parcels, sure_share, agreeing_share, open_items } = sheet.quality;
    const cells = [link(sheet), parcels, percent(sure_share), percent(agreeing_share), open_items];
    return element("tr", ...cells.map((cell) => element("td", cell ?? "–")));
  };
  fillSection("sheet-rows", isSeries ? [...sheets].sort(worstFirst).map(row) : []);

  const isAnyPlaced = sheets.some(({ isPlaced }) => isPlaced);
  const unplaced = sheets.filter(({ isPlaced, whyUnplaced }) => !isPlaced && (whyUnplaced || isAnyPlaced));
  fillSection("unplaced", unplaced.map((sheet) => element("li", link(sheet), sheet.whyUnplaced || "It has no georeference.")));
}
