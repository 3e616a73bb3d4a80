// Draws the view that the URL names, again whenever one of its readings changes.
import {h, patch} from './dom.js';
import {events} from './events.js';
import {job} from './job.js';
import {jobs} from './jobs.js';
import {lock} from './lock.js';
import {locks} from './locks.js';
import {overview} from './overview.js';
import {empty, heading} from './parts.js';
import {track} from './poll.js';
import {current} from './route.js';
import {schedules} from './schedules.js';
import {has} from './server.js';
import {shown} from './text.js';
import {workers} from './workers.js';

const lockViews = {locks, lock, events};
const views = new Map(Object.entries({overview, ...has.locks && lockViews, ...has.jobs && {jobs, job, schedules, workers}}));
const missing = () => [heading('Not found'), empty('This dashboard has no such view.')];

const main = document.querySelector('main');
const pulse = document.querySelector('#pulse');
let frame;

/** One message for each source that fails. */
function troubles(polls) {
  const source = ({params, reading}) => reading.unreached ? 'the dashboard' : params.read in lockViews ? 'locks' : 'jobs';
  return [...Map.groupBy(polls.filter(poll => poll.reading.error), source)].map(([source, [{reading}]]) =>
    h('p.trouble', {key: source, role: 'alert'}, h('strong', `Cannot read ${source}: `), shown(reading.error), h('span', 'Trying again. What is dimmed is out of date.')));
}

function render() {
  cancelAnimationFrame(frame);
  const {view, params} = current();
  let content;
  const polls = track(() => content = (views.get(view) ?? missing)(params), () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(render);
  });
  const messages = troubles(polls);
  patch(main, [h('div.troubles', {key: 'troubles'}, messages), h('div.view', {key: view}, content)]);
  pulse.className = messages.length ? 'failing' : polls.length ? 'live' : '';
  patch(pulse, [new Text(pulse.className)]);
}

let place;

function navigate() {
  const {view, params} = current();
  // What was selected or focused must not hold back the rows of another page.
  if (!document.activeElement.matches('input')) getSelection().removeAllRanges();
  if (document.activeElement.closest('tr')) main.focus({preventScroll: true});
  render();
  document.title = `${main.querySelector('h1').lastChild.textContent} · holdfast`;
  for (const link of document.querySelectorAll('header nav a')) link.ariaCurrent = link.hash.startsWith(`#${view}`) ? 'page' : null;

  const before = place;
  place = JSON.stringify([view, params.name, params.id, params.after]);
  if (before && before !== place) scrollTo(0, 0);
  if (before && document.activeElement === document.body) main.focus({preventScroll: true});
}

addEventListener('hashchange', navigate);
addEventListener('keydown', event => {
  const field = main.querySelector('input[type=search]');
  if (event.key !== '/' || !field || event.target.matches('input[type=search], select')) return;
  event.preventDefault();
  field.select();
  field.focus();
});
navigate();
