// The address holds the page and all its settings, as in #queues?search=mail&page=2,
// so that any view can be bookmarked. Opening an address only ever reads.

import { queryString } from './api.js';

/** @typedef {Record<string, string | undefined>} Settings */

export function address() {
  const [page, ...query] = location.hash.slice(1).split('?');
  /** @type {Settings} */
  const settings = Object.fromEntries(new URLSearchParams(query.join('?')));
  return { page: page || 'overview', settings };
}

/** @param {string} page @param {import('./api.js').Query} [settings] */
export const href = (page, settings = {}) => `#${page}${queryString(settings)}`;

/** @param {string} page @param {Settings} [settings] */
export function go(page, settings) {
  location.hash = href(page, settings);
}

/** Changes settings of this page, without a step in the history. @param {import('./api.js').Query} changes */
export function adjust(changes) {
  const { page, settings } = address();
  history.replaceState(null, '', href(page, { ...settings, ...changes }));
  dispatchEvent(new HashChangeEvent('hashchange'));
}
