// Which part of the scan the canvas shows, and the gestures that move it.

const MAX_SCALE = 16; // Screen pixels to a scan pixel: enough to judge a corner.
const CLOSE_SCALE = 2; // Close enough to see a gap in a line.
const BOX_SHARE = 0.7;
const ZOOM_STEP = 2;
const WHEEL_PX_PER_DOUBLING = 240; // About two notches.
const WHEEL_LINE_PX = 40; // For wheels that count in lines.
const TRACKPAD_PINCH_GAIN = 4; // Such a pinch arrives as a wheel with Ctrl, in very small steps.
const KEY_PAN_PX = 100;

class Viewport {
  // The scan pixel at the canvas's centre, and the screen pixels to a scan pixel.
  x = 0;
  y = 0;
  scale = 1;
  #scan = { width: 1, height: 1 };
  #pointers = new Map();

  constructor(canvas, onChange) {
    this.canvas = canvas;
    this.onChange = onChange;
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(ZOOM_STEP, event.offsetX, event.offsetY));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    });
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    canvas.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    new ResizeObserver(onChange).observe(canvas);
  }

  toScan(screenX, screenY) {
    return [
      this.x + (screenX - this.canvas.clientWidth / 2) / this.scale,
      this.y + (screenY - this.canvas.clientHeight / 2) / this.scale,
    ];
  }

  /** What is on screen, in scan pixels: left, top, right, bottom. */
  get bounds() {
    return [...this.toScan(0, 0), ...this.toScan(this.canvas.clientWidth, this.canvas.clientHeight)];
  }

  get #fittingScale() {
    return Math.min(this.canvas.clientWidth / this.#scan.width, this.canvas.clientHeight / this.#scan.height);
  }

  fit(scan = this.#scan) {
    this.#scan = scan;
    this.moveTo(scan.width / 2, scan.height / 2, this.#fittingScale);
  }

  /** Centre a box, with some of its surroundings. */
  show([left, top, right, bottom]) {
    const fitting = Math.min(this.canvas.clientWidth / (right - left), this.canvas.clientHeight / (bottom - top));
    this.moveTo((left + right) / 2, (top + bottom) / 2, Math.min(fitting * BOX_SHARE, Math.max(this.scale, CLOSE_SCALE)));
  }

  /** The centre stays on the sheet, which therefore cannot be lost. */
  moveTo(x, y, scale = this.scale) {
    this.x = clamp(x, 0, this.#scan.width);
    this.y = clamp(y, 0, this.#scan.height);
    this.scale = scale;
    this.onChange();
  }

  pan(rightPx, downPx) {
    this.moveTo(this.x - rightPx / this.scale, this.y - downPx / this.scale);
  }

  /** Zoom about a point of the screen, which goes on showing the same place. */
  zoom(factor, screenX = this.canvas.clientWidth / 2, screenY = this.canvas.clientHeight / 2) {
    const [x, y] = this.toScan(screenX, screenY);
    const scale = clamp(this.scale * factor, this.#fittingScale / 2, Math.max(MAX_SCALE, this.#fittingScale));
    const kept = this.scale / scale;
    this.moveTo(x + (this.x - x) * kept, y + (this.y - y) * kept, scale);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_LINE_PX : 1);
    const gain = event.ctrlKey ? TRACKPAD_PINCH_GAIN : 1;
    this.zoom(2 ** ((-pixels * gain) / WHEEL_PX_PER_DOUBLING), event.offsetX, event.offsetY);
  }

  #drag(event) {
    if (!this.#pointers.has(event.pointerId)) return;
    const before = this.#grip();
    this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    const after = this.#grip();
    this.pan(after.x - before.x, after.y - before.y);
    if (before.spread && after.spread) this.zoom(after.spread / before.spread, after.x, after.y);
  }

  /** The middle of the first two fingers, and how far apart they are. */
  #grip() {
    const [a, b = a] = this.#pointers.values();
    return { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2, spread: Math.hypot(a[0] - b[0], a[1] - b[1]) };
  }
}

function clamp(value, lowest, highest) {
  return Math.min(Math.max(value, lowest), highest);
}
