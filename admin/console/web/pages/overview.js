import { get } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, count, duration, rate } from '../core/format.js';
import { state } from '../core/live.js';
import { rateOf } from '../core/shapes.js';
import { rateColumn } from '../parts/listing.js';
import { figures, table } from '../parts/table.js';
import { Traffic } from '../parts/traffic.js';
import { card, empty, facts, heading, link, tiles } from '../parts/widgets.js';

/** @import { Listing, Overview, Queue } from '../core/shapes.js' */

const traffic = new Traffic();

/** Every page needs this, for the navigation's counts. @returns {Promise<Overview>} */
export async function loadOverview() {
  const broker = await get('overview', traffic.query());
  traffic.add(broker, broker.queue_totals);
  return broker;
}

/** @type {import('../core/live.js').Page<Listing<Queue>>} */
export const overview = {
  section: 'Overview',
  load: () => get('queues', { page: 1, page_size: 7, sort: 'messages', sort_reverse: true }),
  view({ items }) {
    const broker = /** @type {Overview} */ (state.overview);
    return [
      heading('Overview', `${broker.cluster_name} · Leveret ${broker.product_version}`),
      tiles([
        ['Published', rate(rateOf(broker, 'publish')), '/s'],
        ['Delivered', rate(rateOf(broker, 'deliver_get')), '/s'],
        ['Ready', count(broker.queue_totals?.messages_ready)],
        ['Unacked', count(broker.queue_totals?.messages_unacknowledged)],
        ['Consumers', count(broker.object_totals.consumers)],
        ['Unroutable', rate(rateOf(broker, 'drop_unroutable') + rateOf(broker, 'return_unroutable')), '/s'],
      ]),
      traffic.view(),
      h('div.columns', card('Longest queues', null, longest(items)), card('Node', null, node(broker))),
    ];
  },
};

/** @param {Queue[]} queues */
function longest(queues) {
  if (queues.length === 0) return empty('No queues yet', 'They appear here as soon as a client declares them.');
  return table([
    { title: 'Queue', cell: (q) => link('queue', q.name, q.vhost) },
    figures('Messages', (q) => q.messages),
    rateColumn('In/s', 'publish'),
    rateColumn('Out/s', 'deliver_get'),
    figures('Consumers', (q) => q.consumers),
  ], queues, (q) => [q.vhost, q.name]);
}

/** @param {number} used @param {number} limit @param {(n: number) => string} format */
const gauge = (used, limit, format) =>
  h('span.gauge', `${format(used)} of ${format(limit)}`, h('meter', { max: limit, high: 0.85 * limit, value: used }));

/** @param {Overview} broker */
function node({ listeners = [], object_totals: totals }) {
  const n = state.node;
  return facts([
    ['Up for', n && duration(n.uptime)],
    ['Memory', n && gauge(n.mem_used, n.mem_limit, bytes)],
    ['Open files', n && gauge(n.fd_used, n.fd_total, count)],
    ['Free disk', n && `${bytes(n.disk_free)}; publishers are blocked below ${bytes(n.disk_free_limit)}`],
    ['Channels', count(totals.channels)],
    ...listeners.map((l) => /** @type {[string, string]} */ ([l.protocol.toUpperCase(), `${l.ip_address}, port ${l.port}`])),
  ]);
}
