// Talks to the handler.
import {query} from './route.js';

export const has = Object.fromEntries(Object.entries(document.body.dataset).map(([name, value]) => [name, value === 'true']));

let skew = 0;
/** The time by the server's clock. */
export const now = () => Date.now() + skew;

/** Returns the handler's answer, or one with an error that is marked `unreached`. */
async function call(params, options) {
  try {
    const response = await fetch(`?${query(params)}`, {...options, redirect: 'manual'});
    const answer = await response.json().catch(() => null);
    if (answer?.now || answer?.changed >= 0) return answer;
    const signedOut = response.type === 'opaqueredirect' || response.ok || [401, 403].includes(response.status);
    return {unreached: true, error: signedOut ? 'reload the page to sign in again' : `HTTP status ${response.status}`};
  } catch {
    return {unreached: true, error: 'its server does not answer'};
  }
}

export async function read(params, signal) {
  const reading = await call(params, {signal: AbortSignal.any([signal, AbortSignal.timeout(10_000)])});
  if (reading.now) skew = reading.now - Date.now();
  return reading;
}

export const act = params => call(params, {method: 'POST'});
