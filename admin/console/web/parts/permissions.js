import { path, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { ask, confirm } from './dialog.js';
import { input, vhostField } from './fields.js';
import { table } from './table.js';
import { button, card, empty, faint } from './widgets.js';

/** @import { Permission, TopicPermission } from '../core/shapes.js' */

/** @param {string} text */
const pattern = (text) => (text ? h('code', text) : faint('nothing'));

/** @param {() => void} edit @param {() => void} revoke */
const controls = (edit, revoke) => [button('Edit', edit, 'quiet'), button('Revoke', revoke, 'quiet')];

/** @param {string} user @param {Permission[]} list */
export function permissions(user, list) {
  /** @param {Partial<Permission>} p */
  const edit = ({ vhost, configure = '.*', write = '.*', read = '.*' }) => ask({
    title: 'Set permissions',
    verb: 'Save',
    body: [
      vhostField(vhost),
      input('Configure', 'configure', { value: configure }, 'A regular expression for the names that may be declared and deleted.'),
      input('Write', 'write', { value: write }, 'The exchanges that may be published to, and the queues that may be bound.'),
      input('Read', 'read', { value: read }, 'The queues that may be consumed, and the exchanges that may be bound to.'),
    ],
  }, async ({ vhost: chosen, ...patterns }) => {
    await send('PUT', path`permissions/${chosen}/${user}`, patterns);
    return `Set the permissions in ${chosen}.`;
  });
  /** @param {Permission} p */
  const revoke = ({ vhost }) => confirm('Revoke', 'permission', `${user} in ${vhost}`, 'The user will lose all access to the virtual host.', async () => {
    await send('DELETE', path`permissions/${vhost}/${user}`);
    return `Revoked the permissions in ${vhost}.`;
  });
  return card('Permissions', button('Set permissions', () => edit({})),
    list.length === 0 ? empty('No permissions', 'This user cannot connect to any virtual host yet.') : table([
      { title: 'Virtual host', cell: (p) => p.vhost },
      { title: 'Configure', cell: (p) => pattern(p.configure) },
      { title: 'Write', cell: (p) => pattern(p.write) },
      { title: 'Read', cell: (p) => pattern(p.read) },
      { title: '', kind: 'number', cell: (p) => controls(() => edit(p), () => revoke(p)) },
    ], list, (p) => p.vhost));
}

/** @param {string} user @param {TopicPermission[]} list */
export function topicPermissions(user, list) {
  /** @param {Partial<TopicPermission>} p */
  const edit = ({ vhost, exchange, write = '.*', read = '.*' }) => ask({
    title: 'Set topic permissions',
    verb: 'Save',
    body: [
      vhostField(vhost),
      input('Topic exchange', 'exchange', { value: exchange, required: true }),
      input('Write', 'write', { value: write }, 'A regular expression for the routing keys that may be published.'),
      input('Read', 'read', { value: read }, 'The keys that may be bound.'),
    ],
  }, async ({ vhost: chosen, ...rule }) => {
    await send('PUT', path`topic-permissions/${chosen}/${user}`, rule);
    return `Set the topic permissions on ${rule.exchange}.`;
  });
  /** @param {TopicPermission} p */
  const revoke = ({ vhost, exchange }) => confirm('Revoke', 'rule', `${user} on ${exchange}`, 'The user will be able to use any key there.', async () => {
    await send('DELETE', path`topic-permissions/${vhost}/${user}/${exchange}`);
    return `Removed the topic permissions on ${exchange}.`;
  });
  return card('Topic permissions', button('Set topic permissions', () => edit({})),
    list.length === 0 ? empty('No topic permissions', 'Routing keys are not restricted.') : table([
      { title: 'Virtual host', cell: (p) => p.vhost },
      { title: 'Exchange', cell: (p) => p.exchange },
      { title: 'Write', cell: (p) => pattern(p.write) },
      { title: 'Read', cell: (p) => pattern(p.read) },
      { title: '', kind: 'number', cell: (p) => controls(() => edit(p), () => revoke(p)) },
    ], list, (p) => [p.vhost, p.exchange]));
}
