// Finds a parcel, a building or a border point by its number, on any sheet.

const MOST_FOUND = 50;
const SEARCHED = [
  ["parcels", "number", "parcel"],
  ["parcels", "second_number", "parcel, by its second number"],
  ["buildings", "number", "building"],
  ["labels", "text", "unused label"],
  ["border_points", "survey_id", "border point"],
];

/** Return a key that is equal for all ways of writing one number: spaces, letter case and leading zeros do not count. */
function numberKey(text) {
  return text.toLowerCase().replace("½", "1/2").replace(/\s/g, "").replace(/^0+(?=\d)/, "");
}

/** Return all that has a number. A label is left out if a parcel or a building of its sheet has its number. */
function searchEntries() {
  const entries = [];
  const used = new Set();
  for (const [layer, field, kind] of SEARCHED) {
    for (const feature of layers[layer].filter((each) => each[field])) {
      const number = feature[field];
      const name = `${feature.sheet?.index} ${number}`;
      if (layer !== "labels") used.add(name);
      else if (used.has(name)) continue;
      const sheet = isSeries && feature.sheet && `sheet ${feature.sheet.name}`;
      entries.push({ feature, layer, number, key: numberKey(number), text: [kind, feature.commune, sheet].filter(Boolean).join(", ") });
    }
  }
  return entries;
}

class NumberSearch {
  #entries; // Made on the first search.
  #found = [];
  #position = -1;

  /** `onChoose` gets a match, its position from 1, and the number of matches. */
  constructor(onChoose) {
    this.onChoose = onChoose;
    byId("search").oninput = () => this.#list();
    byId("matches").onmousedown = (event) => event.preventDefault(); // The list shows while the field has the focus.
  }

  /** Go to the next match. After the last comes the first. */
  step() {
    if (this.#found.length) this.#choose((this.#position + 1) % this.#found.length);
  }

  #choose(position) {
    this.#position = position;
    this.onChoose(this.#found[position], position + 1, this.#found.length);
  }

  /** List the number itself first, and then those that start with it. */
  #list() {
    const key = numberKey(byId("search").value);
    const order = new Intl.Collator("en", { numeric: true });
    this.#entries ??= searchEntries();
    const found = key ? this.#entries.filter((entry) => entry.key.startsWith(key)) : [];
    this.#found = found.sort((a, b) => order.compare(a.key, b.key));
    this.#position = -1;
    const row = ({ number, text }, position) => element("li", button(() => this.#choose(position), element("b", number), text));
    fill("found", found.slice(0, MOST_FOUND).map(row));
    const more = found.length > MOST_FOUND ? `And ${found.length - MOST_FOUND} more.` : "";
    byId("found-more").textContent = key && !found.length ? "No number starts so." : more;
  }
}
