// Retry with a delay. A rejected job is dead-lettered to a queue that nobody
// reads, expires there, and is dead-lettered back. x-death counts the rounds.
'use strict';

const amqp = require('amqplib');

const WORK = 'example.webhooks';
const WAIT = 'example.webhooks.wait';
const DELAY_MS = 200;

/**
 * @param {import('amqplib').Message} job
 * @returns {number} How many times the job has been rejected.
 */
function failures(job) {
  const deaths = job.properties.headers?.['x-death'] ?? [];
  return deaths.find((death) => death.queue === WORK && death.reason === 'rejected')?.count ?? 0;
}

/** @returns {Promise<void>} */
async function main() {
  const connection = await amqp.connect(process.env.AMQP_URL ?? 'amqp://localhost');
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(WORK, { deadLetterExchange: '', deadLetterRoutingKey: WAIT });
  await channel.assertQueue(WAIT, { deadLetterExchange: '', deadLetterRoutingKey: WORK, messageTtl: DELAY_MS });

  channel.sendToQueue(WORK, Buffer.from('order 17 shipped'), { persistent: true });
  await channel.waitForConfirms();

  await new Promise((resolve, reject) => {
    channel.consume(WORK, (job) => {
      if (job === null) return reject(new Error('the broker cancelled the consumer'));
      const attempt = failures(job) + 1;
      if (attempt < 3) {
        console.log(`attempt ${attempt} failed`);
        return channel.reject(job, false);
      }
      console.log(`attempt ${attempt} delivered "${job.content}"`);
      channel.ack(job);
      resolve(undefined);
    }).catch(reject);
  });

  await channel.deleteQueue(WAIT);
  await channel.deleteQueue(WORK);
  await connection.close();
}

main();
