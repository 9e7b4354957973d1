// What amqplib programs rely on: streams of confirms, routing between exchanges,
// delays by expiry, and the notices that the broker sends unasked.
'use strict';

const assert = require('node:assert/strict');
const { randomUUID } = require('node:crypto');
const { once } = require('node:events');
const amqp = require('amqplib');

/** @typedef {import('amqplib').ConfirmChannel} Channel */
/** @typedef {import('amqplib').ConsumeMessage} Delivery */

/**
 * @param {Channel} channel
 * @param {import('amqplib').Options.AssertQueue} [options]
 * @returns {Promise<string>}
 */
async function privateQueue(channel, options) {
  return (await channel.assertQueue('', { exclusive: true, durable: false, ...options })).queue;
}

/**
 * Consumes and acknowledges the next deliveries of a queue.
 * @param {Channel} channel
 * @param {string} queue
 * @param {number} count
 * @returns {Promise<Delivery[]>}
 */
function receive(channel, queue, count) {
  /** @type {Delivery[]} */
  const deliveries = [];
  return new Promise((resolve, reject) => {
    channel.consume(queue, (delivery) => {
      if (delivery === null) return reject(new Error('cancelled'));
      channel.ack(delivery);
      if (deliveries.push(delivery) === count) resolve(deliveries);
    }).catch(reject);
  });
}

/**
 * @param {Delivery[]} deliveries
 * @returns {string[]}
 */
function texts(deliveries) {
  return deliveries.map((delivery) => delivery.content.toString());
}

/** @param {Channel} channel */
async function aStreamIsConfirmedAndKeepsItsOrder(channel) {
  const { queue } = await channel.assertQueue(`interop.${randomUUID()}`, { durable: true });
  const sent = Array.from({ length: 5000 }, (_, n) => String(n).padEnd(200));
  for (const text of sent) {
    if (!channel.sendToQueue(queue, Buffer.from(text), { persistent: true })) await once(channel, 'drain');
  }
  await channel.waitForConfirms();
  await channel.prefetch(100);
  assert.deepEqual(texts(await receive(channel, queue, sent.length)), sent);
  assert.equal((await channel.deleteQueue(queue)).messageCount, 0);
}

/** @param {Channel} channel */
async function headersRouteAcrossExchanges(channel) {
  const [front, formats, rest] = ['front', 'formats', 'rest'].map((name) => `interop.${name}.${randomUUID()}`);
  await channel.assertExchange(front, 'topic', { autoDelete: true, alternateExchange: rest });
  await channel.assertExchange(formats, 'headers', { autoDelete: true, internal: true });
  await channel.assertExchange(rest, 'fanout', { autoDelete: true });
  const [pdfs, strays] = [await privateQueue(channel), await privateQueue(channel)];
  await channel.bindExchange(formats, front, 'document.*');
  await channel.bindQueue(pdfs, formats, '', { 'x-match': 'all', format: 'pdf', pages: 2 });
  await channel.bindQueue(strays, rest, '');

  channel.publish(front, 'document.new', Buffer.from('zip'), { headers: { format: 'zip', pages: 2 } });
  channel.publish(front, 'document.new', Buffer.from('pdf'), { headers: { format: 'pdf', pages: 2 } });
  channel.publish(front, 'song.new', Buffer.from('song'));
  assert.deepEqual(texts(await receive(channel, pdfs, 1)), ['pdf']);
  assert.deepEqual(texts(await receive(channel, strays, 1)), ['song']);
}

/** @param {Channel} channel */
async function copiesHideTheirBlindRecipients(channel) {
  const [to, cc, bcc] = [await privateQueue(channel), await privateQueue(channel), await privateQueue(channel)];
  channel.sendToQueue(to, Buffer.from('memo'), { CC: cc, BCC: bcc });
  for (const queue of [to, cc, bcc]) {
    const [copy] = await receive(channel, queue, 1);
    assert.deepEqual(copy.properties.headers, { CC: [cc] });
  }
}

/** @param {Channel} channel */
async function expiryDelaysAMessage(channel) {
  const due = await privateQueue(channel);
  const waiting = await privateQueue(channel, { deadLetterExchange: '', deadLetterRoutingKey: due });
  const start = performance.now();
  channel.sendToQueue(waiting, Buffer.from('reminder'), { expiration: 300 });
  const [{ properties }] = await receive(channel, due, 1);
  assert.ok(performance.now() - start >= 290, 'expired early');
  assert.equal(properties.expiration, undefined);
  const death = properties.headers?.['x-death']?.[0];
  assert.deepEqual(
    [death?.reason, death?.queue, death?.count, death?.['original-expiration']],
    ['expired', waiting, 1, '300'],
  );
}

/** @param {Channel} channel */
async function theBrokerReturnsAndCancels(channel) {
  channel.sendToQueue(`interop.${randomUUID()}`, Buffer.from('lost'), { mandatory: true });
  const [{ fields, content }] = await once(channel, 'return');
  assert.deepEqual([fields.replyCode, fields.replyText, content.toString()], [312, 'NO_ROUTE', 'lost']);

  const queue = await privateQueue(channel);
  await Promise.all([assert.rejects(receive(channel, queue, 1), /cancelled/), channel.deleteQueue(queue)]);
}

/** @returns {Promise<void>} */
async function main() {
  for (const check of [
    aStreamIsConfirmedAndKeepsItsOrder,
    headersRouteAcrossExchanges,
    copiesHideTheirBlindRecipients,
    expiryDelaysAMessage,
    theBrokerReturnsAndCancels,
  ]) {
    const connection = await amqp.connect(String(process.env.AMQP_URL));
    await check(await connection.createConfirmChannel());
    await connection.close();
    console.log('ok', check.name);
  }
}

main();
