// Runs every call of the published client against the server at: node client.js HOST PORT
'use strict';
const assert = require('node:assert/strict');
const client = require('enqueue-client');

const call = (name, ...args) => new Promise((resolve) => client[name](...args, (...results) => resolve(results)));
const lock = (argument, mode, owner, more) => call('lock', { name: 'product', argument, mode, owner, ...more });

async function take(...args) {
  const [uuid, rc, message] = await lock(...args);
  assert.equal(rc, '0', message);
  return uuid;
}

async function main() {
  client.setEnqueueServerConnection(process.argv[2], process.argv[3]);
  assert.deepEqual(await call('getLocksBy', null, null), ['0', []]);

  const ann = await take(['Büro', 7], 'E', 'ann');
  assert.deepEqual((await lock(['Büro', '@'], 'S', 'bob')).slice(1), ['1', 'ann']);
  assert.deepEqual((await lock([1], 'Z', 'bob')).slice(1), ['4', 'mode "Z" is unknown; the modes are S, E, X and O']);
  const [, [{ timestamp, ...listed }]] = await call('getLocksBy', 'product', 'ann');
  assert.deepEqual(listed, { uuid: ann, name: 'product', argument: 'Büro,7', mode: 'E', owner: 'ann', waitTime: 0, timeout: 900000 });
  assert.ok(Math.abs(Date.now() - timestamp) < 60000);

  const waiting = take(['Büro', '7'], 'E', 'bob', { waitTime: 30000 });
  assert.deepEqual(await call('unlock', ann), ['0', undefined]);
  assert.deepEqual(await call('unlock', await waiting), ['0', undefined]);
  assert.deepEqual(await call('unlock', ann), ['4', 'The lock does not exist!']);

  const [first, second, reader] = [await take([1], 'O', 'ann'), await take([1], 'O', 'bob'), await take([1], 'S', 'cy')];
  assert.deepEqual(await call('promote', first), ['2', 'cy']);
  await call('unlock', reader);
  assert.deepEqual(await call('promote', first), ['0', undefined]);
  assert.deepEqual(await call('promote', second), ['4', 'The lock does not exist!']);

  // A list of more than the 64 KiB that Node reads at a time.
  for (let i = 0; i < 40; i++) {
    await take([i, 'é'.repeat(500), 'x'.repeat(1000)], 'X', 'dee');
  }
  assert.equal((await call('getLocksBy', null, 'dee'))[1].length, 40);

  const [rc, error] = await call('getLocksBy', ['not a name'], null);
  assert.deepEqual([rc, error.code], ['3', 'ECONNRESET']);
  console.log('all calls passed');
}

main();
