// The schedules that any worker has had.
import {relative} from './format.js';
import {jobLink} from './jobs.js';
import {heading, named, panel, quiet, table, tag} from './parts.js';
import {use} from './poll.js';
import {shown} from './text.js';

export const schedules = () => [
  heading('Schedules'),
  panel('schedules', 'By job name', use('schedules'), rows => table(rows, s => JSON.stringify([s.job, s.name]), [
    ['Job name', 'wrap', s => named('jobs', s.job)],
    ['Schedule', 'wrap', s => shown(s.name)],
    ['When', 'minor code', s => [shown(s.expression), ' ', quiet(shown(s.zone))]],
    ['State', '', s => s.active ? tag('active') : tag('no worker', 'paused')],
    ['Last job', 'minor code', s => s.last > 0 && jobLink(s.lastJob)],
    ['Last tick', 'number minor', s => s.last ? relative(s.last) : quiet('never')],
    ['Next tick', 'number', s => s.next > 0 && relative(s.next)],
  ], 'No worker has had a schedule.')),
];
