// What surrounds every page: the navigation, alarms, and word of a failed load.

import { address, href } from '../core/address.js';
import { ApiError, explain, forgetLogin } from '../core/api.js';
import { h, valueOf } from '../core/dom.js';
import { bytes, compact } from '../core/format.js';
import { hasTag, state } from '../core/live.js';
import { brand, button, empty, options } from './widgets.js';

/** Each entry has its page, its title, and the tag that it needs. */
const sections = [
  ['overview', 'Overview'],
  ['queues', 'Queues'],
  ['exchanges', 'Exchanges'],
  ['routing', 'Routing'],
  ['connections', 'Connections'],
  ['policies', 'Policies', 'policymaker'],
  ['users', 'Users', 'administrator'],
  ['vhosts', 'Virtual hosts', 'administrator'],
  ['definitions', 'Definitions', 'administrator'],
];

const themeKey = 'leveret.theme';
const { dataset } = document.documentElement;
dataset.theme = localStorage.getItem(themeKey) ?? 'auto';

/** @param {Event} event */
function setTheme(event) {
  dataset.theme = valueOf(event);
  localStorage.setItem(themeKey, dataset.theme);
}

function signOut() {
  forgetLogin();
  document.body.replaceChildren();
  location.reload(); // which drops all that was loaded
}

/** @param {import('../core/live.js').Page<unknown>} page */
export function shell(page) {
  return h('div.shell', { key: 'shell' },
    h('aside',
      brand(),
      h('nav', { 'aria-label': 'Pages' }, sections.map(([name, title, tag]) => {
        const total = state.overview?.object_totals[name];
        return (!tag || hasTag(tag)) && h('a', { href: href(name), 'aria-current': title === page.section && 'page' },
          title, total !== undefined && h('small', compact(total)));
      })),
      h('footer',
        h('span.who', { title: 'Signed in' }, state.user?.name),
        h('select', { 'aria-label': 'Theme', value: dataset.theme, onchange: setTheme },
          options([['auto', 'Auto'], ['light', 'Light'], ['dark', 'Dark']])),
        button('Sign out', signOut))),
    h('main', { tabindex: -1 }, alarms(), h('div.page', { key: state.subject }, content(page))));
}

/** @param {string} title @param {string} text */
const banner = (title, text) => h('p.banner', { role: 'alert' }, h('strong', title), ' ', text);

function alarms() {
  const { node } = state;
  return [
    state.alarmed && banner('Alarm.', 'Publishers are blocked, because the broker is short of memory or disk space.'),
    node?.mem_alarm && banner('Memory alarm.', 'Publishers are blocked until the broker has freed memory.'),
    node?.disk_free_alarm && banner('Disk alarm.',
      `${bytes(node.disk_free)} is free, and publishers are blocked until more than ${bytes(node.disk_free_limit)} is.`),
  ];
}

/** @param {import('../core/live.js').Page<unknown>} page */
function content(page) {
  const { data, error } = state;
  if (data !== undefined) {
    return [error !== undefined && banner('This page is out of date.', explain(error)), page.view(data, address().settings)];
  }
  if (error instanceof ApiError && error.status === 404) {
    return empty('Not found', 'It may have been deleted or closed. This page will show it if it comes back.');
  }
  return error === undefined ? h('p.loading', 'Loading…') : empty('This page cannot be shown', explain(error));
}
