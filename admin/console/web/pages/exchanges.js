import { go } from '../core/address.js';
import { exchangeName, get, path, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { parseTable, rate } from '../core/format.js';
import { rateOf } from '../core/shapes.js';
import { bindings } from '../parts/bindings.js';
import { Chart } from '../parts/chart.js';
import { ask, confirm } from '../parts/dialog.js';
import { checkbox, input, row, select, tableField, vhostField } from '../parts/fields.js';
import { listing, loadListing, rateColumn, vhostColumn, within } from '../parts/listing.js';
import { publish } from '../parts/publish.js';
import { button, card, empty, facts, features, heading, link, tableFacts } from '../parts/widgets.js';

/** @import { Binding, Listing, Resource } from '../core/shapes.js' */

/** @type {import('../core/live.js').Page<Listing<Resource>>} */
export const exchanges = {
  section: 'Exchanges',
  load: (settings) => loadListing(within('exchanges', settings), settings),
  view: (list, settings) => [
    heading('Exchanges', null, button('New exchange', () => declare(settings.vhost), 'primary')),
    listing({
      noun: 'exchanges',
      advice: 'You have no permission in any virtual host.',
      byVHost: true,
      columns: [
        { title: 'Name', sort: 'name', cell: (x) => link('exchange', x.name, x.vhost) },
        vhostColumn(),
        { title: 'Type', sort: 'type', cell: (x) => x.type },
        { title: 'Features', kind: 'minor', cell: features },
        rateColumn('In/s', 'publish_in'),
        rateColumn('Out/s', 'publish_out'),
      ],
    }, list, settings),
  ],
};

/** @type {import('../core/live.js').Page<{ x: Resource, outbound: Binding[], inbound: Binding[], chart: Chart }>} */
export const exchange = {
  section: 'Exchanges',
  async load({ vhost = '/', name = '' }, previous, polling) {
    const target = path`exchanges/${vhost}/${exchangeName(name)}`;
    const kept = polling ? previous : undefined; // there may be very many bindings
    const ends = (/** @type {string} */ end) => (name ? get(`${target}/bindings/${end}`) : []);
    const [x, outbound, inbound] = await Promise.all([get(target), kept?.outbound ?? ends('source'), kept?.inbound ?? ends('destination')]);
    const chart = previous?.chart ?? new Chart('Messages per second', ['In', 'Out'], rate);
    chart.add([rateOf(x, 'publish_in'), rateOf(x, 'publish_out')]);
    return { x, outbound, inbound, chart };
  },
  view: ({ x, outbound, inbound, chart }) => [
    heading(x.name || 'Default exchange', [`An exchange of type ${x.type} in virtual host ${x.vhost} `, features(x)],
      button('Trace a key', () => go('routing', { vhost: x.vhost, exchange: x.name })),
      !x.internal && button('Publish', () => publish(x.vhost, x.name)),
      !exchangeName(x.name).startsWith('amq.') && button('Delete', () => remove(x), 'danger')),
    h('div.columns',
      chart.view(),
      card('Settings', null, facts([['Type', x.type], ['Durable', x.durable ? 'yes' : 'no'], ...tableFacts(x.arguments), ['Policy', x.policy]]))),
    x.name ? [
      bindings('Routes to', { vhost: x.vhost, source: x.name }, outbound),
      bindings('Receives from', { vhost: x.vhost, destination: x.name, destination_type: 'exchange' }, inbound),
    ] : card('Routes to', null, empty('Every queue, by its name', 'The default exchange takes no other bindings.')),
  ],
};

const types = ['direct', 'topic', 'fanout', 'headers', 'x-consistent-hash', 'x-delayed-message'];

/** @param {string} [chosenVHost] */
function declare(chosenVHost) {
  const body = [
    input('Name', 'name', { required: true }),
    row(vhostField(chosenVHost), select('Type', 'type', types)),
    row(checkbox('Durable', 'durable', true), checkbox('Auto-delete', 'autoDelete'), checkbox('Internal', 'internal')),
    tableField('Arguments', 'arguments', 'alternate-exchange = unrouted'),
  ];
  ask({ title: 'New exchange', verb: 'Create', body }, async ({ vhost, name, ...values }) => {
    await send('PUT', path`exchanges/${vhost}/${name}`, {
      type: values.type,
      durable: Boolean(values.durable),
      auto_delete: Boolean(values.autoDelete),
      internal: Boolean(values.internal),
      arguments: parseTable(values.arguments),
    });
    go('exchange', { vhost, name });
    return `Declared the exchange ${name}.`;
  });
}

/** @param {Resource} x */
function remove({ vhost, name }) {
  confirm('Delete', 'exchange', name, 'Its bindings will be lost, and publishing to it will fail.', async () => {
    await send('DELETE', path`exchanges/${vhost}/${name}`);
    go('exchanges');
    return `Deleted the exchange ${name}.`;
  });
}
