import { get, path, refuseExisting, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { parseTable, tableText } from '../core/format.js';
import { hasTag } from '../core/live.js';
import { ask, confirm } from '../parts/dialog.js';
import { input, row, select, tableField, vhostField } from '../parts/fields.js';
import { vhostColumn } from '../parts/listing.js';
import { table } from '../parts/table.js';
import { button, card, empty, heading, pairs } from '../parts/widgets.js';

/** @import { Policy } from '../core/shapes.js' */

const queueTargets = ['queues', 'classic_queues', 'quorum_queues'];
const ordinary = {
  path: 'policies', title: 'Policies', noun: 'policy', tag: 'policymaker', targets: [...queueTargets, 'exchanges', 'all'],
  advice: 'A policy sets a TTL, a limit or a dead-letter exchange on all that match its pattern.',
};
const operator = {
  path: 'operator-policies', title: 'Operator policies', noun: 'operator policy', tag: 'administrator', targets: queueTargets,
  advice: 'An operator policy sets limits that neither clients nor other policies can raise.',
};

/** @typedef {typeof ordinary} Kind */

/** @type {import('../core/live.js').Page<Policy[][]>} */
export const policies = {
  section: 'Policies',
  load: () => Promise.all([get(ordinary.path), get(operator.path)]),
  view: (lists) => [
    heading('Policies', 'Of the policies that match a queue or an exchange, the one with the highest priority applies.'),
    [ordinary, operator].map((kind, i) => section(kind, lists[i])),
  ],
};

/** @param {Kind} kind @param {Policy[]} list */
function section(kind, list) {
  const allowed = hasTag(kind.tag);
  return card(kind.title, allowed && button(`New ${kind.noun}`, () => edit(kind)),
    list.length === 0 ? empty(`No ${kind.title.toLowerCase()}`, kind.advice) : table([
      { title: 'Name', cell: (p) => p.name },
      vhostColumn(),
      { title: 'Pattern', cell: (p) => h('code', p.pattern) },
      { title: 'Applies to', kind: 'minor', cell: (p) => p['apply-to'] },
      { title: 'Definition', kind: 'wraps', cell: (p) => pairs(p.definition) },
      { title: 'Priority', kind: 'number minor', cell: (p) => p.priority },
      allowed && { title: '', kind: 'number', cell: (p) => [button('Edit', () => edit(kind, p), 'quiet'), button('Delete', () => remove(kind, p), 'quiet')] },
    ], list, (p) => [p.vhost, p.name]));
}

/** @param {Kind} kind @param {Policy} [existing] */
function edit(kind, existing) {
  const body = [
    existing ? h('code.subject', existing.name) : row(input('Name', 'name', { required: true }), vhostField()),
    input('Pattern', 'pattern', { value: existing?.pattern, placeholder: '^orders\\.', required: true }, 'A regular expression for names.'),
    row(
      select('Applies to', 'target', kind.targets, { value: existing?.['apply-to'] }),
      input('Priority', 'priority', { type: 'number', value: existing?.priority ?? 0 })),
    tableField('Definition', 'definition', 'max-length = 10000', existing && tableText(existing.definition)),
  ];
  ask({ title: `${existing ? 'Edit the' : 'New'} ${kind.noun}`, verb: 'Save', body }, async (values) => {
    const { vhost, name } = existing ?? values;
    const target = path`${kind.path}/${vhost}/${name}`;
    if (!existing) await refuseExisting(target, `The name ${name} is taken.`);
    await send('PUT', target, {
      pattern: values.pattern, 'apply-to': values.target, priority: Number(values.priority), definition: parseTable(values.definition),
    });
    return `Saved the ${kind.noun} ${name}.`;
  });
}

/** @param {Kind} kind @param {Policy} policy */
function remove(kind, { vhost, name }) {
  confirm('Delete', kind.noun, name, 'Its settings will stop applying at once.', async () => {
    await send('DELETE', path`${kind.path}/${vhost}/${name}`);
    return `Deleted the ${kind.noun} ${name}.`;
  });
}
