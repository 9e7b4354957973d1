const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const fine = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (n = 0) => whole.format(n);

export const compact = (n = 0) => short.format(n);

export const rate = (n = 0) => (n < 10 ? fine : whole).format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export function bytes(n = 0) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${rate(n / 1024 ** power)} ${units[power]}`;
}

export function duration(ms = 0) {
  const minutes = Math.floor(ms / 60_000);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${Math.floor(hours / 24)} d ${hours % 24} h`;
  if (hours > 0) return `${hours} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${Math.max(Math.floor(ms / 1000), 0)} s`;
}

/** A value of an AMQP table, on one line. @param {unknown} value */
export const field = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

/** Writes a table in the form that parseTable reads. @param {Record<string, unknown>} table */
export const tableText = (table) =>
  Object.entries(table).map(([name, value]) => `${name} = ${JSON.stringify(value)}`).join('\n');

/** Reads lines of `name = value`. A value is JSON if it can be, and otherwise text. */
export function parseTable(text = '') {
  const lines = text.split('\n').filter((line) => line.trim());
  return Object.fromEntries(lines.map((line) => {
    const at = line.indexOf('=');
    if (at < 1) throw new Error(`“${line.trim()}” is not in the form name = value.`);
    return [line.slice(0, at).trim(), parseValue(line.slice(at + 1).trim())];
  }));
}

/** @param {string} text @returns {unknown} */
function parseValue(text) {
  try {
    const value = JSON.parse(text);
    // A long id would lose its last digits as a number.
    return Number.isInteger(value) && !Number.isSafeInteger(value) ? text : value;
  } catch {
    return text;
  }
}
