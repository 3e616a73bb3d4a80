// Users' text, on the page and in URLs. A byte that is not UTF-8 is the lone surrogate U+DC00 + byte.
import {h} from './dom.js';

// What cannot be seen, or changes how its neighbours look. In a block, line breaks and tabs are plain.
const unseen = '[\\p{C}\\p{Zl}\\p{Zp}\\p{Default_Ignorable_Code_Point}]';
const inLine = new RegExp(`(${unseen}+)`, 'u');
const inBlock = new RegExp(`((?:(?![\\n\\t])${unseen})+)`, 'u');
const maxMarks = 2000;

const hex = (number, digits) => number.toString(16).toUpperCase().padStart(digits, '0');
const byteOf = char => /[\udc80-\udcff]/u.test(char) && char.charCodeAt(0) - 0xdc00;

function escape(char) {
  const code = char.codePointAt(0);
  if (byteOf(char) || code < 0x80) return {'\n': '\\n', '\r': '\\r', '\t': '\\t'}[char] ?? `\\x${hex(code & 0xff, 2)}`;
  return `\\u{${hex(code, 4)}}`;
}

/** Splits text so that every second piece is an escape. */
const pieces = (text, pattern) => text.split(pattern).map((piece, i) => i % 2 ? [...piece].map(escape).join('') : piece);

function marked(text, pattern) {
  const all = pieces(text, pattern);
  return all.length > maxMarks ? all.join('') : all.map((piece, i) => i % 2 ? h('span.escape', piece) : piece);
}

export const shown = text => h('bdi', marked(text, inLine));
export const block = text => h('pre', {tabindex: 0}, marked(text, inBlock));
/** For titles and options, which cannot hold elements. */
export const plain = text => pieces(text, inLine).join('');

export const encode = text => [...text].map(char => byteOf(char) ? `%${hex(byteOf(char), 2)}` : encodeURIComponent(char.toWellFormed())).join('');

const sequence = /%[cd][\da-f]%[89ab][\da-f]|%e[\da-f](%[89ab][\da-f]){2}|%f[0-4](%[89ab][\da-f]){3}|%[\da-f]{2}/gi;

export const decode = text => text.replace(sequence, bytes => {
  try {
    return decodeURIComponent(bytes);
  } catch {
    return bytes.replace(/%(..)/g, (_, byte) => String.fromCharCode(0xdc00 + parseInt(byte, 16)));
  }
});

// Go writes these in place of three plain characters.
const forHTML = {'\\u003c': '<', '\\u003e': '>', '\\u0026': '&'};

/** Indents JSON without parsing it, which would round its numbers. Anything else stays as it is. */
export function indent(json) {
  try {
    JSON.parse(json);
  } catch {
    return json;
  }
  let depth = 0;
  const line = () => '\n' + '  '.repeat(Math.min(depth, 20));
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, token => {
    switch (token) {
      case '{': case '[': depth++; return token + line();
      case '}': case ']': depth--; return line() + token;
      case ',': return token + line();
      case ':': return ': ';
      default: return token.trim().replace(/\\u00(?:3c|3e|26)|\\./g, escaped => forHTML[escaped] ?? escaped);
    }
  });
}
