// The list of jobs, of one name or of all.
import {action} from './actions.js';
import {throughput} from './chart.js';
import {h} from './dom.js';
import {relative, sum} from './format.js';
import {choices, count, crumb, heading, named, pager, panel, quiet, search, table, tag} from './parts.js';
import {use} from './poll.js';
import {href, varied} from './route.js';
import {has} from './server.js';
import {decode, encode, plain, shown} from './text.js';

const states = ['due', 'delayed', 'parked', 'running', 'completed', 'failed', 'cancelled'];

export const stateTag = job => job.cancelling ? tag('cancelling') : tag(job.state);
export const jobAction = job => job.state !== 'completed' && action(job.finished ? 'retry' : 'cancel', job);
export const jobLink = id => h('a', {href: href('job', {id})}, `#${id}`);

export const jobTable = (rows, otherwise, oneName = false) => table(rows, job => job.id, [
  ['Job', 'code snug', job => jobLink(job.id)],
  !oneName && ['Name', 'wide', job => named('jobs', job.name)],
  rows.some(job => job.jobID) && ['Job id', oneName ? 'wide' : 'wide minor', job => shown(job.jobID)],
  ['State', 'snug', stateTag],
  ['Last error', 'widest minor', job => h('span.quiet', {title: plain(job.lastError)}, shown(job.lastError))],
  ['Attempts', 'number minor', job => count(job.attempts)],
  [rows.every(job => job.finished) ? 'Finished' : rows.some(job => job.finished) ? 'Due or finished' : 'Due', 'number minor', job => relative(job.finished || job.due)],
  has.actions && [h('span.unseen', 'Action'), 'number minor control', jobAction],
], otherwise);

function nameChoice(chosen, counts) {
  const names = new Set([...counts.map(row => row.name), chosen].filter(Boolean));
  const onchange = ({target}) => location.assign(varied({name: decode(target.value)}));
  return h('select', {'aria-label': 'Name', onchange}, h('option', {value: true, selected: !chosen}, 'All names'),
    [...names].map(name => h('option', {key: name, value: encode(name), selected: name === chosen}, plain(name))));
}

export function jobs({name = '', state = '', job = '', span, after}) {
  const {data: counts} = use('counts');
  const pause = use('paused').data?.find(pause => pause.name === name);
  const total = state => counts && count(sum(counts.filter(row => !name || row.name === name), row => row[state]), state === 'failed' ? 'danger' : 'plain');
  const [, id] = job.match(/^\s*#?(\d{1,19})\s*$/) ?? [];
  const otherwise = id ? ['No job here has this job id. Open job ', jobLink(id), '?'] : 'No job matches.';
  return [
    name ? heading([crumb('jobs', 'Jobs'), shown(name)], pause && [tag('paused'), quiet(relative(pause.since))],
      h('div.buttons', action('retry-failed', {name}), action(pause ? 'resume' : 'pause', {name}))) : heading('Jobs'),
    throughput(span, name),
    panel('jobs', h('span.unseen', 'Jobs'), use('jobs', {name, state, job, after}), ({rows, next}) => [jobTable(rows, otherwise, !!name), pager(after, next)],
      choices('State', 'state', state, [['', 'all'], ...states.map(state => [state, state, ' ', total(state)])]),
      nameChoice(name, counts ?? []), search('job', job, 'Job id or #number')),
  ];
}
