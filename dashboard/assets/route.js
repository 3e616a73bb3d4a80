// A view and its parameters are in the URL's fragment, as in #jobs?state=failed.
import {decode, encode} from './text.js';

export const query = params => Object.entries(params).filter(([, value]) => value).map(([name, value]) => `${name}=${encode(value)}`).join('&');

export const href = (view, params = {}) => `#${view}?${query(params)}`.replace(/\?$/, '');

export function current() {
  const [, view, rest] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const pairs = [...rest.matchAll(/([a-z]+)=([^&]*)/g)].map(([, name, value]) => [name, decode(value)]);
  return {view: view || 'overview', params: Object.fromEntries(pairs)};
}

/** The present view with some parameters changed, from its first page unless they say otherwise. */
export function varied(changes) {
  const {view, params} = current();
  return href(view, {...params, after: '', ...changes});
}
