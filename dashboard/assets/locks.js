// The list of locks.
import {h} from './dom.js';
import {number, precise} from './format.js';
import {count, heading, named, pager, panel, quiet, search, table} from './parts.js';
import {use} from './poll.js';
import {varied} from './route.js';
import {shown} from './text.js';

export const kind = lock => lock.kind === 'semaphore' ? `semaphore of ${number(lock.size)}` : lock.kind;

export const lockTable = (rows, otherwise, brief = false) => table(rows, lock => lock.name, [
  ['Lock', 'wide', lock => named('lock', lock.name)],
  !brief && ['Kind', 'minor', lock => quiet(kind(lock))],
  ['Held longest by', 'minor wide', lock => shown(lock.owner)],
  !brief && ['Time left', 'number minor', lock => lock.owner && precise(lock.left)],
  ['Holders', 'number', lock => count(lock.holding)],
  ['Waiters', 'number', lock => count(lock.waiting, 'warning')],
  !brief && ['Observers', 'number minor', lock => count(lock.observing)],
], otherwise);

export function locks({search: typed = '', contended, after}) {
  const otherwise = typed.trim() ? 'No lock in use matches.' : contended ? 'Nobody is waiting for a lock.' : 'No lock is in use.';
  const onchange = ({target}) => location.assign(varied({contended: target.checked && '1'}));
  return [
    heading('Locks'),
    panel('locks', contended ? 'With waiters' : 'In use', use('locks', {search: typed.trim(), contended, after}),
      ({rows, next}) => [lockTable(rows, otherwise), pager(after, next, 'Each page is sorted on its own.')],
      h('label', h('input', {type: 'checkbox', checked: !!contended, onchange}), 'Contended only'), search('search', typed, 'Search names')),
  ];
}
