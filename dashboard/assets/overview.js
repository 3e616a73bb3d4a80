// What needs attention, on one page.
import {sparkline, stepsOf, throughput, useThroughput} from './chart.js';
import {h} from './dom.js';
import {duration, number, plural, sum} from './format.js';
import {jobTable} from './jobs.js';
import {lockTable} from './locks.js';
import {count, empty, heading, named, pager, panel, search, table, tag, tiles} from './parts.js';
import {use} from './poll.js';
import {href} from './route.js';
import {has} from './server.js';

const pageSize = 25;
const late = 60_000;

function lockTile({data}) {
  const more = data?.next ? '+' : '';
  return {
    label: 'Waiting for locks', link: href('locks', {contended: '1'}), tone: data?.rows.length && 'warning',
    value: data && number(sum(data.rows, lock => lock.waiting)) + more, note: data && `on ${more && 'over '}${plural(data.rows.length, 'lock')}`,
  };
}

function contended(reading, brief) {
  const most = brief ? 6 : pageSize;
  return panel('contended', 'Contended locks', reading,
    ({rows}) => lockTable(rows.toSorted((a, b) => b.waiting - a.waiting).slice(0, most), 'Nobody is waiting for a lock.', brief),
    h('a', {href: href('locks', {contended: '1'})}, 'See all'));
}

function jobTiles() {
  const [{data}, {data: workers}] = [use('counts'), use('workers')];
  const total = state => data && sum(data, row => row[state]);
  const tile = (label, state, note, tone) => ({label, value: data && number(total(state)), note: data && note, tone, link: href('jobs', {state})});
  const oldest = data?.reduce((most, row) => Math.max(most, row.oldest), 0);
  const alive = workers?.filter(worker => worker.alive).length;
  return [
    tile('Jobs due', 'due', oldest ? `oldest for ${duration(oldest)}` : 'none waiting', oldest > late && 'warning'),
    tile('Running', 'running', data && `${number(total('delayed'))} delayed, ${number(total('parked'))} parked`),
    tile('Failed', 'failed', data && `in ${plural(data.filter(row => row.failed).length, 'name')}`, total('failed') && 'danger'),
    {
      label: 'Workers', value: alive, link: href('workers'), tone: alive === 0 && 'danger',
      note: workers && (alive < workers.length ? `${workers.length - alive} dead` : alive ? 'all alive' : 'none running'),
    },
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
      ['Name', 'wide', row => h('span.tagged', named('jobs', row.name), paused.has(row.name) && tag('paused'))],
      ['Throughput', 'minor', row => chart && sparkline(stepsOf(chart, row.name))],
      column('Due', ''),
      ['Oldest', 'number minor', row => row.oldest ? h(row.oldest > late ? 'span.count.warning' : 'span', duration(row.oldest)) : h('span.zero', '–')],
      column('Running', ''), column('Delayed', 'minor'), column('Parked', 'minor'), column('Completed', 'minor'), column('Cancelled', 'minor'),
      column('Failed', '', 'danger'),
    ], typed ? 'No name matches.' : 'There are no jobs.'), pager(after, from + pageSize < rows.length && `${from + pageSize}`, plural(rows.length, 'name'))];
  }, search('search', typed, 'Search names'));
}

export function overview(params) {
  if (!has.locks && !has.jobs) return [heading('Overview'), empty('This dashboard was given neither locks nor jobs to show.')];
  const locks = has.locks && use('locks', {contended: '1'});
  return [
    h('h1.unseen', 'Overview'),
    tiles(locks && lockTile(locks), ...has.jobs ? jobTiles() : []),
    h('div.pair', has.jobs && throughput(params.span), locks && contended(locks, has.jobs)),
    has.jobs && names(params),
    has.jobs && failures(),
  ];
}

const failures = () => panel('failures', 'Newest failed jobs', use('jobs', {state: 'failed'}),
  ({rows}) => jobTable(rows.slice(0, 5), 'No job has failed.'), h('a', {href: href('jobs', {state: 'failed'})}, 'See all'));
