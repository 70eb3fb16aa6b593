// Paint the scan's tiles and the vectors. Sizes that end in _PX are on screen.

const SPARE_TILES = 100; // Kept beside those in view, for panning back; 100 MB decoded.
const LINE_WIDTH_PX = 1.25;
const POINT_PX_PER_MM = 3.5;
const POINT_HALO_PX = 2;
const ARROW_HEAD_PX = 6;
const RING_RADIUS_PX = 10;
const CHOSEN_RADIUS_PX = 20;
const RING_WIDTH_PX = 2;
const HALO_WIDTH_PX = 4;
const NUMBER_FONT = "bold 13px system-ui, sans-serif";
const MAX_NUMBERS = 300; // More on one screen hide each other and the plan.
const MAX_POINTS = 3000;
const ROOMY_RINGS = 150; // More on one screen are drawn smaller.
const SMALLEST_RING = 0.2;

class ScanPainter {
  #tiles = new Map(); // In order of last use.

  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  /** Returns whether every tile in view was ready. Until then, coarser ones stand in. */
  paint(context, viewport, sheet) {
    const { shrink, levels } = sheet.scan;
    const density = viewport.scale * devicePixelRatio * shrink;
    const wanted = clamp(Math.floor(-Math.log2(density)), 0, levels - 1);
    const tilesAt = (level) => this.#visibleTiles(viewport, sheet, level, level === wanted || level === levels - 1);
    const inView = tilesAt(wanted);
    const ready = inView.every((tile) => tile.image);
    for (const id of [...this.#tiles.keys()].slice(0, -(inView.length + SPARE_TILES))) this.#tiles.delete(id);
    const [left, top] = viewport.bounds;
    const device = (length) => Math.round(length * viewport.scale * devicePixelRatio);
    context.resetTransform();
    for (let level = ready ? wanted : levels - 1; level >= wanted; level--) {
      const step = shrink * 2 ** level;
      for (const { image, x, y, width, height } of tilesAt(level).filter((tile) => tile.image)) {
        // On whole device pixels, tiles meet without a seam.
        const [x0, y0, x1, y1] = [x - left, y - top, x + width - left, y + height - top].map(device);
        context.drawImage(image, 0, 0, width / step, height / step, x0, y0, x1 - x0, y1 - y0);
      }
    }
    return ready;
  }

  #visibleTiles(viewport, { scan, index }, level, decode) {
    const side = scan.tileSize * scan.shrink * 2 ** level;
    const [left, top, right, bottom] = viewport.bounds;
    const first = (edge) => Math.max(0, Math.floor(edge / side));
    const tiles = [];
    for (let row = first(top); row * side < Math.min(bottom, scan.height); row++) {
      for (let column = first(left); column * side < Math.min(right, scan.width); column++) {
        const [x, y] = [column * side, row * side];
        const image = this.#image(`tile-${index}-${level}-${column}-${row}`, decode);
        tiles.push({ image, x, y, width: Math.min(side, scan.width - x), height: Math.min(side, scan.height - y) });
      }
    }
    return tiles;
  }

  #image(id, decode) {
    let image = this.#tiles.get(id);
    if (!image) {
      if (!decode) return null;
      image = new Image();
      image.onload = this.onLoad;
      image.src = `data:image/jpeg;base64,${document.getElementById(id).textContent}`;
    }
    this.#tiles.delete(id);
    this.#tiles.set(id, image);
    return image.complete && image.naturalWidth ? image : null;
  }
}

class VectorPainter {
  constructor(sheet, palette) {
    this.sheet = sheet;
    this.palette = palette;
    const traced = (rows, colours) => rows.map(([paths, key]) => ({ ...trace(paths), colour: this.#colour(colours, key) }));
    this.faces = traced(sheet.faces, palette.faces);
    this.boundaries = traced(sheet.boundaries, palette.boundaries);
  }

  /** `shown` holds the names of the layers that are switched on. */
  paint(context, viewport, shown) {
    this.#paintShapes(context, viewport, shown);
    this.#paintMarks(context, viewport, shown);
  }

  #colour(colours, key) {
    return colours[key] ?? this.palette.unknown;
  }

  #paintShapes(context, viewport, shown) {
    const [left, top, right, bottom] = viewport.bounds;
    const inView = ({ box }) => box[0] <= right && box[1] <= bottom && box[2] >= left && box[3] >= top;
    const scale = viewport.scale * devicePixelRatio;
    context.setTransform(scale, 0, 0, scale, -left * scale, -top * scale);
    context.globalAlpha = this.palette.faceOpacity;
    for (const { path, colour } of shown.has("faces") ? this.faces.filter(inView) : []) {
      context.fillStyle = colour;
      context.fill(path, "evenodd");
    }
    context.globalAlpha = 1;
    context.lineWidth = LINE_WIDTH_PX / viewport.scale;
    context.lineJoin = "round";
    for (const { path, colour } of shown.has("boundaries") ? this.boundaries.filter(inView) : []) {
      context.strokeStyle = colour;
      context.stroke(path);
    }
  }

  #paintMarks(context, viewport, shown) {
    const { sheet, palette } = this;
    const [left, top, right, bottom] = viewport.bounds;
    const onScreen = (layer) =>
      (shown.has(layer) ? sheet[layer] : [])
        .filter(([[[x, y]]]) => x >= left && x <= right && y >= top && y <= bottom)
        .map(([[[x, y]], value]) => [(x - left) * viewport.scale, (y - top) * viewport.scale, value]);
    const halo = () => Object.assign(context, { strokeStyle: palette.halo, lineWidth: HALO_WIDTH_PX });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);

    Object.assign(context, { strokeStyle: palette.shift, lineWidth: RING_WIDTH_PX });
    for (const [[ends]] of shown.has("shifts") ? sheet.shifts : []) {
      context.stroke(arrow(...ends.map((value, i) => (value - (i % 2 ? top : left)) * viewport.scale)));
    }
    context.strokeStyle = palette.halo;
    const points = onScreen("borderPoints");
    for (const [x, y, category] of points.length <= MAX_POINTS ? points : []) {
      paintPoint(context, x, y, palette.points[category] ?? palette.points.undetermined);
    }
    Object.assign(halo(), { font: NUMBER_FONT, textAlign: "center", textBaseline: "middle" });
    for (const [layer, kind] of [["buildings", "building"], ["numbers", "parcel"]]) {
      const numbers = onScreen(layer);
      context.fillStyle = palette.boundaries[kind];
      for (const [x, y, number] of numbers.length <= MAX_NUMBERS ? numbers : []) {
        context.strokeText(number, x, y);
        context.fillText(number, x, y);
      }
    }
    const items = onScreen("review");
    const size = clamp(Math.sqrt(ROOMY_RINGS / items.length), SMALLEST_RING, 1);
    for (const [x, y, status] of items) {
      const ring = circle(x, y, RING_RADIUS_PX * size);
      if (size === 1) halo().stroke(ring);
      Object.assign(context, { strokeStyle: this.#colour(palette.statuses, status), lineWidth: RING_WIDTH_PX });
      context.stroke(ring);
    }
  }
}

/** Outlines a shape that was searched for, or rings a point. */
function paintChosen(context, viewport, paths, palette) {
  const [left, top] = viewport.bounds;
  const placed = paths.map((flat) => flat.map((value, i) => (value - (i % 2 ? top : left)) * viewport.scale));
  const path = placed[0].length > 2 ? trace(placed).path : circle(...placed[0], CHOSEN_RADIUS_PX);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(context, { strokeStyle: "black", lineWidth: HALO_WIDTH_PX + 2, lineJoin: "round" }).stroke(path);
  Object.assign(context, { strokeStyle: palette.chosen, lineWidth: HALO_WIDTH_PX }).stroke(path);
}

/** Paths of the form [x0, y0, x1, y1, ...] as one outline, with its bounding box. */
function trace(paths) {
  const path = new Path2D();
  let box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const flat of paths) {
    path.moveTo(flat[0], flat[1]);
    for (let i = 0; i < flat.length; i += 2) {
      const [x, y] = [flat[i], flat[i + 1]];
      if (i) path.lineTo(x, y);
      box = [Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y)];
    }
  }
  return { path, box };
}

function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

function paintPoint(context, x, y, look) {
  const path = SHAPES[look.shape](x, y, (look.size_mm * POINT_PX_PER_MM) / 2);
  Object.assign(context, { fillStyle: look.colour, lineWidth: POINT_HALO_PX });
  context.stroke(path);
  context.fill(path);
}

function arrow(x0, y0, x1, y1) {
  const [heading, head] = [Math.atan2(y1 - y0, x1 - x0), Math.min(ARROW_HEAD_PX, Math.hypot(x1 - x0, y1 - y0))];
  const barb = (turn) => [x1 - head * Math.cos(heading + turn), y1 - head * Math.sin(heading + turn)];
  return trace([[x0, y0, x1, y1], [...barb(0.5), x1, y1, ...barb(-0.5)]]).path;
}

/** Makes a shape from its corners on the unit circle. */
function polygon(...corners) {
  return (x, y, radius) => new Path2D(`M${corners.map(([dx, dy]) => [x + dx * radius, y + dy * radius]).join("L")}Z`);
}

const HALF_CROSS = [[0.25, -0.25], [1, -0.25], [1, 0.25], [0.25, 0.25], [0.25, 1], [-0.25, 1]];
const SHAPES = {
  circle,
  diamond: polygon([0, -1], [1, 0], [0, 1], [-1, 0]),
  equilateral_triangle: polygon([0, -1], [0.87, 0.5], [-0.87, 0.5]),
  cross_fill: polygon(...HALF_CROSS, ...HALF_CROSS.map(([x, y]) => [-x, -y])),
};
