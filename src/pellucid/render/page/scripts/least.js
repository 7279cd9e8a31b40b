// The least change to one case that reaches a goal, as `Model.counterfactuals` defines it.
// Python lists the values that each column may take. The model is only ever asked for scores, so
// the search follows any edit.

/**
 * Where a column may go. See `Moves` in Python.
 * @typedef {object} Moves
 * @property {number} at
 * @property {number[]} values
 * @property {number | null} width null if the values have no order
 * @property {number[]} jumps
 * @property {number[]} codes the values that have no place in the order
 *
 * @typedef {{at: number, value: number, size: number}} Move
 *
 * A term of a sum. Its effect is the same for the values of a column that share a bin.
 * @typedef {{at: number, bins: Map<number, number> | null}} Side
 * @typedef {{place: number, sides: Side[]}} Part
 *
 * @typedef {object} Question
 * @property {number[]} row
 * @property {Move[][]} choices each free column's moves, smallest first
 * @property {(row: number[]) => {scores: number[], effects: number[][]}} score
 * @property {Part[]} parts none, unless the scores are a sum of terms
 * @property {(low: number[], high: number[]) => boolean} mayServe some scores between these
 * @property {(row: number[]) => boolean} serves
 * @property {number} mostSteps for each number of columns
 *
 * @typedef {{status: string, moves: Move[]}} Answer
 */

const MOST_COLUMNS = 3;
const MOST_CELLS = 2_000; // that are scored to bound one term
const STEPS_AT_ONCE = 20;
const ROUGH_MOVES = 6;
const ROUNDING = 1e-9;

/**
 * @param {Moves} moves
 * @param {number} own the case's value
 * @param {number} direction 1 if it may only rise, -1 if it may only fall, or 0
 * @returns {Move[]}
 */
export function choicesOf({ at, values, width, jumps, codes }, own, direction) {
  const isInOrder = width !== null && Number.isFinite(own) && !codes.includes(own);
  return values
    .map((value, place) => {
      return { at, value, size: isInOrder ? Math.abs(value - own) / width : jumps[place] };
    })
    .filter(({ value }) => value !== own)
    .filter(({ value }) => !direction || (isInOrder && (value - own) * direction > 0))
    .sort((one, other) => one.size - other.size);
}

/**
 * It pauses often, so that the page can go on answering the keyboard.
 * @param {Question} question
 * @returns {Generator<void, Answer>}
 */
export function* leastChange(question) {
  if (question.serves(question.row)) return { status: "already", moves: [] };
  const search = new Search(question);
  const choices = question.choices.filter((moves) => moves.length);
  let isProved = true;
  for (let count = 1; count <= MOST_COLUMNS; count++) {
    // A rough answer spares the full search all dearer ones, and stands if that is cut short.
    if (count > 1) yield* search.among(choices.map(thinned), count);
    isProved = (yield* search.among(choices, count)) && isProved;
    if (search.best) return { status: isProved ? "least" : "not proved least", moves: search.best };
  }
  return { status: isProved ? "none" : "cut short", moves: [] };
}

/** @param {Move[]} moves */
function thinned(moves) {
  const stride = Math.ceil(moves.length / ROUGH_MOVES);
  return moves.filter((_, place) => (moves.length - 1 - place) % stride === 0);
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {number} count
 * @returns {Generator<Item[]>}
 */
function* combinations(items, count) {
  if (!count) yield [];
  for (let last = count - 1; count && last < items.length; last++) {
    for (const others of combinations(items.slice(0, last), count - 1)) {
      yield [...others, items[last]];
    }
  }
}

class Search {
  /** @param {Question} question */
  constructor(question) {
    this.question = question;
    this.row = [...question.row];
    this.start = question.score(this.row);
    this.touched = question.parts;
    /** @type {Map<string, number[][]>} */
    this.ranges = new Map();
    /** @type {Move[] | null} */
    this.best = null;
    this.size = Infinity;
    this.steps = 0;
    this.pause = 0;
  }

  /**
   * Try each set of so many columns. Says whether it came to the end.
   * @param {Move[][]} choices
   * @param {number} count
   */
  *among(choices, count) {
    [this.steps, this.pause] = [0, 0];
    for (const set of combinations(choices, count)) {
      const columns = set.map(([first]) => first.at);
      this.touched = this.question.parts.filter((part) => {
        return part.sides.some(({ at }) => columns.includes(at));
      });
      yield* this.extend([], set, 0);
      if (this.steps >= this.question.mostSteps) return false;
    }
    return true;
  }

  /**
   * @param {Move[]} made
   * @param {Move[][]} free
   * @param {number} size of the moves that are made
   * @returns {Generator<void, void>}
   */
  *extend(made, free, size) {
    if (++this.steps > this.pause) {
      this.pause = this.steps + STEPS_AT_ONCE;
      yield;
    }
    if (this.question.parts.length && !this.mayServe(free)) return;
    if (!free.length) {
      if (this.question.serves(this.row)) [this.best, this.size] = [made, size];
      return;
    }
    const [moves, ...rest] = free;
    const least = rest.reduce((sum, [first]) => sum + first.size, size);
    for (const move of moves) {
      if (least + move.size >= this.size || this.steps >= this.question.mostSteps) break;
      this.row[move.at] = move.value;
      yield* this.extend([...made, move], rest, size + move.size);
      this.row[move.at] = this.question.row[move.at];
    }
  }

  /**
   * Whether it could, if each term could choose the free columns' values for itself.
   * @param {Move[][]} free
   */
  mayServe(free) {
    const [low, high] = [[...this.start.scores], [...this.start.scores]];
    for (const part of this.touched) {
      const own = free.filter(([first]) => part.sides.some(({ at }) => at === first.at));
      const range = this.range(part, own);
      for (const [output, now] of this.start.effects[part.place].entries()) {
        const slack = ROUNDING * Math.abs(now);
        low[output] += range[0][output] - now - slack;
        high[output] += range[1][output] - now + slack;
      }
    }
    return this.question.mayServe(low, high);
  }

  /**
   * A term's lowest and highest effect on each output, over all moves of its free columns.
   * @param {Part} part
   * @param {Move[][]} free
   * @returns {number[][]}
   */
  range(part, free) {
    const places = part.sides.map((side) => {
      const moves = free.find(([first]) => first.at === side.at);
      return moves ? `any of ${moves.length}` : binOf(side, this.row[side.at]);
    });
    const key = `${part.place}: ${places}`;
    const range = this.ranges.get(key) ?? this.measured(part, free);
    this.ranges.set(key, range);
    return range;
  }

  /**
   * @param {Part} part
   * @param {Move[][]} free
   * @returns {number[][]}
   */
  measured(part, [moves, ...rest]) {
    if (!moves) {
      this.steps++;
      return Array(2).fill(this.question.score(this.row).effects[part.place]);
    }
    const outputs = this.start.scores;
    const [low, high] = [Infinity, -Infinity].map((far) => outputs.map(() => far));
    const isCurved = part.sides.some(({ bins }) => !bins);
    if (isCurved && rest.length && moves.length * rest[0].length > MOST_CELLS) return [high, low];
    for (const { at, value } of moves) {
      this.row[at] = value;
      const range = this.range(part, rest);
      this.row[at] = this.question.row[at];
      for (const output of outputs.keys()) {
        low[output] = Math.min(low[output], range[0][output]);
        high[output] = Math.max(high[output], range[1][output]);
      }
    }
    return [low, high];
  }
}

/**
 * @param {Side} side
 * @param {number} value
 */
function binOf({ bins }, value) {
  return bins?.get(value) ?? `at ${value}`;
}
