// The pieces that views are made of.
import {h} from './dom.js';
import {duration, number} from './format.js';
import {href, varied} from './route.js';
import {now} from './server.js';
import {plain, shown} from './text.js';

export const tag = (words, tone = words) => h(`span.tag.${tone}`, words);
export const quiet = (...content) => h('span.quiet', content);
export const empty = (...content) => h('p.empty', content);
export const named = (view, name) => h('a.name', {href: href(view, {name}), title: plain(name)}, shown(name));

/** A count that recedes when it is zero. */
export const count = (n, tone = 'plain', link = null) => n ? h(`${link ? 'a' : 'span'}.count.${tone}`, {href: link}, number(n)) : h('span.zero', '0');

export const heading = (title, ...rest) => h('div.heading', h('h1', title), rest);
export const crumb = (view, words) => h('a.crumb', {href: href(view)}, words);

/** A titled box, whose body is drawn from a reading once that has data. */
export function panel(key, title, reading, body, ...tools) {
  const age = now() - reading.dated;
  const waiting = () => empty(reading.error ? 'Not available.' : 'Loading…');
  return h('section.panel', {key, 'data-panel': key},
    h('div.bar', h('h2', title), h('span.age', age > 4000 && `as of ${duration(age)} ago`), tools),
    h(reading.error ? 'div.body.stale' : 'div.body', reading.data === undefined ? waiting() : body(reading.data)));
}

/** Each column is [title, classes, cell]. The class `minor` hides one on a narrow screen. */
export function table(rows, key, columns, otherwise) {
  if (!rows.length) return empty(otherwise);
  columns = columns.filter(Boolean);
  const cell = (tag, classes) => [tag, ...classes.split(' ').filter(Boolean)].join('.');
  return h('table',
    h('thead', h('tr', columns.map(([title, classes]) => h(cell('th', classes), {scope: 'col'}, title)))),
    h('tbody', rows.map((row, i) => h('tr', {key: key(row)}, columns.map(([, classes, draw]) => h(cell('td', classes), draw(row, i)))))));
}

export const tiles = (...all) => h('div.tiles', all);

/** One figure, which draw makes of a reading's data as {value, note, tone}. */
export function tile(label, reading, draw, link = null) {
  const {value = '–', note, tone} = reading.data ? draw(reading.data) : {};
  return h(`${link ? 'a' : 'div'}.tile${reading.error ? '.stale' : ''}`, {key: label, href: link},
    h('span', label), h(`strong.${tone || 'plain'}`, value), link && h('span', note ?? '\u00a0'));
}

/** Links of which one is the present choice. Each is [value, ...content]. */
export const choices = (label, param, chosen, all) => h('nav.choices', {'aria-label': label},
  all.map(([value, ...content]) => h('a', {href: varied({[param]: value}), 'aria-current': value === chosen && 'true'}, content)));

/** A field that is a parameter of the view. */
export function search(param, value, label) {
  const oninput = ({target}) => {
    clearTimeout(target.typing);
    target.typing = setTimeout(() => {
      target.typing = null;
      if (target.isConnected) location.replace(varied({[param]: target.value}));
    }, 250);
  };
  return h('input', {key: param, type: 'search', name: param, value, placeholder: label, 'aria-label': label, autocomplete: 'off', spellcheck: 'false', oninput});
}

// Cursors lead only forward, so the way back is remembered.
const previous = new Map();

export function pager(after, next, note) {
  const [first, here, onward] = [varied({}), varied({after}), varied({after: next})];
  const link = (words, target, onclick) => h('a.button', {key: words, href: target, onclick, 'aria-disabled': !target && 'true'}, words);
  return (after || next) && h('nav.pager', {'aria-label': 'Pages'}, quiet(note),
    link('First', after && first), link('Previous', after && previous.get(here)), link('Next', next && onward, () => void previous.set(onward, here)));
}
