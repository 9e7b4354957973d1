// A table that the broker searches, sorts and pages, so that its cost here does not
// depend on how many objects there are.

import { adjust } from '../core/address.js';
import { ApiError, get, path } from '../core/api.js';
import { h, valueOf } from '../core/dom.js';
import { count, rate } from '../core/format.js';
import { state } from '../core/live.js';
import { rateOf } from '../core/shapes.js';
import { vhostNames } from './fields.js';
import { figures, plainHeader, table } from './table.js';
import { empty, options } from './widgets.js';

/** @import { Settings } from '../core/address.js' */
/** @import { Listing, Stats } from '../core/shapes.js' */
/** @import { Column } from './table.js' */

const pageSize = 50;

/** The path of a list, within a virtual host if one is chosen. @param {string} kind @param {Settings} settings */
export const within = (kind, { vhost }) => (vhost ? path`${kind}/${vhost}` : kind);

/** @param {string} target @param {Settings} settings */
export async function loadListing(target, { search, sort = 'name', reverse, page = '1' }) {
  const query = { page_size: pageSize, name: search || undefined, sort, sort_reverse: reverse === 'true' };
  try {
    return await get(target, { ...query, page });
  } catch (error) {
    // The list may have shrunk to fewer pages.
    if (error instanceof ApiError && error.status === 400 && page !== '1') return get(target, { ...query, page: 1 });
    throw error;
  }
}

/**
 * @template {{ name: string, vhost?: string }} T
 * @param {{ noun: string, advice: string, byVHost?: boolean, columns: (Column<T> | false)[] }} spec
 * @param {Listing<T>} list @param {Settings} settings
 */
export function listing({ noun, advice, byVHost, columns }, list, settings) {
  const { search = '', vhost = '' } = settings;
  return h('section.card',
    h('header',
      h('div.actions',
        h('input', {
          type: 'search', value: search, placeholder: `Search ${noun} (press /)`, 'aria-label': `Search ${noun}`,
          oninput: (event) => adjust({ search: valueOf(event) || undefined, page: undefined }),
        }),
        byVHost && state.vhosts.length > 1 && h('select', {
          value: vhost, 'aria-label': 'Virtual host',
          onchange: (event) => adjust({ vhost: valueOf(event) || undefined, page: undefined }),
        }, options([['', 'All virtual hosts'], ...vhostNames()]))),
      list.items.length > 0 && pager(list)),
    list.items.length > 0
      ? table(columns, list.items, (item) => [item.vhost, item.name], (column) => sortingHeader(column, settings))
      : empty(search ? `No ${noun} match “${search}”` : `No ${noun}`, search ? 'The search looks for a part of the name.' : advice));
}

/** @param {Listing<unknown>} list */
function pager({ items, page, page_count: pages, filtered_count: total }) {
  const first = (page - 1) * pageSize + 1;
  /** A button that was really disabled would lose the focus. @param {string} label @param {string} sign @param {number} to */
  const turn = (label, sign, to) => {
    const possible = to >= 1 && to <= pages;
    return h('button', { 'aria-label': label, 'aria-disabled': !possible && 'true', onclick: () => possible && adjust({ page: to }) }, sign);
  };
  return h('div.actions.pager',
    h('span', `${count(first)}–${count(first + items.length - 1)} of ${count(total)}`),
    pages > 1 && [turn('Previous page', '‹', page - 1), turn('Next page', '›', page + 1)]);
}

/** @param {{ title: string, kind?: string, sort?: string }} column @param {Settings} settings */
function sortingHeader(column, { sort = 'name', reverse }) {
  if (!column.sort) return plainHeader(column);
  const current = column.sort === sort;
  // Of figures, the largest are the interesting ones.
  const next = current ? reverse !== 'true' : column.kind?.startsWith('number');
  return h('th', { class: column.kind, scope: 'col', 'aria-sort': current && (reverse === 'true' ? 'descending' : 'ascending') },
    h('button', { onclick: () => adjust({ sort: column.sort, reverse: next || undefined, page: undefined }) }, column.title));
}

/** @returns {Column<{ vhost: string }> | false} */
export const vhostColumn = () => state.vhosts.length > 1 && { title: 'Virtual host', sort: 'vhost', kind: 'minor', cell: (item) => item.vhost };

/** @param {string} title @param {string} name of a counter in message_stats @returns {Column<{ message_stats?: Stats }>} */
export const rateColumn = (title, name) =>
  figures(title, (item) => rateOf(item, name), { sort: `message_stats.${name}_details.rate`, format: rate, minor: true });
