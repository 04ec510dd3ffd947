// The table, the close-ups, the trace and the charts of each part. A defect's index is its id − 1.
// Only numbers and sinospect's own words are in the data, so they can go into markup as they are.
const ROW_PX = 26, ROWS_DRAWN = 40;
const css = (colour) => `rgb(${colour.map(Math.round)})`;

function sizeColour({ colours, range }, extent) {
  const share = Math.log(extent / range[0]) / Math.log(range[1] / range[0]);
  const place = Math.max(0, Math.min(0.9999, share)) * (colours.length - 1), index = Math.floor(place);
  const channel = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
  return [1, 3, 5].map((at) =>
    channel(colours[index], at) * (1 - place + index) + channel(colours[index + 1], at) * (place - index));
}

async function loaded(source) {
  const image = Object.assign(new Image(), { src: source });
  await new Promise((resolve) => { image.onload = resolve; });
  return image;
}

// Only the rows in sight exist, so that 10,000 defects scroll as easily as ten.
class Table {
  constructor(box, data, colours, choose) {
    Object.assign(this, { box, data, colours, over: new Set(data.over), by: 0, way: 1, order: [] });
    const side = (column) => (column.decimals === null ? ' class="left"' : "");
    this.cells = data.columns.map((column) => (k) => {
      const value = column.values[k] ?? "–";
      return `<td${side(column)}>${typeof value === "number" ? value.toFixed(column.decimals) : value}</td>`;
    });
    box.querySelector("thead").innerHTML = `<tr>${data.columns.map((column) =>
      `<th${side(column)}><button type="button">${column.heading.replace(" ", "\n")}</button></th>`).join("")}</tr>`;
    box.querySelectorAll("th").forEach((heading, index, all) => heading.addEventListener("click", () => {
      [this.by, this.way] = [index, this.by === index ? -this.way : 1];
      all.forEach((each) => each.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", this.way > 0 ? "ascending" : "descending");
      this.show(this.order);
    }));
    box.onscroll = () => this.draw();
    box.querySelector("tbody").onclick = (event) => choose((event.target.closest("tr").dataset.id ?? 0) - 1);
    box.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) { event.preventDefault(); choose(this.order[this.order.indexOf(this.chosen) + step] ?? -1); }
    };
  }

  show(shown) {
    const { values } = this.data.columns[this.by], unknown = (k) => Number(values[k] === null);
    this.order = [...shown].sort((one, other) => unknown(one) - unknown(other)
      || this.way * (Number(values[one] > values[other]) - Number(values[one] < values[other])) || one - other);
    this.box.scrollTop = 0;
    this.draw();
  }

  mark(chosen) {
    const top = this.order.indexOf(chosen) * ROW_PX, { scrollTop, clientHeight } = this.box;
    this.chosen = chosen;
    if (top >= 0 && (top < scrollTop || top > scrollTop + clientHeight - 2.5 * ROW_PX)) {
      this.box.scrollTop = top - 4 * ROW_PX;
    }
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / ROW_PX) - 10);
    const some = this.order.slice(first, first + ROWS_DRAWN);
    const gap = (rows) => `<tr style="height: ${Math.max(rows, 0) * ROW_PX}px"></tr>`;
    const row = (k) => `<tr data-id="${k + 1}" class="${k === this.chosen ? "picked" : ""} ${this.over.has(k + 1) ? "over" : ""}">`
      + `<td><span class="chip" style="background: ${css(this.colours[k])}; padding: 0 4px">${k + 1}</span></td>`
      + `${this.cells.slice(1).map((cell) => cell(k)).join("")}</tr>`;
    this.box.querySelector("tbody").innerHTML =
      gap(first) + some.map(row).join("") + gap(this.order.length - first - some.length);
  }
}

async function closeUps(figures, data) {
  const homes = [];
  for (const sheet of data.sheets) {
    const [grey, mask] = await Promise.all([sheet.grey, sheet.mask].map(loaded));
    const windows = unpack(sheet.windows, Float32Array);
    unpack(sheet.chosen, Uint16Array).forEach((k, index) => {
      homes[k] = { ...sheet, grey, mask, index, width: windows[index] };
    });
  }
  return (k, colour, bordered, places) => figures.forEach((figure, plane) => {
    const { side, across, grey, mask, index, width } = homes[k], tile = index * data.planes + plane;
    const cut = (image) => {
      const pen = canvasOf(new ImageData(side, side)).getContext("2d");
      pen.drawImage(image, -(tile % across) * side, -Math.floor(tile / across) * side);
      return pen;
    };
    const canvas = Object.assign(figure.querySelector("canvas"), { width: SIDE, height: SIDE });
    const pen = canvas.getContext("2d"), zoom = SIDE / side, own = cut(mask).getImageData(0, 0, side, side).data;
    pen.drawImage(cut(grey).canvas, 0, 0, SIDE, SIDE);
    pen.fillStyle = css(colour);
    for (let at = 0; bordered && at < side * side; at++) {
      const x = (at % side) * zoom, y = Math.floor(at / side) * zoom;
      if (x && own[4 * at] !== own[4 * (at - 1)]) pen.fillRect(x - 1, y - 1, 2.5, zoom + 2);
      if (y && own[4 * at] !== own[4 * (at - side)]) pen.fillRect(x - 1, y - 1, zoom + 2, 2.5);
    }
    scaleBar(pen, SIDE / width, data);
    figure.querySelector("span").textContent = places[plane];
  });
}

// The band that a defect draws through the scan, by the formula in docs/conventions.md.
function showTrace(figure, { traces, corner }, k, { cell, rows }) {
  const source = traces.source_px || Infinity, edges = [[], []];
  traces.angles_rad.forEach((angle, view) => {
    const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
    let low = Infinity, high = -Infinity;
    for (const [first, down, slice, radius, more] of rows) {
      for (const x of [first + corner[2], first + more * cell + corner[2]]) {
        const y = down + corner[1], zoom = 1 / (1 + (y * cos - x * sin) / source), half = cell ? cell / 2 : radius;
        const up = (slice + corner[0] - traces.center_row) * Math.sin(traces.roll_rad);
        const column = traces.center + 0.5 + zoom * ((x * cos + y * sin) * Math.cos(traces.roll_rad) - up);
        [low, high] = [Math.min(low, column - zoom * half), Math.max(high, column + zoom * half)];
      }
    }
    [low, high].forEach((column, edge) => edges[edge].push(`${column.toFixed(1)},${traces.heights[view]}`));
  });
  figure.querySelector(".band").setAttribute("d", `M${edges[0].join(" ")}M${edges[1].join(" ")}`);
  if (!traces.shown) return;
  const index = traces.shown[k];
  figure.querySelector("image").setAttribute("href", traces.pictures[index] ?? "");
  figure.querySelector("image").style.display = index < 0 ? "none" : "";
  figure.querySelector("figcaption").textContent = index < 0
    ? "Its trace: views down, columns across. The report holds no row through it."
    : `Its trace in ${traces.captions[index]}: views down, columns across`;
}

// Bars of `chart.heights`, in grey if `some` of each are drawn over them, with a line at `marks`.
function drawChart(svg, chart, { some, marks = chart.marks ?? [], colour = () => "#2b7bd6" }) {
  const [left, right, top, bottom] = [50, 408, 10, 166], { edges, heights } = chart;
  const scale = (log, low, high, from, to) => {
    const warp = log ? Math.log : (value) => value;
    return (value) => from + ((to - from) * (warp(Math.max(value, low)) - warp(low))) / (warp(high) - warp(low));
  };
  const ticks = (logarithmic, low, high, least = 0) => {
    const log = logarithmic && high / low > 8;
    const step = log ? 1 : Math.max(roundStep((high - low) / 3), least), many = high / low > 300 ? [1] : [1, 2, 5];
    const values = log
      ? Array.from({ length: 24 }, (_, power) => many.map((factor) => factor * 10 ** (power - 8))).flat()
      : Array.from({ length: 12 }, (_, index) => (Math.ceil(low / step) + index) * step);
    return values.filter((value) => low <= value && value <= high).map((value) => Number(value.toPrecision(6)));
  };
  const most = 1.05 * Math.max(...heights) || 1, floor = chart.logY ? 0.5 : 0;
  const x = scale(chart.logX, edges[0], edges.at(-1), left, right), y = scale(chart.logY, floor, most, bottom, top);
  const bars = (values, fill) => values.map((value, bin) => `<rect x="${x(edges[bin])}" y="${y(value)}" fill="${fill(bin)}"`
    + ` width="${x(edges[bin + 1]) - x(edges[bin]) + (values.length > 40 ? 0.3 : -1)}" height="${bottom - y(value)}"/>`);
  const label = (value) => (Math.abs(value) >= 1e6 ? value.toExponential() : value);
  svg.innerHTML = [
    ticks(chart.logY, floor, most, some || chart.logY ? 1 : 0).map((value) => `<path d="M${left},${y(value)}H${right}" stroke="var(--line)"/>`
      + `<text x="${left - 4}" y="${y(value) + 4}" text-anchor="end">${label(value)}</text>`),
    ticks(chart.logX, edges[0], edges.at(-1)).map((value) => `<path d="M${x(value)},${bottom}v4" stroke="var(--soft)"/>`
      + `<text x="${x(value)}" y="${bottom + 15}" text-anchor="middle">${label(value)}</text>`),
    some ? [...bars(heights, () => "#8884"), ...bars(some, colour)] : bars(heights, colour),
    marks.map((value) => `<path d="M${x(value)},${top}V${bottom}" stroke="var(--ink)" stroke-dasharray="4 3"/>`),
    `<path d="M${left},${bottom}H${right}" stroke="var(--soft)"/>`,
    `<text x="${(left + right) / 2}" y="${bottom + 30}" text-anchor="middle">${chart.x}</text>`,
    `<text transform="translate(9 ${(top + bottom) / 2}) rotate(-90)" text-anchor="middle">${chart.y}</text>`,
  ].flat().join("");
}

// The outlines and the traces of a section, with the numbers of the largest defects.
function sectionView(root, data, shapes, colours, choose) {
  const polygons = [...root.querySelectorAll("polygon")], svg = root.querySelector(".slice svg");
  const size = Math.max(data.shape[1], data.shape[2]) / 36;
  const place = (k) => [shapes[k].centre[0] + 0.5, 0.5 - shapes[k].centre[1] / data.spacing[1]];
  const radii = unpack(data.radii, Float32Array);
  let shown = [];
  polygons.forEach((polygon) => { polygon.style.stroke = css(colours[polygon.dataset.id - 1]); });
  root.querySelector(".pictures").onclick = (event) => {
    if (event.target.dataset.id) return choose(event.target.dataset.id - 1);
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const far = (k) => Math.hypot(place(k)[0] - x, place(k)[1] - y);
    return choose(shown.filter((k) => far(k) < size).sort((one, other) => far(one) - far(other))[0] ?? -1);
  };
  return {
    show(some) {
      const ids = new Set((shown = some));
      polygons.forEach((polygon) => { polygon.style.display = ids.has(polygon.dataset.id - 1) ? "" : "none"; });
    },
    mark(chosen) {
      const number = (k) => `<text x="${place(k)[0] + 0.8 * radii[k] + size / 4}" y="${place(k)[1] - 0.8 * radii[k] - size / 4}"`
        + ` font-size="${size}" stroke-width="${size / 7}" fill="${css(colours[k])}">${k + 1}</text>`;
      svg.querySelector(".marks").innerHTML = shown.slice(0, 20).map(number).join("") + (chosen < 0 ? ""
        : `<circle cx="${place(chosen)[0]}" cy="${place(chosen)[1]}" r="${radii[chosen] + size / 2}"/>`);
    },
  };
}

async function volumeViews(root, data, shapes, colours, choose) {
  const scene = new Scene(data, shapes, colours), quarter = Math.PI / 2;
  const turns = [[0, quarter], [0, 0], [quarter, 0], [0.5, 0.55]];
  return Promise.all([...root.querySelectorAll(".views figure")].map(async (figure, index) => {
    const image = figure.querySelector("img") && await loaded(figure.querySelector("img").src);
    return new View(scene, figure.querySelector("canvas"), image, turns[index], data, choose);
  }));
}

async function showPart(root) {
  const data = JSON.parse(root.querySelector("script").textContent), form = root.querySelector(".filters");
  const column = Object.fromEntries(data.columns.map(({ name, values }) => [name, values]));
  const text = (name, k) => {
    const { decimals, values } = data.columns.find((each) => each.name === name);
    return `${name} = ${values[k].toFixed(decimals)} ${data.unit}`;
  };
  const shapes = defectShapes(data), colours = column.extent.map((extent) => sizeColour(data, extent));
  const over = new Set(data.over), trace = root.querySelector(".trace");
  const views = [await (data.planes > 1 ? volumeViews : sectionView)(root, data, shapes, colours, choose)].flat();
  const showCloseUps = await closeUps([...root.querySelectorAll(".closeups figure:not(.trace)")], data);
  if (form) views.push(new Table(root.querySelector(".rows"), data, colours, choose));
  let shown = [], chosen = -1;

  function charts() {
    for (const figure of root.querySelectorAll("[data-chart]")) {
      const chart = data.charts[figure.dataset.chart], { edges } = chart, options = {};
      if (chart.of && chosen >= 0) options.marks = [column[chart.of][chosen]];
      if (chart.of === "extent") {
        options.colour = (bin) => css(sizeColour(data, edges[bin]));
        options.some = shown.length === data.count ? chart.heights : chart.heights.map((all, bin) =>
          Math.min(all, shown.filter((k) => edges[bin] <= column.extent[k] && column.extent[k] < edges[bin + 1]).length));
      }
      drawChart(figure.querySelector("svg"), chart, options);
    }
  }

  function choose(k) {
    if (k < 0) return;
    chosen = k;
    views.forEach((view) => view.mark(k));
    const where = { enclosed: "enclosed", surface: "reaching the surface", cut: "cut by the scan's edge" };
    root.querySelector(".chosen").textContent =
      `Defect ${k + 1}: ${column.shape[k]} ${column.kind[k]}, ${where[column.location[k]]}; ${text("extent", k)}`;
    const places = column.z ? ["z", "y", "x"].map((axis) => text(axis, k)) : ["Close-up"];
    showCloseUps(k, colours[k], form.elements.border.checked, places);
    if (trace) showTrace(trace, data, k, shapes[k]);
    charts();
  }

  function filter() {
    const wanted = form ? Object.fromEntries(new FormData(form)) : {};
    shown = column.id.map((id) => id - 1).filter((k) =>
      ["kind", "shape", "location"].every((name) => !wanted[name] || column[name][k] === wanted[name])
      && column.extent[k] >= wanted.extent && (!wanted.depth || (column.depth[k] ?? Infinity) <= wanted.depth)
      && (!wanted.number || k + 1 === Number(wanted.number)) && (!wanted.over || over.has(k + 1)));
    views.forEach((view) => view.show(shown));
    if (form) form.querySelector("output").value = `${shown.length} of ${data.count} shown`;
    if (shown.length) choose(shown.includes(chosen) ? chosen : shown[0]);
    else { views.forEach((view) => view.mark(-1)); charts(); }
  }

  if (form) {
    form.querySelectorAll("select").forEach((select) =>
      [...new Set(column[select.name])].sort().forEach((word) => select.add(new Option(word))));
    form.oninput = filter;
    form.onsubmit = (event) => event.preventDefault();
  }
  filter();
  root.dataset.ready = "";
}

for (const root of document.querySelectorAll(".part")) await showPart(root);
