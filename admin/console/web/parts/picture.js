// Draws a trace from left to right. Each binding has a row of its own, and each
// queue or exchange stands beside the rows that lead to it.

import { href } from '../core/address.js';
import { h } from '../core/dom.js';
import { count, field } from '../core/format.js';

/** @import { Hop, Stop, Trace } from '../core/shapes.js' */
/** @typedef {{ name: string, stop?: Stop, depth: number, y: number, lit: boolean }} Box */
/** @typedef {{ from: Box, to?: Box, y: number, label: string, hop?: Hop }} Wire */

const rowHeight = 36;
const boxHeight = 28;
const boxWidth = 210;
const bendWidth = 50;
const labelWidth = 170;
const columnWidth = boxWidth + bendWidth + labelWidth + 20;
/** Of the monospace font that graphics.css sets. */
const letterWidth = 7.3;

/** @param {Trace} trace */
function layOut(trace) {
  const stops = new Map(trace.exchanges.map((stop) => [stop.name, stop]));
  const outgoing = Map.groupBy(trace.bindings, (hop) => hop.source);
  /** @type {Set<string>} */
  const expanded = new Set();
  /** @type {Box[]} */
  const boxes = [];
  /** @type {Wire[]} */
  const wires = [];
  let rows = 0;
  const nextRow = () => rowHeight * (rows++ + 0.5);

  /** An exchange that is reached in two ways has its bindings drawn once. @param {Box} box */
  function expand(box) {
    boxes.push(box);
    if (!box.stop || expanded.has(box.name)) return;
    expanded.add(box.name);
    const groups = Map.groupBy(outgoing.get(box.name) ?? [], (hop) => `${hop.destination_type} ${hop.destination}`);
    for (const hops of groups.values()) {
      const { destination: name, destination_type: type } = hops[0];
      const stop = type === 'exchange' ? stops.get(name) : undefined;
      const first = rows;
      const to = { name, stop, depth: box.depth + 1, y: rowHeight * (first + 0.5), lit: hops.some((hop) => hop.matched) };
      for (const hop of hops) wires.push({ from: box, to, y: nextRow(), label: describe(hop), hop });
      const after = rows;
      rows = first;
      expand(to);
      rows = Math.max(rows, after);
    }
    if (box.stop.bindings_omitted > 0) wires.push({ from: box, y: nextRow(), label: `and ${count(box.stop.bindings_omitted)} more` });
  }

  const [root] = trace.exchanges;
  expand({ name: root.name, stop: root, depth: 0, y: rowHeight / 2, lit: root.reached });
  return { boxes, wires, height: Math.max(rows, 1) * rowHeight };
}

/** @param {Hop} hop */
function describe(hop) {
  if (hop.alternate) return '(otherwise)';
  return [hop.routing_key, ...Object.entries(hop.arguments).map(([name, value]) => `${name}=${field(value)}`)].join(' ').trim();
}

/** @param {string} text @param {number} width */
function fit(text, width) {
  const letters = [...text];
  const room = Math.floor(width / letterWidth);
  return letters.length > room ? `${letters.slice(0, room - 1).join('')}…` : text;
}

/** @param {Wire} wire */
function drawWire({ from, to, y, label, hop }) {
  const start = from.depth * columnWidth + boxWidth;
  const bent = start + bendWidth;
  const middle = start + bendWidth / 2;
  const end = (from.depth + 1) * columnWidth;
  const onward = to ? `H${end - 20} C${end - 8},${y} ${end - 12},${to.y} ${end},${to.y}` : '';
  return h('g.wire', { class: [hop?.matched && 'lit', (!hop || hop.alternate) && 'dashed'].filter(Boolean).join(' ') },
    h('title', label),
    h('path', { d: `M${start},${from.y} C${middle},${from.y} ${middle},${y} ${bent},${y} ${onward}` }),
    h('text', { x: bent + 4, y: to ? y - 6 : y + 4 }, fit(label, labelWidth)));
}

/** @param {Box} box @param {string} vhost */
function drawBox({ name, stop, depth, y, lit }, vhost) {
  const kind = stop ? 'exchange' : 'queue';
  const type = stop?.type.replace(/^x-(consistent-)?|-message$/g, '') ?? '';
  const x = depth * columnWidth;
  const title = `${kind} ${name || '(default)'}${lit ? ', reached' : ''}`;
  return h('a.box', { class: lit ? `${kind} lit` : kind, href: href(kind, { vhost, name }), 'aria-label': title },
    h('title', title),
    h('rect', { x, y: y - boxHeight / 2, width: boxWidth, height: boxHeight, rx: stop ? boxHeight / 2 : 5 }),
    h('text', { x: x + 12, y: y + 4 }, fit(name || '(default)', boxWidth - 28 - type.length * letterWidth)),
    h('text.type', { x: x + boxWidth - 12, y: y + 4 }, type));
}

/** @param {Trace} trace @param {string} vhost */
export function picture(trace, vhost) {
  const { boxes, wires, height } = layOut(trace);
  const width = Math.max(...boxes.map((box) => box.depth), 1) * columnWidth + boxWidth;
  wires.sort((a, b) => Number(a.hop?.matched ?? 0) - Number(b.hop?.matched ?? 0)); // lit ones on top
  return h('div.scroll.picture', h('svg', { width: width + 4, height: height + 4, viewBox: `-2 -2 ${width + 4} ${height + 4}` },
    wires.map(drawWire), boxes.map((box) => drawBox(box, vhost))));
}
