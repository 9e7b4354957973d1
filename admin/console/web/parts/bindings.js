import { path, send } from '../core/api.js';
import { h, valueOf } from '../core/dom.js';
import { count, parseTable } from '../core/format.js';
import { redraw } from '../core/live.js';
import { ask, confirm } from './dialog.js';
import { input, row, select, tableField } from './fields.js';
import { table } from './table.js';
import { button, card, empty, faint, link, pairs } from './widgets.js';

/** @import { Binding } from '../core/shapes.js' */
/** @typedef {Pick<Binding, 'vhost' | 'source' | 'destination' | 'destination_type'>} Ends */

const maxShown = 100;
const fewBindings = 10;

/** @type {WeakMap<Binding[], string>} what has been typed to narrow each list */
const searches = new WeakMap();

/** @param {Ends} b */
const between = (b) => path`bindings/${b.vhost}/e/${b.source}/${b.destination_type[0]}/${b.destination}`;

/** @param {Pick<Ends, 'vhost'> & Partial<Ends>} known */
function bind(known) {
  const body = [
    known.source === undefined
      ? input('From exchange', 'source', { required: true })
      : row(select('To', 'destination_type', ['queue', 'exchange']), input('Name', 'destination', { required: true })),
    input('Routing key', 'key', {}, 'On a topic exchange, * stands for one word and # for any number.'),
    tableField('Arguments', 'arguments', 'x-match = all'),
  ];
  ask({ title: 'Add a binding', verb: 'Bind', body }, async (values) => {
    const ends = /** @type {Ends} */ ({ ...values, ...known });
    await send('POST', between(ends), { routing_key: values.key, arguments: parseTable(values.arguments) });
    return `Bound ${ends.destination} to ${ends.source}.`;
  });
}

/** @param {Binding} b */
function unbind(b) {
  confirm('Remove', 'binding', `${b.source} → ${b.destination}`, `Messages will no longer be routed by the key “${b.routing_key}”.`, async () => {
    await send('DELETE', between(b) + path`/${b.properties_key}`);
    return 'Removed the binding.';
  });
}

/**
 * The bindings that have one end in common, and a table of their other ends.
 * @param {string} title @param {Pick<Ends, 'vhost'> & Partial<Ends>} known @param {Binding[]} all
 */
export function bindings(title, known, all) {
  const outward = known.source !== undefined;
  const search = searches.get(all) ?? '';
  const named = all.filter((b) => b.source !== '');
  const list = named.filter((b) => b.routing_key.includes(search) || (outward ? b.destination : b.source).includes(search));
  const searchBox = h('input', {
    type: 'search', placeholder: 'Search bindings', 'aria-label': 'Search bindings', value: search,
    oninput(event) {
      searches.set(all, valueOf(event));
      redraw();
    },
  });
  return card(title, [named.length > fewBindings && searchBox, button('Add binding', () => bind(known))],
    list.length === 0
      ? empty('No bindings', outward ? 'A binding passes messages on to a queue or an exchange.' : 'No named exchange routes here.')
      : table([
        outward
          ? { title: 'To', cell: (b) => [link(b.destination_type, b.destination, b.vhost), b.destination_type === 'exchange' && faint(' exchange')] }
          : { title: 'From', cell: (b) => link('exchange', b.source, b.vhost) },
        { title: 'Key and arguments', cell: (b) => [h('code', b.routing_key), ' ', pairs(b.arguments)] },
        { title: '', kind: 'number', cell: (b) => button('Unbind', () => unbind(b), 'quiet') },
      ], list.slice(0, maxShown), (b) => [b.source, b.destination_type, b.destination, b.properties_key]),
    list.length > maxShown && h('p.note', `These are the first ${maxShown} of ${count(list.length)}.`));
}
