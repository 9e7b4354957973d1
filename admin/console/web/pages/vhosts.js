import { href } from '../core/address.js';
import { path, refuseExisting, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { ask, confirm } from '../parts/dialog.js';
import { input, select } from '../parts/fields.js';
import { listing, loadListing } from '../parts/listing.js';
import { figures } from '../parts/table.js';
import { badge, button, heading } from '../parts/widgets.js';

/** @import { Listing, VHost } from '../core/shapes.js' */

/** @type {import('../core/live.js').Page<Listing<VHost>>} */
export const vhosts = {
  section: 'Virtual hosts',
  load: (settings) => loadListing('vhosts', settings),
  view: (list, settings) => [
    heading('Virtual hosts', null, button('New virtual host', () => edit(), 'primary')),
    listing({
      noun: 'virtual hosts',
      advice: 'Clients need one to connect to.',
      columns: [
        { title: 'Name', sort: 'name', cell: (v) => h('a', { href: href('queues', { vhost: v.name }) }, v.name) },
        { title: 'Description', kind: 'minor', cell: (v) => [v.description, ' ', v.tags.map((tag) => badge(tag))] },
        { title: 'Queue type', kind: 'minor', cell: queueType },
        figures('Ready', (v) => v.messages_ready, { sort: 'messages_ready' }),
        figures('Unacked', (v) => v.messages_unacknowledged, { sort: 'messages_unacknowledged', minor: true }),
        { title: '', kind: 'number', cell: (v) => [button('Edit', () => edit(v), 'quiet'), button('Delete', () => remove(v), 'quiet')] },
      ],
    }, list, settings),
  ],
};

/** @param {VHost} [v] */
const queueType = (v) => (v?.default_queue_type === 'quorum' ? 'quorum' : 'classic');

/** @param {VHost} [existing] */
function edit(existing) {
  const body = [
    !existing && input('Name', 'name', { required: true }),
    input('Description', 'description', { value: existing?.description }),
    input('Tags', 'tags', { value: existing?.tags.join(', ') }, 'With commas.'),
    select('Default queue type', 'default_queue_type', ['classic', 'quorum'], { value: queueType(existing) }),
  ];
  ask({ title: existing ? 'Edit the virtual host' : 'New virtual host', verb: existing ? 'Save' : 'Create', body }, async (values) => {
    const { name = existing?.name ?? '', ...settings } = values;
    if (!existing) await refuseExisting(path`vhosts/${name}`, `There is already a virtual host named ${name}.`);
    await send('PUT', path`vhosts/${name}`, settings);
    return `Saved the virtual host ${name}.`;
  });
}

/** @param {VHost} v */
function remove({ name }) {
  confirm('Delete', 'virtual host', name, 'All its queues, messages, exchanges and permissions will be lost, and its connections closed.', async () => {
    await send('DELETE', path`vhosts/${name}`);
    return `Deleted the virtual host ${name}.`;
  });
}
