// Throughput, as stacked bars.
import {h, svg} from './dom.js';
import {clock, duration, number, stamp, sum} from './format.js';
import {choices, panel, quiet} from './parts.js';
import {use} from './poll.js';

const outcomes = ['completed', 'failed', 'cancelled'];
const spans = [['', '5 min'], ['1h', '1 hour'], ['1d', '1 day']];
const length = 60;
const total = step => sum(step, n => n);

export const useThroughput = span => use('throughput', {span: span || '5m'});

/** The steps of one name, or of all together. */
export function stepsOf({series}, name) {
  const chosen = series.filter(s => !name || s.name === name);
  return Array.from({length}, (_, i) => outcomes.map((_, o) => sum(chosen, s => s.steps[i][o])));
}

/** One path for each outcome, in a box of 600 by 100. Failures are at the bottom, where they are easiest to compare. */
function bars(steps, top, least) {
  const heights = steps.map(() => 0);
  return [1, 2, 0].map(o => svg(`path.${outcomes[o]}`, {d: steps.map((step, i) => {
    const height = step[o] && Math.max(least, 100 * step[o] / top);
    heights[i] += height;
    return height ? `M${i * 10 + 1} ${(100 - heights[i]).toFixed(1)}h8v${height.toFixed(1)}h-8z` : '';
  }).join('')}));
}

const canvas = (classes, label, ...content) => svg(`svg.${classes}`, {viewBox: '0 0 600 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': label}, content);
const tally = step => outcomes.map((outcome, o) => `${number(step[o])} ${outcome}`).join(', ');
const totals = steps => outcomes.map((_, o) => sum(steps, step => step[o]));

export const sparkline = steps => canvas('spark', tally(totals(steps)), bars(steps, Math.max(1, ...steps.map(total)), 5));

/** The least round number that is at least n, and whose half is whole. */
function ceiling(n) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(n, 2)));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find(factor => factor * unit >= Math.max(n, 2) && factor * unit % 2 === 0);
}

function chart(data, name) {
  const steps = stepsOf(data, name);
  const top = ceiling(Math.max(...steps.map(total)));
  const at = i => data.start + i * data.step;
  const time = i => clock(at(i)).slice(0, data.step < 60_000 ? 8 : 5);
  return h('div.chart',
    h('div.legend', totals(steps).map((n, o) => h(`span.${outcomes[o]}`, h('strong', number(n)), ` ${outcomes[o]}`)), quiet(`per ${duration(data.step)}`)),
    h('div.scale', [top, top / 2, 0].map(n => h('span', number(n)))),
    canvas('plot', tally(totals(steps)), svg('path.grid', {d: 'M0 0H600M0 50H600M0 100H600'}), bars(steps, top, 1.5),
      steps.map((step, i) => svg('rect', {x: i * 10, width: 10, height: 100}, svg('title', `${stamp(at(i))}\n${tally(step)}`)))),
    h('div.axis', [0, 15, 30, 45, 60].map(i => h('span', time(i)))));
}

export const throughput = (span = '', name = '') =>
  panel('throughput', 'Throughput', useThroughput(span), data => chart(data, name), choices('Time span', 'span', span, spans));
