import { go } from '../core/address.js';
import { get, path, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, duration, field } from '../core/format.js';
import { Chart } from '../parts/chart.js';
import { confirm } from '../parts/dialog.js';
import { listing, loadListing, rateColumn, vhostColumn } from '../parts/listing.js';
import { figures, table } from '../parts/table.js';
import { badge, button, card, empty, facts, heading, link } from '../parts/widgets.js';

/** @import { Channel, Connection, Listing } from '../core/shapes.js' */

/** @param {Connection} c @param {string} name */
const property = (c, name) => field(c.client_properties?.[name] ?? '');

/** @param {Connection} c */
const status = (c) => [badge(c.state, c.state === 'running' ? 'good' : 'warn'), c.ssl && badge('TLS')];

/** @type {import('../core/live.js').Page<Listing<Connection>>} */
export const connections = {
  section: 'Connections',
  load: (settings) => loadListing(settings.vhost ? path`vhosts/${settings.vhost}/connections` : 'connections', settings),
  view: (list, settings) => [
    heading('Connections', null),
    listing({
      noun: 'connections',
      advice: 'Clients appear here while they are connected.',
      byVHost: true,
      columns: [
        { title: 'Address', sort: 'name', cell: (c) => link('connection', c.name, undefined, c.name.split(' -> ')[0]) },
        { title: 'Client', cell: (c) => property(c, 'connection_name') || property(c, 'product') },
        { title: 'User', sort: 'user', kind: 'minor', cell: (c) => c.user },
        vhostColumn(),
        { title: 'State', sort: 'state', cell: status },
        figures('Channels', (c) => c.channels, { sort: 'channels', minor: true }),
        figures('In/s', (c) => c.recv_oct_details?.rate, { sort: 'recv_oct_details.rate', format: bytes, minor: true }),
        figures('Out/s', (c) => c.send_oct_details?.rate, { sort: 'send_oct_details.rate', format: bytes, minor: true }),
        { title: 'Age', kind: 'number minor', cell: (c) => duration(Date.now() - c.connected_at) },
      ],
    }, list, settings),
  ],
};

/** @type {import('../core/live.js').Page<{ c: Connection, channels: Channel[], chart: Chart }>} */
export const connection = {
  section: 'Connections',
  async load({ name = '' }, previous) {
    const [c, channels] = await Promise.all([get(path`connections/${name}`), get(path`connections/${name}/channels`)]);
    const chart = previous?.chart ?? new Chart('Bytes per second', ['From the client', 'To the client'], bytes);
    chart.add([c.recv_oct_details?.rate ?? 0, c.send_oct_details?.rate ?? 0]);
    return { c, channels, chart };
  },
  view: ({ c, channels, chart }) => [
    heading(property(c, 'connection_name') || c.name, [`A connection to virtual host ${c.vhost} `, status(c)], button('Close', () => close(c), 'danger')),
    h('div.columns', chart.view(), card('Client', null, facts([
      ['Addresses', c.name],
      ['User', c.user],
      ['Protocol', c.protocol],
      ['Library', ['product', 'version', 'platform'].map((name) => property(c, name)).join(' ').trim()],
      ['Heartbeat', c.timeout ? `${c.timeout} s` : 'none'],
      ['Connected', new Date(c.connected_at).toLocaleString()],
    ]))),
    card('Channels', null, channels.length === 0 ? empty('No channels', 'The client has none open.') : table([
      { title: 'Number', cell: (ch) => ch.number },
      { title: 'Mode', cell: (ch) => [ch.confirm && badge('confirms'), ch.transactional && badge('transactions')] },
      figures('Consumers', (ch) => ch.consumer_count),
      figures('Prefetch', (ch) => ch.prefetch_count, { minor: true }),
      figures('Unacked', (ch) => ch.messages_unacknowledged),
      rateColumn('Published/s', 'publish'),
      rateColumn('Delivered/s', 'deliver_get'),
    ], channels, (ch) => ch.number)),
  ],
};

/** @param {Connection} c */
function close({ name }) {
  confirm('Close', 'connection', name, 'Its unacked messages will be requeued, and its exclusive queues deleted.', async () => {
    await send('DELETE', path`connections/${name}`);
    go('connections');
    return 'Closed the connection.';
  });
}
