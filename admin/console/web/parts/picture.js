// Draws a trace from left to right. Each binding has a row of its own, and each
// queue or exchange stands beside the rows that lead to it.

import { href } from '../core/address.js';
import { h } from '../core/dom.js';
import { count, field } from '../core/format.js';

/** @import { Hop, Stop, Trace } from '../core/shapes.js' */
/** @typedef {{ name: string, stop?: Stop, depth: number, y: number, lit: boolean }} Box */
/** @typedef {{ x: number, width: number }} Column */
/** @typedef {{ from: Box, to?: Box, y: number, label: string, hop?: Hop }} Wire */

const rowHeight = 36;
const boxHeight = 28;
const bendWidth = 44;
const maxLetters = 40;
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

/** @param {string} text */
function fit(text) {
  const letters = [...text];
  return letters.length > maxLetters ? `${letters.slice(0, maxLetters - 1).join('')}…` : text;
}

/** @param {Box} box */
const nameOf = (box) => box.name || '(default)';

/** @param {Box} box */
const typeOf = (box) => box.stop?.type.replace(/^x-(consistent-)?|-message$/g, '') ?? '';

/** Makes each column of boxes, and the gap after it, as wide as its texts. @param {Box[]} boxes @param {Wire[]} wires */
function measure(boxes, wires) {
  const widest = (/** @type {string[]} */ texts) => letterWidth * Math.max(6, ...texts.map((text) => text.length));
  /** @type {Column[]} */
  const columns = [];
  let x = 0;
  let width = 0;
  for (const [depth, level] of Map.groupBy(boxes, (box) => box.depth)) {
    const column = { x, width: widest(level.map((box) => `${fit(nameOf(box))} ${typeOf(box)}`)) + 28 };
    const labels = wires.filter((wire) => wire.from.depth === depth).map((wire) => fit(wire.label));
    columns.push(column);
    width = x + column.width + (labels.length > 0 ? bendWidth + widest(labels) + 28 : 0);
    x = width;
  }
  return { columns, width };
}

/** @param {Wire} wire @param {Column[]} columns */
function drawWire({ from, to, y, label, hop }, columns) {
  const start = columns[from.depth].x + columns[from.depth].width;
  const bent = start + bendWidth;
  const middle = start + bendWidth / 2;
  const end = columns[from.depth + 1]?.x;
  const onward = to ? `H${end - 20} C${end - 8},${y} ${end - 12},${to.y} ${end},${to.y}` : '';
  return h('g.wire', { class: [hop?.matched && 'lit', (!hop || hop.alternate) && 'dashed'].filter(Boolean).join(' ') },
    h('title', label),
    h('path', { d: `M${start},${from.y} C${middle},${from.y} ${middle},${y} ${bent},${y} ${onward}` }),
    h('text', { x: bent + 4, y: to ? y - 6 : y + 4 }, fit(label)));
}

/** @param {Box} box @param {Column} column @param {string} vhost */
function drawBox(box, { x, width }, vhost) {
  const { name, stop, y, lit } = box;
  const kind = stop ? 'exchange' : 'queue';
  const title = `${kind} ${nameOf(box)}${lit ? ', reached' : ''}`;
  return h('a.box', { class: lit ? `${kind} lit` : kind, href: href(kind, { vhost, name }), 'aria-label': title },
    h('title', title),
    h('rect', { x, y: y - boxHeight / 2, width, height: boxHeight, rx: stop ? boxHeight / 2 : 5 }),
    h('text', { x: x + 12, y: y + 4 }, fit(nameOf(box))),
    h('text.type', { x: x + width - 12, y: y + 4 }, typeOf(box)));
}

/** @param {Trace} trace @param {string} vhost */
export function picture(trace, vhost) {
  const { boxes, wires, height } = layOut(trace);
  const { columns, width } = measure(boxes, wires);
  wires.sort((a, b) => Number(a.hop?.matched ?? 0) - Number(b.hop?.matched ?? 0)); // lit ones on top
  return h('div.scroll.picture', h('svg', { width: width + 4, height: height + 4, viewBox: `-2 -2 ${width + 4} ${height + 4}` },
    wires.map((wire) => drawWire(wire, columns)), boxes.map((box) => drawBox(box, columns[box.depth], vhost))));
}
