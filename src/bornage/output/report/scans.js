// Paints the scans' tiles where their sheets lie.

const SPARE_TILES = 100; // Kept beside those in view, for panning back; 100 MB decoded.
const SMALLEST_PIECE_PX = 48; // A curved scan is not cut finer on screen.

class ScanPainter {
  #images = new Map(); // In order of last use.
  #inView = new Set();

  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  /**
   * Paint the sheets, and return whether every tile in view was ready. Until then, coarser ones stand in.
   * Where scans overlap, each shows under its own faces, and all of the sheet `topmost` does.
   */
  paint(context, viewport, sheets, topmost) {
    const matrix = new DOMMatrix().scale(devicePixelRatio).multiply(viewport.matrix);
    const bounds = viewport.bounds;
    const shown = sheets.filter((sheet) => sheet.scan && boxesMeet(sheet.box, bounds));
    this.#inView.clear();
    for (const sheet of shown) this.#paintScan(context, matrix, sheet);
    for (const sheet of shown.length > 1 ? shown.filter((each) => each.mapped.length) : []) {
      context.save();
      context.resetTransform();
      context.clip(shapePath(transformShape(matrix, sheet.mapped)), "evenodd");
      this.#paintScan(context, matrix, sheet);
      context.restore();
    }
    if (shown.length > 1 && shown.includes(topmost)) this.#paintScan(context, matrix, topmost);
    for (const id of [...this.#images.keys()].slice(0, -SPARE_TILES)) if (!this.#inView.has(id)) this.#images.delete(id);
    return [...this.#inView].every((id) => this.#images.get(id).complete);
  }

  #paintScan(context, matrix, sheet) {
    const { width, height, shrink, levels } = sheet.scan;
    const toDevice = (point) => transformPoint(matrix, meshPoint(sheet, point));
    const density = distance(toDevice([0, 0]), toDevice([width, height])) / Math.hypot(width, height);
    const wanted = clamp(Math.floor(-Math.log2(density * shrink)), 0, levels - 1);
    const tilesAt = (level) => this.#visibleTiles(context.canvas, toDevice, sheet, level, level === wanted || level === levels - 1);
    const isReady = tilesAt(wanted).every((tile) => tile.image);
    // Pieces are about as large as the mesh's cells, so that each is nearly a parallelogram.
    const cells = sheet.mesh.length - 1;
    const pieceSide = Math.max(Math.max(width, height) / cells, SMALLEST_PIECE_PX / density);
    for (let level = isReady ? wanted : levels - 1; level >= wanted; level--) {
      const step = shrink * 2 ** level;
      for (const { image, box } of tilesAt(level).filter((tile) => tile.image)) {
        for (const piece of splitBox(box, pieceSide)) {
          const [left, top, right, bottom] = piece.map((side, i) => (side - box[i % 2]) / step);
          paintPiece(context, image, [left, top, right - left, bottom - top], boxCorners(piece).map(toDevice));
        }
      }
    }
  }

  #visibleTiles(canvas, toDevice, { scan, index }, level, decode) {
    const side = scan.tileSize * scan.shrink * 2 ** level;
    return splitBox([0, 0, scan.width, scan.height], side)
      .filter((box) => boxesMeet(boundingBox(boxCorners(box).map(toDevice)), [0, 0, canvas.width, canvas.height]))
      .map((box) => ({ box, image: this.#image(`tile-${index}-${level}-${box[0] / side}-${box[1] / side}`, decode) }));
  }

  #image(id, decode) {
    let image = this.#images.get(id);
    if (!image) {
      if (!decode) return null;
      image = new Image();
      image.onload = this.onLoad;
      image.src = `data:image/jpeg;base64,${document.getElementById(id).textContent}`;
    }
    this.#images.delete(id);
    this.#images.set(id, image);
    const isLoaded = image.complete && image.naturalWidth;
    this.#inView.add(id);
    return isLoaded ? image : null;
  }
}

/** Return where a scan's pixel lies in the frame, by bilinear interpolation in the sheet's mesh. */
function meshPoint({ mesh, scan }, [x, y]) {
  const cells = mesh.length - 1;
  const [u, v] = [(x / scan.width) * cells, (y / scan.height) * cells];
  const [column, row] = [u, v].map((value) => clamp(Math.floor(value), 0, cells - 1));
  const mix = (from, to, share) => from.map((value, i) => value + (to[i] - value) * share);
  const down = (points) => mix(points[row], points[row + 1], v - row);
  return mix(down(mesh[column]), down(mesh[column + 1]), u - column);
}

function splitBox([left, top, right, bottom], side) {
  const boxes = [];
  for (let y = top; y < bottom; y += side) {
    for (let x = left; x < right; x += side) boxes.push([x, y, Math.min(x + side, right), Math.min(y + side, bottom)]);
  }
  return boxes;
}

/** Paint a rectangle of an image between four corners. Upright pieces meet on whole pixels, and others overlap. */
function paintPiece(context, image, source, corners) {
  const [origin, right, below, far] = corners.map((corner) => corner.map(Math.round));
  const [across, down] = [right, below].map(([x, y]) => [x - origin[0], y - origin[1]]);
  const twist = distance(far, [right[0] + down[0], right[1] + down[1]]);
  const overlapPx = across[1] || down[0] || twist ? twist + 1 : 0;
  const [width, height] = [across, down].map((side) => 1 + overlapPx / (Math.hypot(...side) || 1));
  context.setTransform(...across, ...down, ...origin);
  context.drawImage(image, ...source, 0, 0, width, height);
}
