import { h } from '../core/dom.js';
import { count, rate } from '../core/format.js';
import { rateOf } from '../core/shapes.js';
import { Chart, maxSpanMs } from './chart.js';

/** @import { Depth, Details, Stats } from '../core/shapes.js' */

const counters = ['publish', 'deliver_get', 'ack'];
const stepSeconds = 2;
/** After a longer break in polling, the broker's own samples fill the gap. */
const breakMs = 6000;

/** The charts of rates and backlog, of the whole broker or of one queue. */
export class Traffic {
  #rates = new Chart('Messages per second', ['Published', 'Delivered', 'Acked'], rate);
  #backlog = new Chart('Backlog', ['Ready', 'Unacked'], count);
  #addedAt = 0;

  /** Asks for the samples that are missing. The broker keeps samples for as long as it is asked. */
  query() {
    const age = Math.ceil(Math.min(Date.now() - this.#addedAt + 1, maxSpanMs) / 1000);
    return { lengths_age: age, lengths_incr: stepSeconds, msg_rates_age: age, msg_rates_incr: stepSeconds };
  }

  /** @param {{ message_stats?: Stats }} object @param {Depth} [depth] */
  add(object, depth = {}) {
    if (Date.now() - this.#addedAt > breakMs) this.#catchUp(object.message_stats ?? {}, depth);
    this.#addedAt = Date.now();
    this.#rates.add(counters.map((name) => rateOf(object, name)));
    this.#backlog.add([depth.messages_ready ?? 0, depth.messages_unacknowledged ?? 0]);
  }

  /** Samples come newest first. Their times are not used, since the broker's clock may differ. @param {Stats} stats @param {Depth} depth */
  #catchUp(stats, depth) {
    const lengths = [depth.messages_ready_details, depth.messages_unacknowledged_details];
    const totals = counters.map((name) => stats[`${name}_details`]);
    const back = (/** @type {Details | undefined} */ details, /** @type {number} */ steps) => details?.samples?.[steps]?.sample ?? 0;
    for (let steps = (lengths[0]?.samples?.length ?? 0) - 2; steps > 0; steps--) {
      const at = Date.now() - steps * stepSeconds * 1000;
      if (at <= this.#addedAt) continue;
      this.#rates.add(totals.map((total) => Math.max(back(total, steps) - back(total, steps + 1), 0) / stepSeconds), at);
      this.#backlog.add(lengths.map((length) => back(length, steps)), at);
    }
  }

  view() {
    return h('div.columns', this.#rates.view(), this.#backlog.view());
  }
}
