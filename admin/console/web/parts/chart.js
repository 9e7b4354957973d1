// Line charts of the last few minutes.

import { h } from '../core/dom.js';
import { compact, duration } from '../core/format.js';
import { redraw } from '../core/live.js';
import { card } from './widgets.js';

const minSpanMs = 60_000;
export const maxSpanMs = 600_000;
/** No line is drawn across a longer gap between samples. */
const maxGapMs = 15_000;
/** The side of the drawing, which is stretched to fit. */
const side = 1000;

/** @typedef {{ at: number, values: number[] }} Sample */

export class Chart {
  /** @type {Sample[]} */ #samples = [];
  /** @type {number | undefined} how far across the pointer is, from 0 to 1 */ #pointer;

  /** @param {string} title @param {string[]} series @param {(n: number) => string} format */
  constructor(title, series, format) {
    this.title = title;
    this.series = series;
    this.format = format;
  }

  /** @param {number[]} values one for each series */
  add(values, at = Date.now()) {
    this.#samples = [...this.#samples.filter((sample) => sample.at >= at - maxSpanMs), { at, values }];
  }

  view() {
    const samples = this.#samples;
    const last = samples[samples.length - 1];
    const span = Math.ceil(Math.max(last.at - samples[0].at, minSpanMs) / minSpanMs) * minSpanMs;
    const top = ceiling(Math.max(...samples.flatMap((sample) => sample.values)));
    const x = (/** @type {Sample} */ sample) => side * (1 - (last.at - sample.at) / span);
    /** @param {Sample} sample @param {number} i */
    const point = (sample, i) => `${x(sample).toFixed(1)},${(side * (1 - sample.values[i] / top)).toFixed(1)}`;
    const pointed = this.#pointer === undefined ? undefined : samples.find((sample) => x(sample) >= side * (this.#pointer ?? 0));

    const legend = h('ul.legend', this.series.map((name, i) =>
      h('li', { class: `series${i}` }, name, h('b', this.format((pointed ?? last).values[i])))));
    const lines = this.series.map((_, i) => h('g', { class: `series${i}` }, runs(samples).map((run) => {
      const points = run.map((sample) => point(sample, i)).join(' ');
      const area = `${x(run[0])},${side} ${points} ${x(run[run.length - 1])},${side}`;
      return [i === 0 && h('polygon', { points: area }), h('polyline', { points })];
    }), h('path.dot', { d: `M${point(pointed ?? last, i)}h0` })));
    return card(this.title, null, legend, h('div.chart',
      h('div.scale', [top, top / 2, 0].map((n) => h('span', compact(n)))),
      h('svg', {
        viewBox: `0 0 ${side} ${side}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': `${this.title} over the last ${duration(span)}`,
        onpointermove: (event) => this.#point(event), onpointerleave: () => this.#point(),
      },
      [0, side / 2, side].map((y) => h('line', { x1: 0, x2: side, y1: y, y2: y })),
      lines.reverse(),
      pointed && h('line.cursor', { x1: x(pointed), x2: x(pointed), y1: 0, y2: side })),
      h('div.times', h('span', `${duration(span)} ago`), h('span', pointed ? new Date(pointed.at).toLocaleTimeString() : 'now'))));
  }

  /** @param {PointerEvent} [event] */
  #point(event) {
    const box = /** @type {Element | undefined} */ (event?.currentTarget)?.getBoundingClientRect();
    this.#pointer = event && box && (event.clientX - box.left) / box.width;
    redraw();
  }
}

/** A round number at or above n, whose half is round too. @param {number} n */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return unit * ([2, 4, 6, 8].find((step) => step * unit >= n) ?? 10);
}

/** Splits samples at their gaps. @param {Sample[]} samples */
function runs(samples) {
  /** @type {Sample[][]} */
  const all = [];
  for (const [i, sample] of samples.entries()) {
    if (i === 0 || sample.at - samples[i - 1].at > maxGapMs) all.push([]);
    all[all.length - 1].push(sample);
  }
  return all;
}
