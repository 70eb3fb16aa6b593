// Shapes and boxes. A shape is a list of paths [x0, y0, x1, y1, ...], and a box is [left, top, right, bottom].

function clamp(value, lowest, highest) {
  return Math.min(Math.max(value, lowest), highest);
}

function transformPoint({ a, b, c, d, e, f }, [x, y]) {
  return [a * x + c * y + e, b * x + d * y + f];
}

function transformShape(matrix, shape) {
  return shape.map((flat) => flat.flatMap((x, i) => (i % 2 ? [] : transformPoint(matrix, [x, flat[i + 1]]))));
}

function distance([x0, y0], [x1, y1]) {
  return Math.hypot(x1 - x0, y1 - y0);
}

function boundingBox(shape) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const flat of shape) {
    for (let i = 0; i < flat.length; i += 2) {
      left = Math.min(left, flat[i]);
      right = Math.max(right, flat[i]);
      top = Math.min(top, flat[i + 1]);
      bottom = Math.max(bottom, flat[i + 1]);
    }
  }
  return [left, top, right, bottom];
}

const boxCorners = ([left, top, right, bottom]) => [[left, top], [right, top], [left, bottom], [right, bottom]];
const boxCentre = ([left, top, right, bottom]) => [(left + right) / 2, (top + bottom) / 2];
const boxAround = ([x, y], halfWidth, halfHeight = halfWidth) => [x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight];
const boxesMeet = (a, b) => a[0] <= b[2] && a[1] <= b[3] && a[2] >= b[0] && a[3] >= b[1];

function shapePath(shape) {
  const path = new Path2D();
  for (const flat of shape) {
    path.moveTo(flat[0], flat[1]);
    for (let i = 2; i < flat.length; i += 2) path.lineTo(flat[i], flat[i + 1]);
  }
  return path;
}

function circlePath([x, y], radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

const HIT_CONTEXT = document.createElement("canvas").getContext("2d");

/** A feature is a row of a layer, or a sheet. Its `shape` lies in the frame that all sheets share. */
class Feature {
  #path;

  constructor(fields) {
    Object.assign(this, fields);
    this.box = boundingBox(this.shape);
    this.anchor ??= boxCentre(this.box);
  }

  get path() {
    return (this.#path ??= shapePath(this.shape));
  }

  contains(point) {
    return boxesMeet(this.box, boxAround(point, 0)) && HIT_CONTEXT.isPointInPath(this.path, ...point, "evenodd");
  }
}

/** A collision grid hands out screen space, to the first box that asks for it. */
class CollisionGrid {
  static CELL_PX = 64;
  #cells = new Map();

  isFree(box) {
    return this.#cellsOf(box).every((cell) => !cell.some((other) => boxesMeet(box, other)));
  }

  /** Take a box if it meets none that was taken, and return whether it was free. */
  claim(box) {
    const isFree = this.isFree(box);
    if (isFree) this.reserve(box);
    return isFree;
  }

  reserve(box) {
    for (const cell of this.#cellsOf(box)) cell.push(box);
  }

  #cellsOf(box) {
    const [left, top, right, bottom] = box.map((side) => Math.floor(side / CollisionGrid.CELL_PX));
    const cells = [];
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const key = row * 4096 + column;
        if (!this.#cells.has(key)) this.#cells.set(key, []);
        cells.push(this.#cells.get(key));
      }
    }
    return cells;
  }
}
