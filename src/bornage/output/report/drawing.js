// Paints the vectors, and thins their marks by screen space. Sizes that end in _PX are on screen.

const LINE_WIDTH_PX = 1.25;
const POINT_PX_PER_MM = 3.5;
const POINT_HALO_PX = 2;
const POINT_SPACING_PX = 14;
const ARROW_HEAD_PX = 6;
const RING_RADIUS = 42; // In working pixels, in which the pen has one width: a ring goes around a handwritten number.
const HANDWRITING = [28, 14]; // Half the width and height of a handwritten number, in working pixels.
const SMALLEST_RING_PX = 6;
const RING_SPACING_PX = 44;
const BOLD_WIDTH_PX = 2;
const HALO_WIDTH_PX = 3;
const NUMBER_FONT = "bold 12px system-ui, sans-serif";
const NUMBER_HEIGHT_PX = 12;
const NUMBER_MARGIN_PX = 6;
const SMALLEST_NUMBERED_PX = 24; // A number is left out until its parcel is this wide, or as wide as the number.
const SHEET_FONT = "bold 15px system-ui, sans-serif";
const SMALLEST_SHAPE_PX = 1.5;
const FULL_DETAIL = 0.8; // Under so many screen pixels to a working pixel, lines and symbols shrink with the plan.
const SMALLEST_DETAIL = 0.3;

/** Return the radius on screen of the ring around a point of a sheet. */
function ringRadius({ sheet = report.sheets[0] }, pixelsPerUnit) {
  return Math.max(SMALLEST_RING_PX, RING_RADIUS * sheet.workingPixel * pixelsPerUnit);
}

/** A vector painter paints one frame of the map. */
class VectorPainter {
  /** How many marks of each kind were in view and found no room. */
  hidden = { numbers: 0, points: 0, items: 0 };
  #taken = new CollisionGrid();
  #handwriting = new CollisionGrid();

  constructor(context, viewport) {
    const { matrix, bounds, size, pixelsPerUnit } = viewport;
    Object.assign(this, { context, matrix, bounds, size, pixelsPerUnit, toFrame: matrix.inverse() });
    context.lineJoin = "round";
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
  }

  /** `shown` names the layers that are switched on, and `items` are the review items that pass the filter. */
  paint(shown, items, selection) {
    const { context } = this;
    const visible = (name, features = layers[name]) =>
      shown.has(name) ? features.filter(({ box }) => boxesMeet(box, this.bounds)) : [];
    context.setTransform(new DOMMatrix().scale(devicePixelRatio).multiply(this.matrix));
    this.#paintShapes(visible("faces"), visible("boundaries"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(context, { strokeStyle: palette.shift, lineWidth: BOLD_WIDTH_PX });
    for (const { shape } of visible("shifts")) context.stroke(arrowPath(...transformShape(this.matrix, shape)[0]));
    this.#paintPoints(visible("border_points"));
    this.#paintSheets(visible("sheets", isSeries ? report.sheets : []));
    if (shown.has("selection")) this.#paintOutlines(selection.outlined ?? []);
    this.#paintRings(visible("review", items), selection.ringed);
    this.#noteHandwriting();
    this.#paintNumbers(visible("parcels"), palette.boundaries.parcel);
    this.#paintNumbers(visible("buildings"), palette.boundaries.building);
  }

  /** Return the features whose anchor is on screen, each with that place. */
  #onScreen(features) {
    const screen = [0, 0, ...this.size];
    return features
      .map((feature) => [feature, transformPoint(this.matrix, feature.anchor)])
      .filter(([, place]) => boxesMeet(screen, boxAround(place, 0)));
  }

  /** Return the share of its full size at which a line or a symbol is drawn. */
  #detail({ sheet = report.sheets[0] }) {
    return clamp((sheet.workingPixel * this.pixelsPerUnit) / FULL_DETAIL, SMALLEST_DETAIL, 1);
  }

  #paintShapes(faces, boundaries) {
    const { context, pixelsPerUnit } = this;
    const isLarge = ({ box }) => Math.max(box[2] - box[0], box[3] - box[1]) * pixelsPerUnit >= SMALLEST_SHAPE_PX;
    context.globalAlpha = palette.faceOpacity;
    for (const face of faces.filter(isLarge)) {
      context.fillStyle = palette.faces[face.class] ?? palette.unknown;
      context.fill(face.path, "evenodd");
    }
    context.globalAlpha = 1;
    for (const boundary of boundaries.filter(isLarge)) {
      context.lineWidth = (LINE_WIDTH_PX * this.#detail(boundary)) / pixelsPerUnit;
      context.strokeStyle = palette.boundaries[boundary.kind] ?? palette.unknown;
      context.stroke(boundary.path);
    }
  }

  #paintPoints(points) {
    const taken = new CollisionGrid();
    for (const [point, place] of this.#onScreen(points)) {
      if (taken.claim(boxAround(place, POINT_SPACING_PX / 2))) paintPoint(this.context, place, point.category, this.#detail(point));
      else this.hidden.points++;
    }
  }

  /** Outline each sheet, and name those that are seen whole. From close, dashes tell an outline from the plan's ink. */
  #paintSheets(sheets) {
    const { context } = this;
    Object.assign(context, { strokeStyle: palette.sheet, lineWidth: BOLD_WIDTH_PX });
    for (const sheet of sheets) {
      context.setLineDash(sheet.isPlaced && this.#detail({ sheet }) < 1 ? [] : [8, 6]);
      context.stroke(shapePath(transformShape(this.matrix, sheet.shape)));
    }
    context.setLineDash([]);
    Object.assign(context, { font: SHEET_FONT, fillStyle: "black" });
    for (const [sheet, place] of this.#onScreen(sheets)) {
      const isWhole = (sheet.box[2] - sheet.box[0]) * this.pixelsPerUnit < 0.9 * Math.min(...this.size);
      if (isWhole) this.#paintText(sheet.isPlaced ? sheet.name : `${sheet.name} (not placed)`, place);
    }
  }

  #paintOutlines(features) {
    for (const { shape } of features) this.#highlight(this.context, shapePath(transformShape(this.matrix, shape)));
  }

  #highlight(context, path) {
    Object.assign(context, { strokeStyle: "black", lineWidth: HALO_WIDTH_PX + 2 }).stroke(path);
    Object.assign(context, { strokeStyle: palette.chosen, lineWidth: HALO_WIDTH_PX }).stroke(path);
  }

  /** Ring the most doubtful items that have room, and the selected point. No ring or number enters a ring. */
  #paintRings(items, selected) {
    const spaced = new CollisionGrid();
    const rings = [];
    for (const [item, place] of this.#onScreen([...(selected ? [selected] : []), ...items.filter((each) => each !== selected)])) {
      if (spaced.claim(boxAround(place, RING_SPACING_PX / 2))) rings.unshift([item, place, ringRadius(item, this.pixelsPerUnit)]);
      else this.hidden.items++;
    }
    if (!rings.length) return;
    const layer = new OffscreenCanvas(this.context.canvas.width, this.context.canvas.height).getContext("2d");
    layer.scale(devicePixelRatio, devicePixelRatio);
    const clear = (place, radius) => {
      layer.globalCompositeOperation = "destination-out";
      layer.fill(circlePath(place, radius - BOLD_WIDTH_PX / 2));
      layer.globalCompositeOperation = "source-over";
    };
    for (const [item, place, radius] of rings) {
      Object.assign(layer, { strokeStyle: palette.statuses[item.status] ?? palette.unknown, lineWidth: BOLD_WIDTH_PX });
      layer.stroke(circlePath(place, radius));
      this.#taken.reserve(boxAround(place, radius * 0.8, radius * 0.6));
    }
    for (const [, place, radius] of rings) clear(place, radius);
    for (const [item, place, radius] of rings) if (item === selected) this.#highlight(layer, circlePath(place, radius));
    this.context.drawImage(layer.canvas, 0, 0, ...this.size);
  }

  #noteHandwriting() {
    for (const [{ sheet = report.sheets[0] }, place] of this.#onScreen(layers.labels)) {
      const [halfWidth, halfHeight] = HANDWRITING.map((side) => side * sheet.workingPixel * this.pixelsPerUnit);
      if (halfHeight > NUMBER_HEIGHT_PX / 2) this.#handwriting.reserve(boxAround(place, halfWidth, halfHeight));
    }
  }

  /** Return the places for a feature's number: its anchor and some around it, those clear of handwriting first. */
  #placesFor(feature, [x, y]) {
    const reach = ringRadius(feature, this.pixelsPerUnit) + NUMBER_HEIGHT_PX;
    const around = [reach / 2, reach].flatMap((step) => [[x, y + step], [x, y - step], [x + step, y], [x - step, y]]);
    const places = [[x, y], ...around.filter((place) => feature.contains(transformPoint(this.toFrame, place)))];
    const covers = (place) => !this.#handwriting.isFree(boxAround(place, NUMBER_HEIGHT_PX, NUMBER_HEIGHT_PX / 2));
    return places.sort((a, b) => covers(a) - covers(b));
  }

  /** Write the numbers that have room, those of the largest features first. */
  #paintNumbers(features, colour) {
    Object.assign(this.context, { font: NUMBER_FONT, fillStyle: colour });
    for (const [feature, anchor] of this.#onScreen(features.filter(({ number }) => number))) {
      const write = (place) => this.#paintText(feature.number, place);
      const sizePx = feature.size * this.pixelsPerUnit;
      const isLarge = sizePx >= SMALLEST_NUMBERED_PX && sizePx >= this.context.measureText(feature.number).width;
      if (!isLarge || !this.#placesFor(feature, anchor).some(write)) this.hidden.numbers++;
    }
  }

  /** Write a text if it has room, and return whether it had. */
  #paintText(text, place) {
    const { context } = this;
    const [halfWidth, halfHeight] = [context.measureText(text).width, NUMBER_HEIGHT_PX].map((side) => side / 2 + NUMBER_MARGIN_PX);
    if (!this.#taken.claim(boxAround(place, halfWidth, halfHeight))) return false;
    Object.assign(context, { strokeStyle: palette.halo, lineWidth: HALO_WIDTH_PX }).strokeText(text, ...place);
    context.fillText(text, ...place);
    return true;
  }
}

function paintPoint(context, place, category, detail = 1) {
  const look = palette.points[category] ?? palette.points.undetermined;
  const path = SYMBOLS[look.shape](place, (detail * look.size_mm * POINT_PX_PER_MM) / 2);
  Object.assign(context, { fillStyle: look.colour, strokeStyle: palette.halo, lineWidth: detail * POINT_HALO_PX });
  context.stroke(path);
  context.fill(path);
}

function arrowPath(x0, y0, x1, y1) {
  const [heading, head] = [Math.atan2(y1 - y0, x1 - x0), Math.min(ARROW_HEAD_PX, Math.hypot(x1 - x0, y1 - y0))];
  const barb = (turn) => [x1 - head * Math.cos(heading + turn), y1 - head * Math.sin(heading + turn)];
  return shapePath([[x0, y0, x1, y1], [...barb(0.5), x1, y1, ...barb(-0.5)]]);
}

/** Return a function that makes a symbol with these corners on the unit circle. */
function polygon(...corners) {
  return ([x, y], radius) => new Path2D(`M${corners.map(([dx, dy]) => [x + dx * radius, y + dy * radius]).join("L")}Z`);
}

const HALF_CROSS = [[0.25, -0.25], [1, -0.25], [1, 0.25], [0.25, 0.25], [0.25, 1], [-0.25, 1]];
const SYMBOLS = {
  circle: circlePath,
  diamond: polygon([0, -1], [1, 0], [0, 1], [-1, 0]),
  equilateral_triangle: polygon([0, -1], [0.87, 0.5], [-0.87, 0.5]),
  cross_fill: polygon(...HALF_CROSS, ...HALF_CROSS.map(([x, y]) => [-x, -y])),
};
