// The controls of forms.

import { h } from '../core/dom.js';
import { state } from '../core/live.js';
import { options } from './widgets.js';

/** @import { Attributes, Child } from '../core/dom.js' */

/** @param {string} label @param {Child} control @param {string} [hint] */
const labelled = (label, control, hint) => h('label.field', h('span', label), control, hint && h('small', hint));

/** @param {string} label @param {string} name @param {Attributes} [attributes] @param {string} [hint] */
export const input = (label, name, attributes, hint) =>
  labelled(label, h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes }), hint);

/** @param {string} label @param {string} name @param {Attributes} [attributes] @param {string} [hint] */
export const textarea = (label, name, attributes, hint) =>
  labelled(label, h('textarea', { name, rows: 2, spellcheck: 'false', ...attributes }), hint);

/** @param {string} label @param {string} name @param {(string | string[])[]} choices @param {Attributes} [attributes] */
export const select = (label, name, choices, attributes) => labelled(label, h('select', { name, ...attributes }, options(choices)));

/** @param {string} label @param {string} name */
export const checkbox = (label, name, checked = false) => h('label.check', h('input', { type: 'checkbox', name, checked }), label);

/** A field for what parseTable reads. @param {string} label @param {string} name @param {string} example */
export const tableField = (label, name, example, value = '') =>
  textarea(label, name, { placeholder: example, value, rows: Math.max(value.split('\n').length, 2) }, 'One name = value on each line.');

export const vhostNames = () => state.vhosts.map((vhost) => vhost.name);

/** @param {string} [value] */
export const vhostField = (value) => select('Virtual host', 'vhost', vhostNames(), { value, required: true });

/** @param {Child[]} fields */
export const row = (...fields) => h('div.row', fields);
