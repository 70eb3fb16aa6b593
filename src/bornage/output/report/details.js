// Describes what is selected or pointed at: review items, parcels, faces and border points.

const MOST_TIPS = 4;

const squareMetres = (area) => ifKnown(area, () => `${area.toLocaleString("en", { maximumFractionDigits: area < 100 ? 1 : 0 })} m²`);

const REGISTER_CHECKS = {
  agrees: "The areas agree",
  differs: "The areas differ",
  listed: "Listed",
  unlisted: "Not listed",
};

function detailsSection(title, ...children) {
  return element("section", element("h3", title), ...children);
}

function itemTitle({ reason, status }) {
  return `${inWords(reason) || "review item"}${status && status !== "open" ? ` (${status})` : ""}`;
}

function itemDetails(item) {
  const facts = [
    ["Chance of an error", percent(item.chance)],
    ["Parcels", item.parcels],
    ["Sheet", isSeries ? item.sheet?.name : null],
  ];
  const fixes = ifKnown(item.options, (options) => element("p", element("b", "Likely fixes: "), options));
  return detailsSection(itemTitle(item), element("p", item.message), fixes, element("dl", ...terms(facts)));
}

/** Describe a parcel, with the share of each class, and its row of the register. */
function parcelDetails(parcel) {
  const { area_m2: area, confidence } = parcel;
  const classTerm = ([name, share]) => [
    element("span", colourSwatch("area", palette.faces[name]), name ?? "unknown"),
    squareMetres(ifKnown(area, () => area * share)) ?? `${Math.round(100 * share)}%`,
  ];
  const facts = [
    ["Second number", parcel.second_number],
    ["Commune", parcel.commune],
    ["Sheet", isSeries ? (parcel.sheets ?? parcel.sheet?.name) : null],
    ["Area", squareMetres(area) ?? "unknown"],
    ...parcel.classes.map(classTerm),
    ["Confidence", ifKnown(confidence, () => `${percent(confidence)}, ${confidence >= report.sure ? "sure" : "not sure"}`)],
    ["Edited", parcel.edited],
    ["Register", REGISTER_CHECKS[parcel.register_check]],
    ["Area in the register", squareMetres(parcel.register_area_m2)],
    ["The register decided", parcel.register_decided],
    ...parcel.columns,
  ];
  return detailsSection(parcel.number ? `Parcel ${parcel.number}` : "Parcel with no number", element("dl", ...terms(facts)));
}

function faceDetails(face) {
  const facts = [["Class", face.class], ["Building number", face.building_number], ["Area", squareMetres(face.area_m2)]];
  return detailsSection("Face outside any parcel", element("dl", ...terms(facts)));
}

function pointText({ survey_id, category, reason }) {
  return [survey_id, palette.points[category]?.label, inWords(reason)].filter(Boolean).join(": ");
}

/** Return the parcel at a point of the frame, or else the face, with its description. */
function describeGround(point) {
  const parcel = layers.parcels.findLast((each) => each.contains(point));
  const face = parcel ? null : layers.faces.find((each) => each.contains(point));
  if (parcel) return { outlined: [parcel], sections: [parcelDetails(parcel)] };
  return face ? { outlined: [face], sections: [faceDetails(face)] } : { outlined: [], sections: [] };
}

/** Return the parcels that an item names: those of its sheet, or else the nearest with each number. */
function parcelsOfItem(item) {
  const away = (parcel) => distance(parcel.anchor, item.anchor);
  return (item.parcels?.split("; ") ?? []).flatMap((number) => {
    const named = layers.parcels.filter((parcel) => parcel.number === number);
    const own = named.filter(({ sheet }) => sheet === item.sheet);
    return own.length ? own : named.sort((a, b) => away(a) - away(b)).slice(0, 1);
  });
}

/** Show the messages of all items under the pointer, and the border point there. */
function fillTip(items, point) {
  const lines = items.slice(0, MOST_TIPS).map((item) => element("p", element("b", `${itemTitle(item)}: `), item.message));
  if (items.length > MOST_TIPS) lines.push(element("p", `And ${items.length - MOST_TIPS} more.`));
  fill("tip", point ? [...lines, element("p", pointText(point))] : lines);
}
