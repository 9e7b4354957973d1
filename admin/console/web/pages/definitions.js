import { call, path, queryString } from '../core/api.js';
import { h } from '../core/dom.js';
import { plural } from '../core/format.js';
import { ask } from '../parts/dialog.js';
import { checkbox, input, select, vhostNames } from '../parts/fields.js';
import { button, card, heading } from '../parts/widgets.js';

/** @type {import('../core/live.js').Page<null>} */
export const definitions = {
  section: 'Definitions',
  load: async () => null,
  view: () => [
    heading('Definitions', 'Users, virtual hosts, permissions, policies, queues, exchanges and bindings, in RabbitMQ’s format. No messages.'),
    h('div.columns',
      card('Export', button('Export…', download),
        h('p.prose', 'Saves the definitions as a JSON file. That of the whole broker holds password hashes, so keep it private.')),
      card('Import', button('Import…', upload),
        h('p.prose', 'Reads a file from Leveret or RabbitMQ. All of it is applied or none, and nothing is deleted.'))),
  ],
};

const scope = () => select('Scope', 'vhost', [['', 'The whole broker'], ...vhostNames()]);

/** @param {string} vhost */
const target = (vhost) => (vhost ? path`definitions/${vhost}` : 'definitions');

function download() {
  ask({ title: 'Export definitions', verb: 'Export', body: scope() }, async ({ vhost }) => {
    const link = document.createElement('a');
    link.href = URL.createObjectURL(await (await call('GET', target(vhost))).blob());
    link.download = 'definitions.json';
    link.click();
    setTimeout(URL.revokeObjectURL, 60_000, link.href);
    return 'Exported definitions.json.';
  });
}

/** @param {Record<string, number> | null} counts */
const sum = (counts) => Object.values(counts ?? {}).reduce((a, b) => a + b, 0);

function upload() {
  const body = [
    input('File', 'file', { type: 'file', accept: '.json,application/json', required: true }),
    scope(),
    checkbox('Go on without what Leveret does not support', 'skip'),
    h('p', 'Users, permissions and policies of the same names will be replaced.'),
  ];
  ask({ title: 'Import definitions', verb: 'Import', body }, async ({ vhost, skip }, data) => {
    const query = queryString({ report: true, skip_unsupported: Boolean(skip) });
    const { created, updated, skipped } = await (await call('POST', target(vhost) + query, /** @type {File} */ (data.get('file')))).json();
    const left = skipped.length > 0 ? ` Skipped ${plural(skipped.length, 'item')}; the broker’s log names them.` : '';
    return `Imported the definitions: ${sum(created)} created, ${sum(updated)} updated.${left}`;
  });
}
