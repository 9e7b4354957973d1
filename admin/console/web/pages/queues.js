import { go } from '../core/address.js';
import { path, send } from '../core/api.js';
import { parseTable } from '../core/format.js';
import { ask } from '../parts/dialog.js';
import { checkbox, input, row, select, tableField, vhostField } from '../parts/fields.js';
import { listing, loadListing, rateColumn, vhostColumn, within } from '../parts/listing.js';
import { figures } from '../parts/table.js';
import { badge, button, features, heading, link } from '../parts/widgets.js';

/** @import { Listing, Queue } from '../core/shapes.js' */

/** @type {import('../core/live.js').Page<Listing<Queue>>} */
export const queues = {
  section: 'Queues',
  load: (settings) => loadListing(within('queues', settings), settings),
  view: (list, settings) => [
    heading('Queues', null, button('New queue', () => declare(settings.vhost), 'primary')),
    listing({
      noun: 'queues',
      advice: 'Clients usually declare their own, or you can make one with “New queue”.',
      byVHost: true,
      columns: [
        { title: 'Name', sort: 'name', cell: (q) => link('queue', q.name, q.vhost) },
        vhostColumn(),
        { title: 'Features', kind: 'minor', cell: (q) => [q.type !== 'classic' && badge(q.type), features(q)] },
        figures('Ready', (q) => q.messages_ready, { sort: 'messages_ready' }),
        figures('Unacked', (q) => q.messages_unacknowledged, { sort: 'messages_unacknowledged' }),
        rateColumn('In/s', 'publish'),
        rateColumn('Out/s', 'deliver_get'),
        figures('Consumers', (q) => q.consumers, { sort: 'consumers', minor: true }),
      ],
    }, list, settings),
  ],
};

/** @param {string} [chosenVHost] */
function declare(chosenVHost) {
  const number = { type: 'number', min: 0 };
  const body = [
    input('Name', 'name', { required: true }),
    row(vhostField(chosenVHost), select('Type', 'type', [['', 'default'], 'classic', 'quorum'])),
    row(checkbox('Durable', 'durable', true), checkbox('Delete after its last consumer', 'autoDelete')),
    row(input('Message TTL, in ms', 'ttl', number), input('Maximum length', 'length', number)),
    input('Dead-letter exchange', 'dlx'),
    tableField('Other arguments', 'arguments', 'x-max-priority = 5'),
  ];
  ask({ title: 'New queue', verb: 'Create', body }, async ({ vhost, name, ...values }) => {
    await send('PUT', path`queues/${vhost}/${name}`, {
      durable: Boolean(values.durable),
      auto_delete: Boolean(values.autoDelete),
      arguments: {
        'x-queue-type': values.type || undefined,
        'x-message-ttl': values.ttl ? Number(values.ttl) : undefined,
        'x-max-length': values.length ? Number(values.length) : undefined,
        'x-dead-letter-exchange': values.dlx || undefined,
        ...parseTable(values.arguments),
      },
    });
    go('queue', { vhost, name });
    return `Declared the queue ${name}.`;
  });
}
