// Calls of the management API. The login is kept for this tab only, and is sent by
// this code alone: the browser has none to add to another site's requests.

const loginKey = 'leveret.login';
const timeoutMs = 60_000;

export class ApiError extends Error {
  /** @param {number} status 0 if there was no answer @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasLogin = () => sessionStorage.getItem(loginKey) !== null;

export const forgetLogin = () => sessionStorage.removeItem(loginKey);

/** @param {string} user @param {string} password */
export function keepLogin(user, password) {
  sessionStorage.setItem(loginKey, btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`))));
}

/**
 * A template tag that escapes the names in a path.
 * @param {TemplateStringsArray} parts @param {string[]} names
 */
export function path(parts, ...names) {
  if (names.includes('')) throw new Error('A name is missing.');
  // Browsers resolve these even when escaped, which would address another object.
  if (names.some((name) => name === '.' || name === '..')) {
    throw new Error('A browser cannot address the names “.” and “..”. Use the command line for this one.');
  }
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/** @typedef {Record<string, string | number | boolean | undefined>} Query */

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : '';
}

/** @param {string} method @param {string} target below api/ @param {BodyInit} [body] */
export async function call(method, target, body) {
  const response = await fetch(`api/${target}`, {
    method,
    body,
    credentials: 'omit', // which also keeps the browser from asking for a password
    headers: { Authorization: `Basic ${sessionStorage.getItem(loginKey)}`, 'Content-Type': 'application/json' },
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(() => {
    throw new ApiError(0, 'The broker does not answer.');
  });
  if (response.ok) return response;
  const { reason } = await response.json().catch(() => ({}));
  if (reason === 'Not_Authorized') {
    forgetLogin();
    throw new ApiError(response.status, 'The name or password is wrong, or this user may not sign in from here.');
  }
  throw new ApiError(response.status, reason || `The broker answered with status ${response.status}.`);
}

/** @param {string} target @param {Query} [query] */
export const get = async (target, query = {}) => (await call('GET', target + queryString(query))).json();

/** @param {'PUT' | 'POST' | 'DELETE'} method @param {string} target @param {object} [body] */
export async function send(method, target, body) {
  const text = await (await call(method, target, body && JSON.stringify(body))).text();
  return text ? JSON.parse(text) : undefined;
}

/** Keeps a put that is meant to create from replacing. @param {string} target @param {string} complaint */
export async function refuseExisting(target, complaint) {
  if (await get(target).catch(() => false)) throw new Error(complaint);
}

/** The API's name for an exchange. @param {string} name */
export const exchangeName = (name) => name || 'amq.default';

/** @param {unknown} error */
export const explain = (error) => (error instanceof Error ? error.message : String(error));
