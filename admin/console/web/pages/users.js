import { go } from '../core/address.js';
import { get, keepLogin, path, refuseExisting, send } from '../core/api.js';
import { state } from '../core/live.js';
import { ask, confirm } from '../parts/dialog.js';
import { input } from '../parts/fields.js';
import { listing, loadListing } from '../parts/listing.js';
import { permissions, topicPermissions } from '../parts/permissions.js';
import { badge, button, faint, heading, link } from '../parts/widgets.js';

/** @import { Listing, Permission, TopicPermission, User } from '../core/shapes.js' */

/** @param {User} u */
const tags = (u) => (u.tags.length > 0 ? u.tags.map((tag) => badge(tag)) : faint('No tags: for messaging only'));

/** @type {import('../core/live.js').Page<Listing<User>>} */
export const users = {
  section: 'Users',
  load: (settings) => loadListing('users', settings),
  view: (list, settings) => [
    heading('Users', null, button('New user', () => edit(), 'primary')),
    listing({
      noun: 'users',
      advice: 'Make one with “New user”.',
      columns: [{ title: 'Name', sort: 'name', cell: (u) => link('user', u.name) }, { title: 'Tags', cell: tags }],
    }, list, settings),
  ],
};

/** @type {import('../core/live.js').Page<[User, Permission[], TopicPermission[]]>} */
export const user = {
  section: 'Users',
  load: ({ name = '' }) =>
    Promise.all([get(path`users/${name}`), get(path`users/${name}/permissions`), get(path`users/${name}/topic-permissions`)]),
  view: ([u, granted, topics]) => [
    heading(u.name, tags(u), button('Edit', () => edit(u)), button('Delete', () => remove(u), 'danger')),
    permissions(u.name, granted),
    topicPermissions(u.name, topics),
  ],
};

/** @param {User} [existing] */
function edit(existing) {
  const body = [
    !existing && input('Name', 'name', { required: true }),
    input('Password', 'password', { type: 'password', autocomplete: 'new-password', required: !existing },
      existing && 'Leave it empty to keep the present one.'),
    input('Tags', 'tags', { value: existing?.tags.join(', ') },
      'With commas. The console needs one of management, policymaker, monitoring and administrator.'),
  ];
  ask({ title: existing ? 'Edit the user' : 'New user', verb: existing ? 'Save' : 'Create', body }, async (values) => {
    const { name = existing?.name ?? '', password } = values;
    const target = path`users/${name}`;
    if (!existing) await refuseExisting(target, `There is already a user named ${name}.`);
    // A put with no password would take the user's away.
    const { password_hash, hashing_algorithm } = password ? {} : await get(target);
    await send('PUT', target, { password: password || undefined, password_hash, hashing_algorithm, tags: values.tags });
    if (password && name === state.user?.name) keepLogin(name, password);
    go('user', { name });
    return `Saved the user ${name}.`;
  });
}

/** @param {User} u */
function remove({ name }) {
  const consequence = name === state.user?.name ? 'This is you. You will be signed out for good.' : 'Its connections will be closed.';
  confirm('Delete', 'user', name, consequence, async () => {
    await send('DELETE', path`users/${name}`);
    go('users');
    return `Deleted the user ${name}.`;
  });
}
