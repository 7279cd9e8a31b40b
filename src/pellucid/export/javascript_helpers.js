// How exported JavaScript reads a row. Each export gets a copy of the functions that it uses,
// which may call only those before them.

/** @param {unknown} value */
export function isGap(value) {
  return value === null || value === undefined || Number.isNaN(value);
}

/** @type {(message: string, value: unknown) => never} */
export function fail(message, value) {
  const text = typeof value === "string" ? JSON.stringify(value) : String(value);
  throw new RangeError(message + (isGap(value) ? "a gap" : text));
}

/**
 * Only a row's own keys count, so that a column may be called "constructor".
 * @type {(row: any, name: string) => unknown}
 */
export function valueIn(row, name) {
  const isMap = row instanceof Map;
  if (!(isMap ? row.has(name) : Object.hasOwn(row, name))) fail("The row lacks the column ", name);
  return isMap ? row.get(name) : row[name];
}

/**
 * `Number` alone would take "" and [] for zero.
 * @type {(row: unknown, name: string) => number}
 */
export function readNumber(row, name) {
  const value = valueIn(row, name);
  if (isGap(value)) return NaN;
  if (["number", "bigint", "boolean"].includes(typeof value)) return Number(value);
  const text = typeof value === "string" ? value.trim().toLowerCase() : "";
  if (/^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$/.test(text)) {
    return Number(text.replace(/inf\w*/, "Infinity"));
  }
  return fail(`Column ${JSON.stringify(name)} should hold numbers, but has `, value);
}

/**
 * As Python spells it.
 * @param {number} number
 */
export function numberText(number) {
  const size = Math.abs(number);
  if (size === 0 || (size >= 1e-4 && size < 1e16)) return String(number);
  const text = number.toExponential().replace("Infinity", "inf");
  return text.replace(/(e[+-])(\d)$/, "$10$2");
}

/**
 * A level's spelling: 1, 1n and "1" are one level.
 * @type {(row: unknown, name: string) => string | number}
 */
export function readLevel(row, name) {
  const value = valueIn(row, name);
  const column = `Column ${JSON.stringify(name)}`;
  if (isGap(value)) return NaN;
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "string" || typeof value === "bigint") return String(value);
  if (typeof value !== "number") fail(`${column} should hold text or numbers, but has `, value);
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
    fail(`${column} needs text or a BigInt for a code that may have lost digits, as has `, value);
  }
  return numberText(value);
}

/**
 * The text "2.0" is the level 2, unless it is itself one of the `dotted` levels.
 * @type {(level: any, ...dotted: string[]) => any}
 */
export function asCode(level, ...dotted) {
  return isGap(level) || dotted.includes(level) ? level : level.replace(/^(-?\d+)\.0+$/, "$1");
}

/**
 * A flag is a flag however it is stored.
 * @type {(level: any, levels: [string, string][]) => any}
 */
export function asFlag(level, levels) {
  return isGap(level) ? level : (new Map(levels).get(asCode(level).toLowerCase()) ?? "other");
}

/**
 * ISO 8601 text, to the microsecond, as seconds since 1970. A `Date` is a moment, and so suits only
 * a column that had a time zone. The machine's own zone is never used.
 * @type {(row: unknown, name: string, zoned?: boolean) => number}
 */
export function readDate(row, name, zoned = false) {
  const value = valueIn(row, name);
  const column = `Column ${JSON.stringify(name)}`;
  const text = value instanceof Date ? value.toJSON() : value;
  if (isGap(text)) return NaN;
  const pattern =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d+))?)?(Z|[+-]\d\d(?::?\d\d)?)?)?$/;
  const [, day, time = "00:00", seconds = ":00", fraction = "", zone] =
    pattern.exec(String(text)) ?? [];
  const offset = zone?.replace(
    /^(.\d\d):?(\d\d)?$/,
    (_, hours, rest) => `${hours}:${rest ?? "00"}`,
  );
  const milliseconds = Date.parse(`${day}T${time}${seconds}${offset ?? "Z"}`);
  // Engines take the 30th of February for a day in March.
  if (!day || isGap(milliseconds) || !new Date(day).toJSON().startsWith(day)) {
    fail(`${column} should hold dates such as "2024-03-31", but has `, value);
  }
  if (zoned !== (zone !== undefined)) {
    fail(`${column} had ${zoned ? "a" : "no"} time zone in training, unlike `, text);
  }
  return Number(BigInt(milliseconds) * 1000n + BigInt(fraction.padEnd(6, "0").slice(0, 6))) / 1e6;
}

/**
 * A number of seconds, to the microsecond.
 * @type {(row: unknown, name: string) => number}
 */
export function readDuration(row, name) {
  return Math.round(readNumber(row, name) * 1e6) / 1e6;
}

/**
 * With no more parts than it needs.
 * @param {number} seconds
 */
export function timeText(seconds) {
  const whole = Math.floor(seconds);
  const text = new Date(1000 * whole).toJSON().slice(0, 19).replace("T", " ");
  const fraction = (seconds - whole).toFixed(6).slice(1);
  if (Number(fraction)) return text + fraction.replace(/000$/, "");
  return text.replace(/( 00:00)?:00$/, "");
}

/** @param {unknown} value */
export function gapAsNull(value) {
  return isGap(value) ? null : value;
}
