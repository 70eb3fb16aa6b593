// Find a parcel, a building or a border point by its number, on any sheet.

const MAX_FOUND = 50;

/** Equal for all ways of writing one number: spaces, letter case and leading zeros do not count. */
function numberKey(text) {
  return text.toLowerCase().replace("½", "1/2").replace(/\s/g, "").replace(/^0+(?=\d)/, "");
}

class NumberSearch {
  #entries; // Read on the first search.
  #position = -1;

  constructor(sheets) {
    this.sheets = sheets;
    byId("search").oninput = () => this.#list();
    byId("search").onkeydown = (event) => {
      const rows = byId("found").children;
      if (event.key === "Enter" && rows.length) rows[++this.#position % rows.length].firstChild.click();
    };
  }

  /** The number itself comes first, and then those that start with it. */
  #find(key) {
    this.#entries ??= this.sheets.flatMap((_, index) =>
      embedded(`numbers-${index}`).rows.map(([paths, number, kind, commune]) => {
        return { paths, number, kind, commune, index, key: numberKey(number) };
      }),
    );
    const order = new Intl.Collator("en", { numeric: true });
    return this.#entries.filter((entry) => entry.key.startsWith(key)).sort((a, b) => order.compare(a.key, b.key));
  }

  #list() {
    const key = numberKey(byId("search").value);
    const found = key ? this.#find(key) : [];
    const row = ({ paths, number, kind, commune, index }) => {
      const told = [kind, commune, this.sheets.length > 1 && `sheet ${this.sheets[index]}`].filter(Boolean).join(", ");
      return choice(number, told, () => choose(paths, `${number}: ${told}`, index));
    };
    fill("found", found.slice(0, MAX_FOUND).map(row));
    const more = found.length > MAX_FOUND ? `And ${found.length - MAX_FOUND} more.` : "";
    byId("found-more").textContent = key && !found.length ? "No number starts so." : more;
    this.#position = -1;
  }
}
