// What needs attention, on one page.
import {sparkline, stepsOf, throughput, useThroughput} from './chart.js';
import {h} from './dom.js';
import {duration, number, plural, sum} from './format.js';
import {jobTable} from './jobs.js';
import {lockTable} from './locks.js';
import {count, empty, heading, named, pager, panel, search, table, tag, tile, tiles} from './parts.js';
import {use} from './poll.js';
import {href} from './route.js';
import {has} from './server.js';

const pageSize = 25;
const late = 60_000;

const lockTile = reading => tile('Waiting for locks', reading, ({rows, next}) => ({
  value: number(sum(rows, lock => lock.waiting)) + (next && '+'), note: `on ${next && 'over '}${plural(rows.length, 'lock')}`, tone: rows.length && 'warning',
}), href('locks', {contended: '1'}));

function contended(reading, brief) {
  const most = brief ? 6 : pageSize;
  return panel('contended', 'Contended locks', reading,
    ({rows}) => lockTable(rows.toSorted((a, b) => b.waiting - a.waiting).slice(0, most), 'Nobody is waiting for a lock.', brief),
    h('a', {href: href('locks', {contended: '1'})}, 'See all'));
}

function jobTiles() {
  const reading = use('counts');
  const total = state => number(sum(reading.data, row => row[state]));
  const counted = (label, state, more) => tile(label, reading, rows => ({value: total(state), ...more(rows)}), href('jobs', {state}));
  return [
    counted('Jobs due', 'due', rows => {
      const oldest = rows.reduce((most, row) => Math.max(most, row.oldest), 0);
      return {note: oldest ? `oldest for ${duration(oldest)}` : 'none waiting', tone: oldest > late && 'warning'};
    }),
    counted('Running', 'running', () => ({note: `${total('delayed')} delayed, ${total('parked')} parked`})),
    counted('Failed', 'failed', rows => {
      const failing = rows.filter(row => row.failed).length;
      return {note: failing ? `under ${plural(failing, 'name')}` : 'none', tone: failing && 'danger'};
    }),
    tile('Workers', use('workers'), workers => {
      const alive = workers.filter(worker => worker.alive).length;
      return {value: number(alive), note: alive < workers.length ? `${workers.length - alive} dead` : alive ? 'all alive' : 'none running', tone: !alive && 'danger'};
    }, href('workers')),
  ];
}

function names({search: typed = '', span, after}) {
  const paused = new Set(use('paused').data?.map(pause => pause.name));
  const chart = useThroughput(span).data;
  const column = (title, classes, tone) => {
    const state = title.toLowerCase();
    return [title, `number ${classes}`, row => count(row[state], tone, href('jobs', {name: row.name, state}))];
  };
  return panel('names', 'Jobs by name', use('counts'), counted => {
    const idle = [...paused].filter(name => !counted.some(row => row.name === name)).map(name => ({name}));
    const rows = [...counted, ...idle].filter(row => row.name.toLowerCase().includes(typed.trim().toLowerCase()));
    const from = Math.max(0, parseInt(after) || 0);
    return [table(rows.slice(from, from + pageSize), row => row.name, [
      ['Name', 'wide third', row => h('span.tagged', named('jobs', row.name), paused.has(row.name) && tag('paused'))],
      ['Throughput', 'minor trend', row => chart && sparkline(stepsOf(chart, row.name))],
      column('Due', ''),
      ['Oldest', 'number minor', row => row.oldest ? h(row.oldest > late ? 'span.count.warning' : 'span', duration(row.oldest)) : h('span.zero', '–')],
      column('Delayed', 'minor'), column('Parked', 'minor'), column('Running', ''),
      column('Completed', 'minor'), column('Failed', '', 'danger'), column('Cancelled', 'minor'),
    ], typed ? 'No name matches.' : 'There are no jobs.'), pager(after, from + pageSize < rows.length && `${from + pageSize}`, plural(rows.length, 'name'))];
  }, search('search', typed, 'Search names'));
}

export function overview(params) {
  if (!has.locks && !has.jobs) return [heading('Overview'), empty('This dashboard was given neither locks nor jobs to show.')];
  const locks = has.locks && use('locks', {contended: '1'});
  return [
    h('h1.unseen', 'Overview'),
    tiles(locks && lockTile(locks), has.jobs && jobTiles()),
    h('div.pair', has.jobs && throughput(params.span), locks && contended(locks, has.jobs)),
    has.jobs && names(params),
    has.jobs && failures(),
  ];
}

const failures = () => panel('failures', 'Newest failed jobs', use('jobs', {state: 'failed'}),
  ({rows}) => jobTable(rows.slice(0, 5), 'No job has failed.'), h('a', {href: href('jobs', {state: 'failed'})}, 'See all'));
