import { adjust } from '../core/address.js';
import { ApiError, exchangeName, explain, get, path } from '../core/api.js';
import { h, valueOf } from '../core/dom.js';
import { parseTable, plural } from '../core/format.js';
import { input, select, textarea, vhostNames } from '../parts/fields.js';
import { picture } from '../parts/picture.js';
import { empty, heading, options } from '../parts/widgets.js';

/** @import { Resource, Trace } from '../core/shapes.js' */
/** @typedef {{ vhost: string, exchange: string, names: string[], trace?: Trace, problem?: string }} Data */

const maxSuggestions = 500;

/** @param {string} vhost @returns {Promise<string[]>} those that people have declared come first */
async function exchangeNames(vhost) {
  const { items } = await get(path`exchanges/${vhost}`, { page: 1, page_size: maxSuggestions, columns: 'name' });
  const builtIn = (/** @type {string} */ name) => Number(name.startsWith('amq.'));
  return /** @type {Resource[]} */ (items).map((x) => exchangeName(x.name)).sort((a, b) => builtIn(a) - builtIn(b));
}

/** @type {import('../core/live.js').Page<Data>} */
export const routing = {
  section: 'Routing',
  async load({ vhost = vhostNames()[0] ?? '/', exchange: chosen, key, headers }, previous, polling) {
    if (polling && previous?.trace) return previous;
    const names = previous?.vhost === vhost ? previous.names : await exchangeNames(vhost);
    const exchange = chosen ?? names[0];
    try {
      const query = { routing_key: key, headers: headers && JSON.stringify(parseTable(headers)) };
      return { vhost, exchange, names, trace: await get(path`exchanges/${vhost}/${exchangeName(exchange)}/trace`, query) };
    } catch (error) {
      const missing = error instanceof ApiError && error.status === 404;
      return { vhost, exchange, names, problem: missing ? `There is no exchange named “${exchange}”.` : explain(error) };
    }
  },
  view: ({ vhost, exchange, names, trace, problem = '' }, settings) => [
    heading('Routing', 'Type a routing key to see where a message would go. Nothing is published.'),
    h('section.card',
      h('form.row.probe', {
        onsubmit(event) {
          event.preventDefault();
          adjust({ key: settings.key ?? '' });
        },
      },
      vhostNames().length > 1 && select('Virtual host', 'vhost', vhostNames(),
        { value: vhost, onchange: (event) => adjust({ vhost: valueOf(event), exchange: undefined }) }),
      input('Exchange', 'exchange', {
        value: settings.exchange ?? exchange, list: 'exchanges', placeholder: '(default)', oninput: (event) => adjust({ exchange: valueOf(event) }),
      }),
      input('Routing key', 'key', { type: 'search', value: settings.key, oninput: (event) => adjust({ key: valueOf(event) }) }),
      textarea('Headers', 'headers', {
        rows: 1, value: settings.headers, placeholder: 'name = value', oninput: (event) => adjust({ headers: valueOf(event) || undefined }),
      }),
      h('button', 'Trace'),
      h('datalist', { id: 'exchanges' }, options(names))),
      trace ? [h('p.verdict', { role: 'status' }, verdict(trace)), picture(trace, vhost)] : empty('No route to show', problem)),
  ],
};

/** @param {Trace} trace */
function verdict({ exchanges, bindings, queue_count: queues }) {
  const delayer = exchanges.find((stop) => stop.delays);
  if (!exchanges[0].reached) return bindings.length > 0 ? 'These are the exchange’s routes.' : 'This exchange has no bindings to show.';
  return [
    queues > 0 ? h('strong.good', `Reaches ${plural(queues, 'queue')}.`) : h('strong.warn', 'Reaches no queue.'),
    delayer ? ` It would first wait in ${delayer.name}.` : queues === 0 && ' It would be dropped, or returned if it is mandatory.',
  ];
}
