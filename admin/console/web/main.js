import { address } from './core/address.js';
import { hasLogin } from './core/api.js';
import { render } from './core/dom.js';
import { start, state } from './core/live.js';
import { connection, connections } from './pages/connections.js';
import { definitions } from './pages/definitions.js';
import { exchange, exchanges } from './pages/exchanges.js';
import { login } from './pages/login.js';
import { loadOverview, overview } from './pages/overview.js';
import { policies } from './pages/policies.js';
import { queue } from './pages/queue.js';
import { queues } from './pages/queues.js';
import { routing } from './pages/routing.js';
import { user, users } from './pages/users.js';
import { vhosts } from './pages/vhosts.js';
import { shortcut } from './parts/keyboard.js';
import { shell } from './parts/shell.js';

const pages = new Map(Object.entries({
  overview, queues, queue, exchanges, exchange, routing, connections, connection, policies, users, user, vhosts, definitions,
}));

const page = () => /** @type {import('./core/live.js').Page<unknown>} */ (pages.get(address().page) ?? overview);

const root = /** @type {HTMLElement} */ (document.getElementById('app'));
let shown = '';

function draw() {
  const signedIn = hasLogin() && state.user;
  render(root, signedIn ? shell(page()) : login());
  const subject = signedIn ? state.subject : 'login';
  if (subject === shown) return;
  shown = subject;
  document.title = `${signedIn ? (address().settings.name ?? page().section) : 'Sign in'} · Leveret`;
  scrollTo(0, 0);
  /** @type {HTMLElement} */ (root.querySelector(signedIn ? 'main' : 'input')).focus({ preventScroll: true });
}

addEventListener('keydown', shortcut);
start({ page, draw, loadOverview });
