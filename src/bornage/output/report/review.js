// List a sheet's review items, and walk through them.

const inWords = (reason) => reason?.replaceAll("_", " ") ?? "";

class ReviewList {
  #items = [];
  #position = -1;

  constructor() {
    byId("reason").onchange = () => this.#list();
    byId("previous").onclick = () => this.step(-1);
    byId("next").onclick = () => this.step(1);
  }

  show(items) {
    this.#items = items;
    const counts = new Map();
    for (const [, , reason] of items) if (reason) counts.set(reason, (counts.get(reason) ?? 0) + 1);
    const options = [...counts].map(([reason, count]) => new Option(`${inWords(reason)} (${count})`, reason));
    fill("reason", [new Option(`All (${items.length})`, ""), ...options]);
    byId("walk").style.display = items.length ? "" : "none";
    this.#list();
  }

  /** After the last item comes the first. */
  step(by) {
    const rows = byId("review").children;
    const from = this.#position < 0 && by < 0 ? 0 : this.#position;
    rows[(from + by + rows.length) % rows.length]?.firstChild.click();
  }

  #list() {
    const wanted = byId("reason").value;
    const items = this.#items.filter(([, , reason]) => !wanted || reason === wanted);
    const row = ([paths, status, reason, message], position) => {
      const title = [inWords(reason), status && status !== "open" && `(${status})`].filter(Boolean).join(" ");
      return choice(title, message ?? "", () => {
        this.#position = position;
        byId("position").value = `${position + 1} of ${items.length}`;
        choose(paths, message);
      });
    };
    fill("review", items.map(row));
    this.#position = -1;
    byId("position").value = "";
  }
}
