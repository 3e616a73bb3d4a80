// One lock: who holds it, and who is next.
import {action} from './actions.js';
import {h} from './dom.js';
import {feed, terms} from './events.js';
import {number, precise} from './format.js';
import {kind} from './locks.js';
import {crumb, empty, heading, panel, quiet, table, tag, tile, tiles} from './parts.js';
import {use} from './poll.js';
import {shown} from './text.js';

const priorities = {'-100': () => quiet('low'), 0: () => quiet('normal'), 100: () => h('strong', 'high')};
const cut = (rows, all) => all > rows.length && empty(`These are the first ${number(rows.length)} of ${number(all)}.`);
const termsColumn = lock => lock.kind !== 'mutex' && [{semaphore: 'Permits', rwmutex: 'Mode'}[lock.kind] ?? 'Object', 'wrap', stake => lock.kind === 'semaphore' ? number(stake.permits) : terms(lock.kind, stake)];

function holders(lock) {
  const longest = Math.max(15_000, ...lock.holders.map(holder => holder.left));
  return [table(lock.holders, holder => holder.id, [
    ['Owner', 'wrap', holder => shown(holder.owner)],
    termsColumn(lock),
    lock.holders.some(holder => holder.note) && ['Note', 'minor wrap', holder => shown(holder.note)],
    ['Token', 'code minor', holder => holder.token],
    ['Lease', 'code minor', holder => quiet(holder.id)],
    ['Time left', 'number', holder => [h('progress', {max: longest, value: holder.left, 'aria-hidden': 'true'}), h('span.left', precise(holder.left))]],
  ], 'Nobody holds this lock.'), cut(lock.holders, lock.holding)];
}

const queue = lock => [table(lock.waiters, waiter => waiter.id, [
  ['#', 'number', (_, i) => quiet(i + 1)],
  ['Owner', 'wrap', waiter => shown(waiter.owner)],
  termsColumn(lock),
  ['Priority', 'number', waiter => priorities[waiter.priority]?.() ?? waiter.priority],
], 'Nobody is waiting.'), cut(lock.waiters, lock.waiting)];

export function lock({name = ''}) {
  const reading = use('lock', {name});
  const {data} = reading;
  return [
    heading([crumb('locks', 'Locks'), shown(name)], data && tag(kind(data) || 'idle', 'plain'), h('div.buttons', action('reset', {name}))),
    tiles(
      tile('Holders', reading, () => ({value: number(data.holding)})),
      tile('Waiters', reading, () => ({value: number(data.waiting), tone: data.waiting && 'warning'})),
      data?.kind === 'semaphore' && tile('Permits free', reading, () => ({value: `${number(data.available)} of ${number(data.size)}`})),
      tile('Observers', reading, () => ({value: number(data.observing)}))),
    panel('holders', 'Holders', reading, holders),
    h('div.pair', panel('queue', 'Queue, in grant order', reading, queue), name && feed(name)),
  ];
}
