// Lists the review items, filters them, and walks through them.

const ITEMS_A_PAGE = 100; // A series can have more items than a browser lays out quickly.
const CLOSED = "(closed)";

const isClosed = ({ status }) => status === "fixed" || status === "dismissed";

class ReviewList {
  /** The items that pass the filter, the most doubtful first. The map rings these and no others. */
  items = [];
  #all = [];
  #position = -1;
  #pageStart;

  constructor({ onChoose, onFilter }) {
    this.onChoose = onChoose;
    byId("reason").onchange = () => {
      this.#filter();
      onFilter();
    };
    byId("previous").onclick = () => this.step(-1);
    byId("next").onclick = () => this.step(1);
  }

  /** List other items. The filter stays if any of them passes it. */
  show(items) {
    const wanted = byId("reason").value;
    const open = items.filter((item) => !isClosed(item));
    const reasons = [...tally(open, "reason")].filter(([reason]) => reason);
    const options = [
      new Option(`All open (${open.length})`, ""),
      ...reasons.map(([reason, count]) => new Option(`${inWords(reason)} (${count})`, reason)),
    ];
    if (open.length < items.length) options.push(new Option(`Fixed or dismissed (${items.length - open.length})`, CLOSED));
    fill("reason", options);
    byId("reason").value = options.some(({ value }) => value === wanted) ? wanted : "";
    this.#all = items;
    this.#filter();
  }

  /** Go to the next item or the previous one. After the last comes the first. */
  step(by) {
    const from = this.#position < 0 && by < 0 ? 0 : this.#position;
    if (this.items.length) this.#choose((from + by + this.items.length) % this.items.length);
  }

  /** Mark an item as the current one. Only the list scrolls, so the buttons stay under the pointer. */
  mark(item) {
    const list = byId("review");
    this.#position = this.items.indexOf(item);
    this.#showPage(this.#position - (this.#position % ITEMS_A_PAGE));
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const row = list.querySelectorAll(".item")[this.#position - this.#pageStart];
    row.setAttribute("aria-current", "true");
    list.scrollTop = Math.min(Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight), row.offsetTop);
    byId("position").value = `${this.#position + 1} of ${this.items.length}`;
  }

  #choose(position) {
    this.mark(this.items[position]);
    this.onChoose(this.items[position]);
  }

  #filter() {
    const wanted = byId("reason").value;
    const passes = (item) => (isClosed(item) ? wanted === CLOSED : !wanted || item.reason === wanted);
    this.items = this.#all.filter(passes);
    this.#position = this.#pageStart = -1;
    this.#showPage(0);
    byId("position").value = "";
    byId("previous").disabled = byId("next").disabled = !this.items.length;
  }

  #showPage(start) {
    if (start === this.#pageStart) return;
    this.#pageStart = start;
    const end = Math.min(start + ITEMS_A_PAGE, this.items.length);
    const link = (position, ...children) => button(() => this.#choose(position), ...children);
    const row = (item, i) => Object.assign(link(start + i, element("b", itemTitle(item)), item.message), { className: "item" });
    const rows = this.items.slice(start, end).map(row);
    if (start) rows.unshift(link(start - 1, counted(start, "earlier item")));
    if (end < this.items.length) rows.push(link(end, counted(this.items.length - end, "more item")));
    fill("review", rows.map((each) => element("li", each)));
    byId("review").scrollTop = 0;
  }
}
