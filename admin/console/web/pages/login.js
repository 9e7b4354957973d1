import { explain, forgetLogin, hasLogin, keepLogin } from '../core/api.js';
import { h } from '../core/dom.js';
import { redraw, refresh, state } from '../core/live.js';
import { input } from '../parts/fields.js';
import { brand } from '../parts/widgets.js';

/** @param {SubmitEvent} event */
async function signIn(event) {
  event.preventDefault();
  const data = new FormData(/** @type {HTMLFormElement} */ (event.target));
  keepLogin(String(data.get('user')), String(data.get('password')));
  Object.assign(state, { user: undefined, data: undefined, error: undefined });
  await refresh();
  if (!state.user) forgetLogin();
  redraw();
}

export function login() {
  return h('main.login', { key: 'login' }, h('form.card', { onsubmit: signIn },
    brand(),
    input('User', 'user', { required: true, autocomplete: 'username' }),
    input('Password', 'password', { type: 'password', autocomplete: 'current-password' }),
    state.error !== undefined && h('p.banner', { role: 'alert' }, explain(state.error)),
    h('button.primary', hasLogin() ? 'Signing in…' : 'Sign in')));
}
