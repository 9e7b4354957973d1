// Keeps what is shown up to date: it loads the broker's state and the current
// page's data, now and every few seconds, and has them drawn.

import { address } from './address.js';
import { ApiError, get, hasLogin } from './api.js';

/** @import { Settings } from './address.js' */
/** @import { BrokerNode, Overview, User } from './shapes.js' */

/**
 * A page's load is given its previous data, and may keep some of that while it is only being polled.
 * @template Data
 * @typedef {object} Page
 * @property {string} section the entry of the navigation that it belongs to
 * @property {(settings: Settings, previous: Data | undefined, polling: boolean) => Promise<Data>} load
 * @property {(data: Data, settings: Settings) => import('./dom.js').Child} view
 */

const pollMs = 2000;

export const state = {
  /** @type {User | undefined} */ user: undefined,
  /** @type {{ name: string }[]} */ vhosts: [],
  /** @type {Overview | undefined} */ overview: undefined,
  /** @type {BrokerNode | undefined} */ node: undefined,
  /** Only for a user who may not see the node. */ alarmed: false,
  /** What the data is about: a page, and the object on it. */ subject: '',
  /** @type {unknown} */ data: undefined,
  /** @type {unknown} */ error: undefined,
};

/** @param {string[]} tags */
export const hasTag = (...tags) => ['administrator', ...tags].some((tag) => state.user?.tags.includes(tag));

/** @type {{ page: () => Page<unknown>, draw: () => void, loadOverview: () => Promise<Overview> }} */
let app;
let timer = 0;
let latest = 0;

/** @param {typeof app} parts */
export function start(parts) {
  app = parts;
  addEventListener('hashchange', () => load(false));
  document.addEventListener('visibilitychange', () => load(true));
  load(false);
}

export const redraw = () => app.draw();

/** Loads everything anew, after a change. */
export const refresh = () => load(false, true);

/** @param {boolean} polling @param {boolean} [changed] */
async function load(polling, changed = false) {
  const turn = ++latest;
  const { page, settings } = address();
  const subject = JSON.stringify([page, settings.name === undefined || [settings.vhost, settings.name]]);
  clearTimeout(timer);
  // The user's tags and virtual hosts may have been changed elsewhere, which may be why a load has failed.
  const reviewUser = changed || subject !== state.subject || state.error !== undefined || !state.user;
  if (subject !== state.subject) Object.assign(state, { subject, data: undefined, error: undefined });
  if (!polling) app.draw();
  if (!hasLogin() || (polling && document.hidden)) return;

  const previous = state.data;
  /** @type {Partial<typeof state>} */
  const news = { error: undefined };
  try {
    if (reviewUser) [state.user, state.vhosts] = await Promise.all([get('whoami'), get('vhosts', { columns: 'name' })]);
    if (polling || changed || !state.overview) await loadBroker();
    news.data = await app.page().load(settings, previous, polling);
  } catch (error) {
    news.error = error;
    // While the broker is away, what was last known is still of use.
    if (error instanceof ApiError && error.status === 404) news.data = undefined;
  }
  if (turn !== latest) return;
  Object.assign(state, news);
  timer = setTimeout(load, pollMs, true);
  app.draw();
}

async function loadBroker() {
  const monitors = hasTag('monitoring');
  const [overview, nodes, alarmed] = await Promise.all([app.loadOverview(), monitors ? get('nodes') : [], !monitors && anyAlarm()]);
  Object.assign(state, { overview, node: nodes[0], alarmed });
}

const anyAlarm = () => get('health/checks/alarms').then(() => false, (error) => error.status === 503);
