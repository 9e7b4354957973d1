// Every change is made through a dialog or through act, and ends with a notice.

import { explain } from '../core/api.js';
import { h, render } from '../core/dom.js';
import { refresh } from '../core/live.js';
import { button } from './widgets.js';

/** @import { Child } from '../core/dom.js' */

const noticeMs = 8000;

/** @param {string} text @param {boolean} [failed] */
function notify(text, failed = false) {
  const notice = document.createElement('p');
  notice.textContent = text;
  notice.classList.toggle('failed', failed);
  document.getElementById('notices')?.replaceChildren(notice);
  setTimeout(() => notice.remove(), noticeMs);
}

let acting = false;

/** Makes a change, unless one is under way. @param {() => Promise<string>} change returns what it has done */
export async function act(change) {
  if (acting) return;
  acting = true;
  await change().then(notify, (error) => notify(explain(error), true));
  acting = false;
  await refresh();
}

/**
 * Shows a form. If its change fails, it stays open with the reason.
 * @param {{ title: string, verb: string, danger?: boolean, body: Child }} form
 * @param {(values: Record<string, string>, data: FormData) => Promise<string>} change returns what it has done
 */
export function ask({ title, verb, danger, body }, change) {
  const dialog = document.body.appendChild(document.createElement('dialog'));
  let busy = false;

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    if (busy) return;
    const data = new FormData(/** @type {HTMLFormElement} */ (event.target));
    draw(true);
    try {
      notify(await change(Object.fromEntries([...data].map(([name, value]) => [name, String(value)])), data));
      dialog.close();
      await refresh();
    } catch (error) {
      draw(false, explain(error));
    }
  }

  /** @param {boolean} working @param {string} [problem] */
  function draw(working, problem) {
    busy = working;
    render(dialog, h('form', { onsubmit: submit },
      h('h2', title),
      h('div.fields', body),
      problem && h('p.banner', { role: 'alert' }, problem),
      // Cancel comes first, so that it has the focus where there is nothing to fill in.
      h('div.actions',
        button('Cancel', () => dialog.close()),
        h('button', { class: danger ? 'danger primary' : 'primary', 'aria-disabled': busy && 'true' }, verb))));
  }

  draw(false);
  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  dialog.showModal();
}

/**
 * Asks before something that cannot be undone.
 * @param {string} verb @param {string} kind @param {string} name @param {string} consequence
 * @param {() => Promise<string>} change
 */
export function confirm(verb, kind, name, consequence, change) {
  ask({ title: `${verb} this ${kind}?`, verb, danger: true, body: [h('code.subject', name), h('p', consequence)] }, change);
}
