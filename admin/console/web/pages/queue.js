import { go } from '../core/address.js';
import { get, path, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, count, plural, rate } from '../core/format.js';
import { rateOf } from '../core/shapes.js';
import { bindings } from '../parts/bindings.js';
import { confirm } from '../parts/dialog.js';
import { messages, peek } from '../parts/messages.js';
import { publish } from '../parts/publish.js';
import { table } from '../parts/table.js';
import { Traffic } from '../parts/traffic.js';
import { badge, button, card, empty, facts, features, heading, link, tableFacts, tiles } from '../parts/widgets.js';

/** @import { Binding, Consumer, Message, Queue } from '../core/shapes.js' */
/** @typedef {{ q: Queue, inbound: Binding[], front: Message[] | import('../core/api.js').ApiError, traffic: Traffic }} Data */

const maxConsumersShown = 100;

/** @type {import('../core/live.js').Page<Data>} */
export const queue = {
  section: 'Queues',
  async load({ vhost = '/', name = '', count: wanted }, previous, polling) {
    const kept = polling ? previous : undefined; // messages must not move while they are being read
    const traffic = previous?.traffic ?? new Traffic();
    const [q, inbound, front] = await Promise.all([
      get(path`queues/${vhost}/${name}`, traffic.query()),
      kept?.inbound ?? get(path`queues/${vhost}/${name}/bindings`),
      kept?.front ?? peek(vhost, name, wanted),
    ]);
    traffic.add(q, q);
    return { q, inbound, front, traffic };
  },
  view: ({ q, inbound, front, traffic }) => [
    heading(q.name, [`A ${q.type} queue in virtual host ${q.vhost} `, features(q)],
      button('Publish', () => publish(q.vhost, '', q.name)),
      button('Purge', () => purge(q), 'danger'),
      button('Delete', () => remove(q), 'danger')),
    tiles([
      ['Ready', count(q.messages_ready)],
      ['Unacked', count(q.messages_unacknowledged)],
      ['Size', bytes(q.message_bytes)],
      ['Published', rate(rateOf(q, 'publish')), '/s'],
      ['Delivered', rate(rateOf(q, 'deliver_get')), '/s'],
      ['Consumers', count(q.consumers)],
    ]),
    traffic.view(),
    messages(q, front),
    h('div.columns',
      bindings('Bindings', { vhost: q.vhost, destination: q.name, destination_type: 'queue' }, inbound),
      card('Consumers', null, consumers(q.consumer_details ?? []))),
    card('Settings', null, facts([
      ['Durable', q.durable ? 'yes' : 'no'],
      ...tableFacts(q.arguments),
      ['Policy', q.policy],
      ['Operator policy', q.operator_policy],
      ...tableFacts(q.effective_policy_definition),
    ])),
  ],
};

/** @param {Consumer[]} list */
function consumers(list) {
  if (list.length === 0) return empty('No consumers', 'Messages wait here until one subscribes.');
  return [
    table([
      { title: 'Connection', cell: (c) => link('connection', c.channel_details.connection_name) },
      { title: 'Tag', cell: (c) => [!c.active && badge('waiting'), !c.ack_required && badge('auto-ack'), c.consumer_tag] },
      { title: 'Prefetch', kind: 'number', cell: (c) => c.prefetch_count || 'none' },
    ], list.slice(0, maxConsumersShown), (c) => [c.channel_details, c.consumer_tag]),
    list.length > maxConsumersShown && h('p.note', `These are the first ${maxConsumersShown} of ${count(list.length)}.`),
  ];
}

/** @param {Queue} q */
function purge({ vhost, name, messages_ready: ready = 0 }) {
  confirm('Purge', 'queue', name, `All its ready messages will be lost. It now has ${count(ready)}.`, async () => {
    await send('DELETE', path`queues/${vhost}/${name}/contents`);
    return `Purged ${name}.`;
  });
}

/** @param {Queue} q */
function remove({ vhost, name, messages: held = 0, consumers: subscribed = 0 }) {
  const consequence = `Its messages and bindings will be lost. It now has ${plural(held, 'message')} and ${plural(subscribed, 'consumer')}.`;
  confirm('Delete', 'queue', name, consequence, async () => {
    await send('DELETE', path`queues/${vhost}/${name}`);
    go('queues');
    return `Deleted the queue ${name}.`;
  });
}
