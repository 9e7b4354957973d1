// The front of a queue, and the way back for its dead letters.

import { adjust } from '../core/address.js';
import { ApiError, get, path, send } from '../core/api.js';
import { h } from '../core/dom.js';
import { bytes, count, field, plural } from '../core/format.js';
import { refresh } from '../core/live.js';
import { act, ask } from './dialog.js';
import { input } from './fields.js';
import { badge, button, card, empty, facts, faint, tableFacts } from './widgets.js';

/** @import { Message, Queue, Table } from '../core/shapes.js' */

const firstCount = 10;
const maxCount = 100;
const maxBodyBytes = 16_384;

/**
 * @param {string} vhost @param {string} name
 * @returns {Promise<Message[] | ApiError>} since one may see a queue and yet not read it
 */
export const peek = (vhost, name, wanted = String(firstCount)) =>
  get(path`queues/${vhost}/${name}/peek`, { count: wanted, truncate: maxBodyBytes }).catch((error) => error);

/** The newest entry of a message's x-death. @param {Message} message @returns {Table | undefined} */
function death(message) {
  const history = message.properties.headers?.['x-death'];
  return Array.isArray(history) && history[0]?.queue ? history[0] : undefined;
}

/** @param {Queue} queue @param {Message[] | ApiError} front */
export function messages(queue, front) {
  if (front instanceof ApiError) return card('Messages', null, empty('The messages cannot be shown', front.message));
  const more = front.length === firstCount && (queue.messages_ready ?? 0) > firstCount;
  return card('Messages',
    [
      front.some(death) && [
        button('Resend dead letters', () => act(() => resend(queue)), 'primary'),
        button('Resend some…', () => resendSome(queue)),
      ],
      button('Look again', refresh),
    ],
    front.length === 0 ? empty('No messages were ready', 'Those that consumers hold unacked are not shown.') : [
      h('div', front.map(message)),
      h('p.note', `The next ${plural(front.length, 'message')} when you looked, in the order of delivery. Looking changes nothing. `,
        more && button(`Show ${maxCount}`, () => adjust({ count: maxCount }), 'quiet')),
    ]);
}

/** @param {Message} m @param {number} index */
function message(m, index) {
  const { headers, ...properties } = m.properties;
  const text = bodyText(m);
  const died = death(m);
  return h('details.message',
    h('summary',
      faint(index + 1),
      h('code.key', m.routing_key),
      h('code.preview', text?.slice(0, 200) ?? 'binary'),
      h('span', died && badge(`${field(died.reason)} in ${field(died.queue)}`, 'warn'), m.redelivered && badge('redelivered')),
      faint(bytes(m.payload_bytes))),
    h('div.columns',
      facts([['Exchange', m.exchange || '(default)'], ['Routing key', m.routing_key], ...tableFacts(properties), ...tableFacts(headers)]),
      h('div',
        h('pre', { tabindex: 0 }, text === undefined ? m.payload : indented(text)),
        faint([text === undefined && 'In base64. ', m.payload_bytes > maxBodyBytes && `The first ${bytes(maxBodyBytes)} are shown.`]))));
}

/** Text that was cut inside a character comes as base64, like a binary body. @param {Message} m */
function bodyText({ payload, payload_encoding: encoding, payload_bytes: size }) {
  if (encoding !== 'base64') return payload;
  if (size <= maxBodyBytes) return undefined;
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Uint8Array.from(atob(payload), (c) => c.charCodeAt(0)), { stream: true });
  } catch {
    return undefined;
  }
}

/** Indents JSON, unless that would change more than its spacing. @param {string} text */
function indented(text) {
  try {
    const value = JSON.parse(text);
    return JSON.stringify(value) === text ? JSON.stringify(value, null, 2) : text;
  } catch {
    return text;
  }
}

const reasonsToStay = Object.entries({
  not_dead_letters: 'with no x-death',
  queue_missing: 'whose queue is gone',
  queue_full: 'whose queue is full',
  access_refused: 'that you may not publish',
  not_examined: 'that there was no time for',
});

/** @param {Queue} queue @param {number} [limit] */
async function resend({ vhost, name }, limit) {
  const result = await send('POST', path`queues/${vhost}/${name}/resend`, { count: limit });
  const stayed = reasonsToStay.filter(([key]) => result[key] > 0).map(([key, why]) => `${count(result[key])} ${why}`);
  return `Resent ${plural(result.resent, 'message')}.${stayed.length > 0 ? ` Left here: ${stayed.join(', ')}.` : ''}`;
}

/** @param {Queue} queue */
function resendSome(queue) {
  const body = input('How many, from the front', 'count', { type: 'number', min: 1, value: 1, required: true },
    'Each goes back to the queue that it last died in, and to no other.');
  ask({ title: 'Resend dead letters', verb: 'Resend', body }, (values) => resend(queue, Number(values.count)));
}
