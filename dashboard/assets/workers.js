// The workers of all processes.
import {h} from './dom.js';
import {relative} from './format.js';
import {count, heading, named, panel, quiet, table, tag} from './parts.js';
import {use} from './poll.js';
import {shown} from './text.js';

export const workers = () => [
  heading('Workers'),
  panel('workers', 'Oldest first', use('workers'), rows => table(rows, w => w.id, [
    ['Process', 'wide third', w => shown(w.label)],
    ['Id', 'code minor', w => quiet(w.id)],
    ['State', '', w => tag(w.alive ? 'alive' : 'dead')],
    ['Handles', 'wrap minor', w => h('span.list', w.names.map(name => named('jobs', name)))],
    ['Jobs', 'number', w => count(w.jobs)],
    ['Started', 'number minor', w => relative(w.started)],
    ['Heartbeat expires', 'number minor', w => relative(w.expires)],
  ], 'No worker is running, so no job will.')),
];
