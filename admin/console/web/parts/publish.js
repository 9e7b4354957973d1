import { exchangeName, path, send } from '../core/api.js';
import { parseTable } from '../core/format.js';
import { ask } from './dialog.js';
import { checkbox, input, row, tableField, textarea } from './fields.js';

/** @param {string} vhost @param {string} exchange @param {string} [key] if it is not for the user to choose */
export function publish(vhost, exchange, key) {
  const body = [
    key === undefined && input('Routing key', 'key'),
    textarea('Body', 'payload', { rows: 6 }),
    row(tableField('Headers', 'headers', 'region = eu'), tableField('Properties', 'properties', 'content_type = text/plain')),
    checkbox('Persistent', 'persistent', true),
  ];
  ask({ title: 'Publish a message', verb: 'Publish', body }, async (values) => {
    const { routed } = await send('POST', path`exchanges/${vhost}/${exchangeName(exchange)}/publish`, {
      routing_key: key ?? values.key,
      payload: values.payload,
      payload_encoding: 'string',
      properties: { delivery_mode: values.persistent ? 2 : 1, headers: parseTable(values.headers), ...parseProperties(values.properties) },
    });
    if (!routed) throw new Error('The message was published, but no queue took it.');
    return 'Published the message.';
  });
}

const numeric = ['delivery_mode', 'priority', 'timestamp'];

/** Most properties are text, even those that look like numbers. @param {string} text */
const parseProperties = (text) =>
  Object.fromEntries(Object.entries(parseTable(text)).map(([name, value]) => [name, numeric.includes(name) ? value : String(value)]));
