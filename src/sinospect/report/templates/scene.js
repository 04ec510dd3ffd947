// Draws a volume's defects and its part from any side. Points are (x, y, z) in px, from the
// first voxel, with y up and z down the detector.
const SIDE = 560;

function unpack(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

const dot = (one, other) => one[0] * other[0] + one[1] * other[1] + one[2] * other[2];

// Each defect's centre, and the balls that it is drawn as: [x, y, z, radius] in a row, for `more`
// further steps along x.
function defectShapes(data) {
  const [dz, dy] = data.spacing, centres = unpack(data.centres, Float32Array);
  const cells = unpack(data.cells, Uint16Array), runs = unpack(data.runs, Uint16Array);
  const radii = unpack(data.radii, Float32Array), stretch = Math.cbrt(dz * dy);
  const shapes = Array.from(cells, (cell, k) => {
    const centre = [centres[3 * k + 2], -centres[3 * k + 1] * dy, centres[3 * k] * dz];
    return { centre, cell, rows: cell ? [] : [[...centre, radii[k] * stretch, 0]] };
  });
  for (let at = 0; at < runs.length; at += 5) {
    const [k, z, row, first, last] = runs.subarray(at, at + 5), { cell, rows } = shapes[k];
    const middle = (index) => index * cell + (cell - 1) / 2, radius = 0.72 * cell * Math.max(dz, dy, 1);
    rows.push([middle(first), -middle(row) * dy, middle(z) * dz, radius, last - first]);
  }
  return shapes;
}

class Scene {
  constructor(data, shapes, colours) {
    Object.assign(this, { shapes, colours });
    const cells = unpack(data.shell, Int8Array), [dz, dy] = data.spacing;
    const [sz, sy, sx] = data.shellSteps, [slices, rows, columns] = data.shape;
    this.ends = [[-0.5, -(rows - 0.5) * dy, -0.5 * dz], [columns - 0.5, 0.5 * dy, (slices - 0.5) * dz]];
    this.cell = Math.max(sz * dz, sy * dy, sx);
    this.surface = [];
    for (let at = 0; at < cells.length; at += 6) {
      const [z, row, column, nz, ny, nx] = cells.subarray(at, at + 6);
      this.surface.push([[column * sx, -row * sy * dy, z * sz * dz], [nx / 127, -ny / 127, nz / 127]]);
    }
    const points = this.surface.length ? this.surface.map(([point]) => point) : this.ends;
    const [low, high] = [Math.min, Math.max].map((pick) =>
      [0, 1, 2].map((axis) => points.reduce((best, point) => pick(best, point[axis]), points[0][axis])));
    this.middle = low.map((value, axis) => (value + high[axis]) / 2);
    this.width = 1.06 * Math.max(...high.map((value, axis) => value - low[axis])) + 2 * this.cell;
    this.reach = points.reduce((most, point) =>
      Math.max(most, Math.hypot(...point.map((value, axis) => value - this.middle[axis]))), 0) + 2 * this.cell;
  }

  camera(yaw, pitch, width) {
    const [c, s, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
    const axes = [[c, s, 0], [s * sp, -c * sp, cp], [-s * cp, c * cp, sp]], zoom = SIDE / width;
    const shifts = axes.map((axis) => SIDE / 2 - zoom * dot(axis, this.middle));
    return { axes, zoom, place: (point) => axes.map((axis, k) => zoom * dot(axis, point) + shifts[k]) };
  }

  // Returns the nearest defect's id in each pixel, and the shaded picture of them.
  defects(camera, shown) {
    const ids = new Uint16Array(SIDE * SIDE), depth = new Float32Array(SIDE * SIDE).fill(1e9);
    const least = shown.length > 2000 ? 1.3 : shown.length > 300 ? 2 : 3;
    for (const k of shown) {
      const { cell, rows } = this.shapes[k];
      const [stepX, stepY, stepZ] = camera.axes.map((axis) => axis[0] * cell * camera.zoom);
      for (const row of rows) {
        const radius = Math.max(row[3] * camera.zoom, rows.length > 12 ? 1.2 : least);
        let [x, y, z] = camera.place(row);
        for (let step = 0; step <= row[4]; step++, x += stepX, y += stepY, z += stepZ) {
          const right = Math.min(x + radius, SIDE - 1), bottom = Math.min(y + radius, SIDE - 1);
          for (let j = Math.max(0, Math.ceil(y - radius)); j <= bottom; j++) {
            for (let i = Math.max(0, Math.ceil(x - radius)); i <= right; i++) {
              const near = z - Math.sqrt(radius * radius - (i - x) ** 2 - (j - y) ** 2), at = j * SIDE + i;
              if (near < depth[at]) { depth[at] = near; ids[at] = k + 1; }
            }
          }
        }
      }
    }
    const image = new ImageData(SIDE, SIDE);
    for (let at = 0; at < ids.length; at++) {
      if (!ids[at]) continue;
      const k = ids[at] - 1, span = Math.max(1, Math.round(1.5 * this.shapes[k].cell * camera.zoom));
      const rise = (step) => (ids[at + step] === ids[at] ? depth[at + step] - depth[at] : 0);
      const [gx, gy] = [span, span * SIDE].map((step) => (rise(step) - rise(-step)) / (2 * span));
      const light = 0.55 + 0.5 * Math.max(0, (0.8 - 0.42 * (gx + gy)) / Math.hypot(gx, gy, 1));
      for (let channel = 0; channel < 3; channel++) image.data[4 * at + channel] = this.colours[k][channel] * light;
      image.data[4 * at + 3] = 255;
    }
    return { ids, picture: canvasOf(image) };
  }

  // The part as glass, which is brightest where its surface is seen edge on.
  glass(camera) {
    const side = Math.round((1.5 * SIDE) / (this.cell * camera.zoom)), sums = new Float32Array(side * side);
    for (const [point, normal] of this.surface) {
      const [x, y] = camera.place(point).map((value) => (value * side) / SIDE - 0.5);
      // A slanting surface has fewer cells for its area.
      const area = 1 / Math.max(0.58, ...normal.map(Math.abs)), facing = dot(normal, camera.axes[2]);
      const weight = area * (facing < 0 ? 1 - 0.3 * dot(normal, camera.axes[1]) : 0.5) * (0.5 + 0.5 * Math.abs(facing));
      for (let j = Math.ceil(y - 2.5); j < y + 2.5; j++) {
        for (let i = Math.ceil(x - 2.5); i < x + 2.5; i++) {
          sums[j * side + i] += weight * Math.max(0, 1 - ((i - x) ** 2 + (j - y) ** 2) / 6.25) ** 2 / 2.9;
        }
      }
    }
    const image = new ImageData(side, side);
    sums.forEach((sum, at) => image.data.set([170, 190, 220, 255 * (1 - Math.exp(-0.16 * sum))], 4 * at));
    return canvasOf(image);
  }
}

function canvasOf(image) {
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// One of the four pictures of a volume. With no X-ray `image` behind it, it turns.
class View {
  constructor(scene, canvas, image, [yaw, pitch], data, choose) {
    Object.assign(this, { scene, canvas, image, yaw, pitch, data, shown: [], chosen: -1 });
    canvas.width = canvas.height = SIDE;
    let moved = 0;
    canvas.onpointerdown = (event) => { moved = 0; canvas.setPointerCapture(event.pointerId); };
    canvas.onclick = (event) => { if (moved < 4) choose(this.nearest(event)); };
    if (image) return;
    canvas.onpointermove = ({ buttons, movementX, movementY }) => {
      if (!buttons) return;
      moved += Math.abs(movementX) + Math.abs(movementY);
      this.turn(movementX / 80, movementY / 80);
    };
    canvas.onkeydown = (event) => {
      const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (way) { event.preventDefault(); this.turn(0.15 * way[0], 0.15 * way[1]); }
    };
  }

  turn(right, down) {
    this.yaw -= right;
    this.pitch = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, this.pitch + down));
    this.frame ||= requestAnimationFrame(() => { this.frame = 0; this.show(this.shown); });
  }

  show(shown) {
    const { scene } = this;
    this.shown = shown;
    this.camera = scene.camera(this.yaw, this.pitch, this.image ? scene.width : 2 * scene.reach);
    this.drawn = scene.defects(this.camera, shown);
    this.behind = this.image || scene.glass(this.camera);
    this.mark(this.chosen);
  }

  mark(chosen) {
    const pen = this.canvas.getContext("2d"), { camera } = this;
    const [one, other] = this.image ? this.scene.ends.map(camera.place) : [[0, 0], [SIDE, SIDE]];
    const box = [0, 1].map((axis) => Math.min(one[axis], other[axis]));
    this.chosen = chosen;
    pen.fillStyle = "#000";
    pen.fillRect(0, 0, SIDE, SIDE);
    pen.globalAlpha = this.image ? 0.75 : 1;
    pen.drawImage(this.behind, ...box, Math.abs(one[0] - other[0]), Math.abs(one[1] - other[1]));
    pen.globalAlpha = 1;
    pen.drawImage(this.drawn.picture, 0, 0);
    scaleBar(pen, camera.zoom, this.data);
    if (chosen < 0) return;
    const [x, y] = camera.place(this.scene.shapes[chosen].centre);
    const extent = this.data.columns.find((column) => column.name === "extent").values[chosen];
    pen.beginPath();
    pen.arc(x, y, (extent / this.data.scale / 2) * camera.zoom + 9, 0, 2 * Math.PI);
    pen.stroke();
  }

  nearest({ offsetX, offsetY }) {
    const [x, y] = [offsetX, offsetY].map((value) => Math.round((value * SIDE) / this.canvas.clientWidth));
    let best = 15, found = -1;
    for (let j = -14; j <= 14; j++) {
      for (let i = -14; i <= 14; i++) {
        const id = this.drawn.ids[(y + j) * SIDE + x + i];
        if (id && Math.hypot(i, j) < best) [best, found] = [Math.hypot(i, j), id - 1];
      }
    }
    return found;
  }
}

// The greatest of 1, 2 or 5 times a power of ten that is at most `most`.
function roundStep(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return Number((power * [5, 2, 1].find((step) => step * power <= most * 1.0001)).toPrecision(1));
}

function scaleBar(pen, zoom, { scale, unit }) {
  const length = roundStep((SIDE / 4 / zoom) * scale), bar = (length / scale) * zoom;
  pen.font = "21px system-ui, sans-serif";
  pen.fillStyle = "#0009";
  pen.fillRect(8, SIDE - 48, Math.max(bar, 76) + 12, 41);
  pen.fillStyle = pen.strokeStyle = "#fff";
  pen.lineWidth = 2;
  pen.fillRect(14, SIDE - 17, bar, 4);
  pen.fillText(`${length} ${unit}`, 14, SIDE - 25);
}
