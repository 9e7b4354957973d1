// Small pieces that many pages use.

import { href } from '../core/address.js';
import { h } from '../core/dom.js';
import { field } from '../core/format.js';

/** @import { Child } from '../core/dom.js' */
/** @import { Resource, Table } from '../core/shapes.js' */

export const brand = () => h('div.brand', h('img', { src: 'console/logo.svg', alt: '' }), 'Leveret');

/** @param {string} label @param {() => unknown} onclick @param {'primary' | 'danger' | 'quiet'} [kind] */
export const button = (label, onclick, kind) => h('button', { type: 'button', class: kind, onclick }, label);

/** @param {(string | string[])[]} choices each a value, or a value and its label */
export const options = (choices) => choices.map((choice) => {
  const [value, label = value] = [choice].flat();
  return h('option', { key: value, value }, label);
});

/** @param {string} title @param {Child} about @param {Child[]} actions */
export const heading = (title, about, ...actions) =>
  h('header.heading', h('div', h('h1', title), h('div.about', about)), h('div.actions', actions));

/** @param {string} title @param {Child} actions @param {Child[]} content */
export const card = (title, actions, ...content) =>
  h('section.card', { 'aria-label': title }, h('header', h('h2', title), h('div.actions', actions)), content);

/** @param {string} title @param {string} advice */
export const empty = (title, advice) => h('div.empty', h('strong', title), h('p', advice));

/** @param {Child} text @param {'good' | 'warn'} [tone] */
export const badge = (text, tone) => h('span.badge', { class: tone }, text);

/** @param {Child} text */
export const faint = (text) => h('span.faint', text);

/** @param {[string, string, string?][]} figures each a label, a value and a unit */
export const tiles = (figures) => h('dl.tiles', figures.map(([label, value, unit]) =>
  h('div', h('dt', label), h('dd', value, unit && h('small', unit)))));

/** @param {[string, Child][]} rows those with no value are left out */
export const facts = (rows) => h('dl.facts', rows.map(([label, value]) => value && [h('dt', label), h('dd', value)]));

/** @param {Table} [table] @returns {[string, Child][]} */
export const tableFacts = (table = {}) => Object.entries(table).map(([name, value]) => [name, h('code', field(value))]);

/** @param {Table} [table] */
export const pairs = (table = {}) => Object.entries(table).map(([name, value]) => badge(`${name}: ${field(value)}`));

/** @param {string} page @param {string} name @param {string} [vhost] @param {string} [label] */
export const link = (page, name, vhost, label = name || '(default)') =>
  h('a', { href: href(page, { vhost, name }), title: label }, label);

/** Short names for the arguments that are worth a badge. */
const notable = Object.entries({
  'x-message-ttl': 'TTL',
  'x-expires': 'expires',
  'x-max-length': 'max length',
  'x-max-length-bytes': 'max bytes',
  'x-dead-letter-exchange': 'DLX',
  'x-max-priority': 'priority',
  'x-single-active-consumer': 'single active',
  'alternate-exchange': 'alternate',
});

/** What sets a queue or an exchange apart from a plain durable one. @param {Resource} resource */
export const features = (resource) => [
  !resource.durable && badge('transient'),
  resource.exclusive && badge('exclusive'),
  resource.auto_delete && badge('auto-delete'),
  resource.internal && badge('internal'),
  notable.map(([name, label]) =>
    name in resource.arguments && h('span.badge', { title: `${name}: ${field(resource.arguments[name])}` }, label)),
  resource.policy && badge(`policy: ${resource.policy}`, 'good'),
];
