// The live feed, of one lock or of all.
import {h} from './dom.js';
import {clock, plural} from './format.js';
import {heading, named, panel, quiet, table, tag} from './parts.js';
import {use} from './poll.js';
import {varied} from './route.js';
import {shown} from './text.js';

const modes = {S: 'shared', E: 'exclusive', X: 'exclusive once', O: 'optimistic'};

/** What a holder, waiter or event has of a lock. */
export function terms(kind, {permits, mode, argument}) {
  if (kind === 'semaphore') return permits > 0 && plural(permits, 'permit');
  const fields = argument.map((field, i) => [i > 0 && quiet(' / '), field === null ? h('em.quiet', 'any') : shown(field)]);
  return [mode && tag(modes[mode], 'plain'), ' ', fields];
}

const notes = {
  gap: () => 'Events may have been missed here.',
  skipped: n => `Skipped ${plural(n, 'event')} in this second.`,
  resting: n => `Too many events: not listening for ${n} s, to spare Redis.`,
};

let serial = 0;
const keeping = most => (old, {rows, next, live}) =>
  ({next, live, rows: [...rows.map(row => ({...row, key: ++serial})).reverse(), ...old?.rows ?? []].slice(0, most)});

function lines({rows, live}, all) {
  const part = (event, i) => event.kind.split('.')[i];
  const drawn = table(rows, event => event.key, [
    ['Time', 'code snug', event => quiet(clock(event.at))],
    ['Event', 'snug', event => notes[event.kind] ? h('em.note', notes[event.kind](event.count)) : tag(part(event, 1))],
    all && ['Lock', 'wide', event => event.name && named('lock', event.name)],
    ['Owner', all ? 'wide minor' : 'widest', event => shown(event.owner)],
    all && ['Terms', 'wide minor', event => event.id && terms(part(event, 0), event)],
    all && ['Token', 'code minor snug', event => event.id && quiet(event.token)],
  ], live ? 'Listening. Nothing has happened yet.' : 'Connecting…');
  // A note takes the rest of its row.
  for (const {parentNode: cell} of drawn.querySelectorAll('em.note')) {
    cell.colSpan = cell.parentNode.cells.length - 1;
    while (cell.nextSibling) cell.nextSibling.remove();
  }
  return drawn;
}

export const feed = name => panel('events', 'Events', use('events', {name}, keeping(25)), data => lines(data, false));

let last = {};

export function events({stopped}) {
  if (!stopped) {
    last = use('events', {}, keeping(200));
    use('locks'); // since a subscription rides out an outage in silence
  }
  const toggle = h('a.button', {href: varied({stopped: !stopped && '1'})}, stopped ? 'Listen' : 'Stop');
  return [
    heading('Events', quiet('Locks cost Redis more while this page listens to them all.')),
    panel('events', stopped ? 'Stopped' : 'All locks, newest first', stopped ? {data: last.data ?? null} : last,
      data => data?.rows.length || !stopped ? lines(data, true) : h('p.empty', 'Not listening.'), toggle),
  ];
}
