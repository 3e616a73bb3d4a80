// Keeps the readings that a view uses fresh, each on its own, so that a slow one holds up no other.
import {query} from './route.js';
import {read} from './server.js';

const interval = 1000;
const polls = new Map();
let used, onChange;

class Poll {
  reading = {};

  constructor(params, fold) {
    Object.assign(this, {params, fold});
    this.restart();
  }

  stop() {
    this.abort?.abort();
    clearTimeout(this.timer);
  }

  async restart() {
    this.stop();
    if (document.hidden) return;
    const {signal} = this.abort = new AbortController();
    const last = this.reading;
    const next = await read(this.fold ? {...this.params, after: last.data?.next} : this.params, signal);
    if (signal.aborted) return;

    if (next.data === undefined) this.reading = {...last, error: next.error, unreached: next.unreached};
    else this.reading = {...next, data: this.fold?.(last.data, next.data) ?? next.data, dated: next.now - next.age};
    const pending = next.data === undefined && !next.error;
    this.timer = setTimeout(() => this.restart(), pending ? 100 : interval);
    onChange();
  }
}

/**
 * Returns the latest {data, error, dated} of a read, and polls it for as long as each render uses it.
 * With fold, each answer has only what is new, and fold adds that to the data so far.
 */
export function use(what, params = {}, fold = null) {
  params = {read: what, ...params};
  const key = query(params);
  if (!polls.has(key)) polls.set(key, new Poll(params, fold));
  used.add(key);
  return polls.get(key).reading;
}

/** Runs render, stops the polls that it has not used, and returns the others. */
export function track(render, changed) {
  [used, onChange] = [new Set(), changed];
  render();
  for (const [key, poll] of polls) {
    if (used.has(key)) continue;
    poll.stop();
    polls.delete(key);
  }
  return [...polls.values()];
}

export const refresh = () => polls.forEach(poll => poll.restart());

document.addEventListener('visibilitychange', refresh);
