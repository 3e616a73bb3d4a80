// Buttons that change something, each after a confirmation.
import {h} from './dom.js';
import {plural} from './format.js';
import {refresh} from './poll.js';
import {act, has} from './server.js';
import {shown} from './text.js';

const actions = {
  reset: {
    label: 'Reset', question: 'Reset this lock?', grave: true, done: () => 'The lock was reset.',
    effect: 'Every lease that it has at that moment ends, and the queue is served. Holders are told, but may still be working when the next ones start.',
  },
  retry: {
    label: 'Retry', question: 'Retry this job?', done: n => n ? 'The job is due again.' : 'Nothing changed: the job is no longer failed or cancelled.',
    effect: 'It becomes due now, with all its attempts ahead of it.',
  },
  'retry-failed': {
    label: 'Retry all failed', question: 'Retry all failed jobs of this name?', grave: true, done: n => `Retried ${plural(n, 'job')}.`,
    effect: 'They all become due now, with all their attempts ahead of them.',
  },
  cancel: {
    label: 'Cancel job', question: 'Cancel this job?', grave: true, done: n => n ? 'The job gets no further attempt.' : 'Nothing changed: the job is no longer live.',
    effect: 'It gets no further attempt. If it is running, its handler is told to stop, but may still complete it.',
  },
  pause: {
    label: 'Pause', question: 'Pause the jobs of this name?', done: () => 'Paused.',
    effect: 'No worker claims them until you resume. Running jobs finish, and new ones are still added.',
  },
  resume: {label: 'Resume', question: 'Resume the jobs of this name?', done: () => 'Resumed.', effect: 'Workers claim them again at once.'},
};

const dialog = document.querySelector('dialog');
const toast = document.querySelector('#toast');
let fading;

function announce(words) {
  toast.replaceChildren(words);
  clearTimeout(fading);
  fading = setTimeout(() => toast.replaceChildren(), 8000);
}

function ask(verb, {name, id}) {
  const {label, question, effect, grave, done} = actions[verb];
  const problem = h('p.problem', {role: 'alert'});
  const back = h('button', {autofocus: true, onclick: () => dialog.close()}, 'Go back');
  const confirm = h(grave ? 'button.confirm.grave' : 'button.confirm', label);
  confirm.onclick = async () => {
    confirm.disabled = true;
    back.replaceChildren('Close');
    back.focus();
    const {changed, error} = await act({do: verb, name, id});
    refresh();
    const inView = dialog.open && confirm.isConnected;
    if (!error) {
      if (inView) dialog.close();
      return announce(done(changed));
    }
    const words = h('span', `${label} failed${changed ? ` after ${plural(changed, 'job')}` : ''}: `, shown(error), '. Check whether it took effect before you try again.');
    confirm.disabled = false;
    if (inView) problem.replaceChildren(words);
    else announce(words);
  };
  dialog.replaceChildren(h('h2', {id: 'question'}, question), h('p.subject', id && `#${id} `, shown(name)), h('p', effect), problem, h('div.buttons', back, confirm));
  dialog.showModal();
}

/** A button for an action on {name} or {name, id}. A read-only dashboard has none. */
export const action = (verb, subject) => has.actions && h('button', {'data-action': verb, onclick: () => ask(verb, subject)}, actions[verb].label);

addEventListener('hashchange', () => dialog.close());
