// Which part of the frame the canvas shows, and the gestures that move it.

const MAX_SCALE = 16; // Screen pixels to a scan pixel: enough to judge a corner.
const BOX_SHARE = 0.6;
const ZOOM_STEP = 2;
const WHEEL_PX_PER_DOUBLING = 240; // About two notches.
const WHEEL_LINE_PX = 40; // For wheels that count in lines.
const TRACKPAD_PINCH_GAIN = 4; // Such a pinch arrives as a wheel with Ctrl, in very small steps.
const CLICK_SLACK_PX = 4; // A pointer that moves less has clicked, not dragged.
const NORTH_UP = [1, 0, 0, 1];

class Viewport {
  centre = [0, 0]; // In the frame.
  scale = 1; // Screen pixels to a pixel of the scan that is upright, or else to a unit of the frame.
  #orientation = new DOMMatrix();
  #pointers = new Map();
  #draggedPx = 0;

  /** The centre stays within the box `limits`, so that the map cannot be lost. */
  constructor(canvas, limits, { onChange, onClick }) {
    Object.assign(this, { canvas, limits, onChange });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoom(ZOOM_STEP, pointerOf(event)));
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#draggedPx = this.#pointers.size ? Infinity : 0;
      this.#pointers.set(event.pointerId, pointerOf(event));
    });
    canvas.addEventListener("pointermove", (event) => this.#drag(event));
    canvas.addEventListener("lostpointercapture", (event) => this.#pointers.delete(event.pointerId));
    canvas.addEventListener("click", (event) => this.#draggedPx <= CLICK_SLACK_PX && onClick(event));
    new ResizeObserver(onChange).observe(canvas);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  /** The matrix that takes the frame to the screen. */
  get matrix() {
    const [[width, height], [x, y]] = [this.size, this.centre];
    return new DOMMatrix([this.scale, 0, 0, this.scale, width / 2, height / 2]).multiply(this.#orientation).translate(-x, -y);
  }

  /** Screen pixels to a unit of the frame. */
  get pixelsPerUnit() {
    return this.scale * this.#stretch;
  }

  /** The box of the frame that holds all that is on screen. */
  get bounds() {
    return boundingBox(boxCorners([0, 0, ...this.size]).map((corner) => this.toFrame(corner)));
  }

  toFrame(point) {
    return transformPoint(this.matrix.inverse(), point);
  }

  /** Turn the map by a sheet's matrix `upright`, or else to north, and keep its size. */
  orient(upright = NORTH_UP) {
    const before = this.pixelsPerUnit;
    this.#orientation = new DOMMatrix([...upright, 0, 0]);
    this.scale = before / this.#stretch;
  }

  /** Centre a shape, so that it fills a share of the screen, but with at most so many pixels to a unit. */
  fit(shape, share, mostPerUnit = Infinity) {
    const box = boundingBox(transformShape(this.#orientation, shape));
    const scale = Math.min(share * this.#fittingScale(box), mostPerUnit / this.#stretch);
    this.#moveTo(transformPoint(this.#orientation.inverse(), boxCentre(box)), scale);
  }

  pan(rightPx, downPx) {
    const [width, height] = this.size;
    this.#moveTo(this.toFrame([width / 2 - rightPx, height / 2 - downPx]), this.scale);
  }

  /** Zoom about a point of the screen, which goes on showing the same place. */
  zoom(factor, point = this.size.map((side) => side / 2)) {
    const whole = this.#fittingScale(this.limits) / this.#stretch;
    const scale = clamp(this.scale * factor, whole / 2, Math.max(MAX_SCALE, whole));
    const fixed = this.toFrame(point);
    this.#moveTo(this.centre.map((value, i) => fixed[i] + ((value - fixed[i]) * this.scale) / scale), scale);
  }

  get #stretch() {
    const { a, b, c, d } = this.#orientation;
    return Math.sqrt(Math.abs(a * d - b * c));
  }

  #fittingScale([left, top, right, bottom]) {
    const [width, height] = this.size;
    return Math.min(width / (right - left), height / (bottom - top));
  }

  #moveTo(centre, scale) {
    this.centre = centre.map((value, i) => clamp(value, this.limits[i], this.limits[i + 2]));
    this.scale = scale;
    this.onChange();
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? WHEEL_LINE_PX : 1);
    const gain = event.ctrlKey ? TRACKPAD_PINCH_GAIN : 1;
    this.zoom(2 ** ((-pixels * gain) / WHEEL_PX_PER_DOUBLING), pointerOf(event));
  }

  #drag(event) {
    if (!this.#pointers.has(event.pointerId)) return;
    const before = this.#gesture();
    this.#pointers.set(event.pointerId, pointerOf(event));
    const after = this.#gesture();
    this.#draggedPx += distance(before.middle, after.middle);
    this.pan(after.middle[0] - before.middle[0], after.middle[1] - before.middle[1]);
    if (before.spread && after.spread) this.zoom(after.spread / before.spread, after.middle);
  }

  /** Return the middle of the first two fingers, and how far apart they are. */
  #gesture() {
    const [a, b = a] = this.#pointers.values();
    return { middle: boxCentre([...a, ...b]), spread: distance(a, b) };
  }
}

function pointerOf(event) {
  return [event.offsetX, event.offsetY];
}
