// Numbers and times, for people.
import {h} from './dom.js';
import {now} from './server.js';

const digits = new Intl.NumberFormat('en');
export const number = n => digits.format(n);
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const sum = (rows, value) => rows.reduce((total, row) => total + value(row), 0);

const units = [['d', 86_400], ['h', 3600], ['min', 60], ['s', 1]];

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const i = units.findIndex(([, size]) => seconds >= size);
  const [[unit, size], [smallUnit, smallSize]] = units.slice(i);
  const [whole, rest] = [Math.floor(seconds / size), Math.floor(seconds % size / smallSize)];
  return `${number(whole)} ${unit}` + (rest && whole < 10 ? ` ${rest} ${smallUnit}` : '');
}

export const precise = ms => ms < 60_000 ? `${(ms / 1000).toFixed(1)} s` : duration(ms);

const times = new Intl.DateTimeFormat('en-GB', {timeStyle: 'medium'});
const dates = new Intl.DateTimeFormat('en-GB', {dateStyle: 'medium', timeStyle: 'long'});
export const clock = at => times.format(at);
export const stamp = at => dates.format(at);

export function relative(at) {
  const ahead = at - now();
  const words = Math.abs(ahead) < 1000 ? 'now' : ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
  return h('time', {title: stamp(at)}, words);
}
