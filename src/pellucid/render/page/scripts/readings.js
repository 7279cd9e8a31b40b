// The figures behind a chart, as readings.py writes them, in lines that each have a place.

/**
 * Places are in per cent of the plot, from its lower left.
 * @typedef {{names: string[], columns: string[][]}} Columns
 * @typedef {Columns & {starts: number[]}} OfCurve
 * @typedef {Columns & {x: number[], y: number[]}} OfPoints
 * @typedef {Columns & {sides: string[], across: string[], up: string[]}} OfCells
 *
 * @typedef {object} Readings
 * @property {string[]} names
 * @property {string[][]} lines
 * @property {(x: number, y: number) => number} lineAt
 * @property {(line: number) => number[]} box its left, bottom, width and height
 * @property {number} stride the lines from one place to the next on its right
 */

/** @type {(data: OfCurve | OfPoints | OfCells) => Readings} */
export function readingsOf(data) {
  const lines = data.columns[0].map((_, line) => data.columns.map((column) => column[line]));
  if ("across" in data) return ofCells(data, lines);
  return { names: data.names, lines, stride: 1, ...("x" in data ? ofPoints(data) : ofCurve(data)) };
}

/** @type {(data: OfCurve) => Pick<Readings, "lineAt" | "box">} */
function ofCurve({ starts }) {
  return {
    lineAt: (x) => starts.findLastIndex((start, line) => !line || start <= x),
    box: (line) => [starts[line], 0, (starts[line + 1] ?? 100) - starts[line], 100],
  };
}

/** @type {(data: OfPoints) => Pick<Readings, "lineAt" | "box">} */
function ofPoints(points) {
  return {
    lineAt(x, y) {
      // A plot is about twice as wide as it is high.
      const far = points.x.map((own, line) => Math.hypot(2 * (own - x), points.y[line] - y));
      return far.reduce((best, own, line) => (own < far[best] ? line : best), 0);
    },
    box: (line) => [points.x[line], points.y[line], 0, 0],
  };
}

/** @type {(data: OfCells, lines: string[][]) => Readings} */
function ofCells({ names, sides, across, up }, lines) {
  const [width, height] = [100 / across.length, 100 / up.length];
  /** @param {number} line */
  const cell = (line) => [Math.floor(line / up.length), line % up.length];
  return {
    names: [...sides, ...names],
    lines: lines.map((own, line) => [across[cell(line)[0]], up[cell(line)[1]], ...own]),
    lineAt: (x, y) => Math.floor(x / width) * up.length + Math.floor(y / height),
    box: (line) => [cell(line)[0] * width, cell(line)[1] * height, width, height],
    stride: up.length,
  };
}

/**
 * The line that a key leads to, if it is one that moves.
 * @type {(readings: Readings, line: number, key: string) => number | undefined}
 */
export function lineAfter({ lines, stride }, line, key) {
  const last = lines.length - 1;
  const page = stride * Math.ceil(lines.length / stride / 10);
  /** @type {Record<string, number>} */
  const steps = { ArrowRight: stride, ArrowLeft: -stride, ArrowUp: 1, ArrowDown: -1 };
  Object.assign(steps, { PageUp: page, PageDown: -page, Home: -line, End: last - line });
  if (!(key in steps)) return undefined;
  const next = line + steps[key];
  if (stride === 1) return Math.min(Math.max(next, 0), last);
  return lines[next] ? next : line;
}
