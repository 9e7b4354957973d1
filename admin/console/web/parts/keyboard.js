/** @type {Record<string, number | undefined>} */
const steps = { ArrowDown: 1, ArrowUp: -1 };

/** “/” goes to the page's search box, and the arrows go from there through the rows. @param {KeyboardEvent} event */
export function shortcut(event) {
  const from = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || from.closest('dialog')) return;
  /** @type {HTMLElement[]} */
  const stops = Array.from(document.querySelectorAll('main [type=search], main tbody td:first-child a'));
  const step = steps[event.key];
  let to;
  if (event.key === '/' && !from.matches('input, textarea, select')) to = stops.find((stop) => stop.matches('input'));
  else if (step && stops.includes(from)) to = stops[stops.indexOf(from) + step];
  if (to) {
    event.preventDefault();
    to.focus();
  }
}
