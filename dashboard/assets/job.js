// One job: its payload, and why each attempt failed.
import {h} from './dom.js';
import {plural, relative, stamp} from './format.js';
import {jobAction, stateTag} from './jobs.js';
import {crumb, empty, heading, named, panel, quiet} from './parts.js';
import {use} from './poll.js';
import {href} from './route.js';
import {block, indent, shown} from './text.js';

const when = at => at > 0 && [stamp(at), quiet(' · ', relative(at))];

const facts = job => h('dl', [
  ['Name', named('jobs', job.name)],
  ['Job id', job.jobID && shown(job.jobID)],
  ['Priority', `${job.priority}`],
  ['Attempts', `${job.attempts}`],
  ['Crashes', job.crashes],
  ['Mutex keys', job.keys.length && job.keys.map(key => h('div', shown(key)))],
  ['Worker', job.worker !== '0' && h('a', {href: href('workers')}, job.worker)],
  ['Created', when(job.created)],
  ['Due', when(job.due)],
  ['Finished', when(job.finished)],
  ['Kept until', when(job.expires)],
  ['Metadata', job.metadata.length && job.metadata.map(([key, value]) => h('div', quiet(shown(key)), ' ', shown(value)))],
].filter(([, value]) => value).map(([label, value]) => h('div', {key: label}, h('dt', label), h('dd', value))));

const errors = job => !job.errors.length ? empty('No attempt has failed.') : job.errors.toReversed().map(({attempt, at, error}) =>
  h('div.attempt', {key: `${at} ${attempt}`}, h('h3', `Attempt ${attempt}`, quiet(when(at))), block(error)));

export function job({id = ''}) {
  const reading = use('job', {id});
  const {data} = reading;
  const title = [crumb('jobs', 'Jobs'), '#', shown(id)];
  if (data === null) return [heading(title), empty('There is no such job, or retention has deleted it.')];
  return [
    heading(title, data && stateTag(data), h('div.buttons', data && jobAction(data))),
    h('div.pair',
      panel('facts', 'Details', reading, facts),
      panel('payload', 'Payload', reading, job => block(indent(job.payload)), quiet(data && plural(data.bytes, 'byte')))),
    panel('errors', 'Errors, newest first', reading, errors),
  ];
}
