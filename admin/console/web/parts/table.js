import { h } from '../core/dom.js';
import { count } from '../core/format.js';
import { faint } from './widgets.js';

/** @import { Child } from '../core/dom.js' */

/**
 * A column's kind is its class: a `number` is aligned right, and a narrow window
 * leaves out one that is `minor`. `sort` is the API's name for its field.
 * @template T
 * @typedef {{ title: string, cell: (item: T) => Child, kind?: string, sort?: string }} Column
 */

/**
 * @template T
 * @param {(Column<T> | false)[]} allColumns @param {T[]} items @param {(item: T) => unknown} identity
 * @param {(column: Column<T>) => import('../core/dom.js').Tag} [header]
 */
export function table(allColumns, items, identity, header = plainHeader) {
  const columns = allColumns.filter((column) => column !== false);
  return h('div.scroll', h('table',
    h('thead', h('tr', columns.map(header))),
    h('tbody', items.map((item) =>
      h('tr', { key: JSON.stringify(identity(item)) }, columns.map(({ kind, cell }) => h('td', { class: kind }, cell(item))))))));
}

/** @param {{ title: string, kind?: string }} column */
export const plainHeader = ({ title, kind }) => h('th', { class: kind, scope: 'col' }, title);

/**
 * A column of figures, in which zeroes recede.
 * @template T
 * @param {string} title @param {(item: T) => number | undefined} value
 * @param {{ sort?: string, format?: (n: number) => string, minor?: boolean }} [how]
 * @returns {Column<T>}
 */
export const figures = (title, value, { sort, format = count, minor } = {}) => ({
  title,
  sort,
  kind: minor ? 'number minor' : 'number',
  cell: (item) => (value(item) ? format(value(item) ?? 0) : faint('0')),
});
