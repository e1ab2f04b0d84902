// Writes a dump of a store as this build leaves it, for formats.test.js to load in all later ones.
// A dump is never edited or replaced: when what is stored changes, add one.
//
//     GATEWAY_BINARY=build/agui-gateway node tests/e2e/formats/write-dump.js NAME [KIND]
import { writeFileSync } from 'node:fs';

import { startGuardedDesk } from '../support/callers.js';
import { approve, Client } from '../support/client.js';
import { cancel, chat, lookup, PICK, pick } from '../support/desk.js';
import { threadPath } from '../support/gateway.js';
import { runProgram } from '../support/program.js';
import { dumpStore, printDump } from '../support/store-dump.js';
import { writeChildren } from './children.js';
import { writeIndexes } from './indexes.js';
import { writeStreams } from './streams.js';
import { writeWaits } from './waits.js';

const FINISHED = 'finished/é 1';
const WAITING = 'waiting';

async function finishThread({ alice, model, tools }) {
  const client = new Client(alice, FINISHED, { state: { basket: ['O-1'] } });
  const asking = client.say('Cancel O-1, “s’il vous plaît” 🙂', { tools: [PICK] });
  (await model.next()).reasoning('It needs approval.').call(cancel('f1', 'O-1')).finish();
  await asking.endsIn('interrupt');

  const approved = client.run({ resume: [approve(asking.interrupts[0])], tools: [PICK] });
  (await tools.called('cancel')).respond(503, {});
  await tools.answer('cancel', 'refunded');
  await model.callTools(pick('f2'));
  await approved.endsIn('success');

  const picked = client.addResult('f2', 'green').run({ tools: [PICK] });
  const usage = { prompt_tokens: 30, completion_tokens: 7, total_tokens: 37 };
  await model.answer('Cancelled.\nA green one is on its way.', { usage });
  await picked.endsIn('success');
  await alice.request('PATCH', threadPath(FINISHED), { name: 'A refund' });
}

async function parkThread({ alice, model, tools }) {
  const client = new Client(alice, WAITING);
  await chat({ client, model }, 'Hi', 'Hello');
  const run = client.say('Cancel O-7.');
  await model.callTools(lookup('w1'), cancel('w2'));
  await tools.answer('lookup', 'packed');
  await run.endsIn('interrupt');
}

async function writeThreads(t) {
  const desk = await startGuardedDesk(t);
  await finishThread(desk);
  await parkThread(desk);

  const threads = {};
  for (const id of [FINISHED, WAITING]) {
    const { alice } = desk;
    const reading = [alice.thread(id), alice.messages(id), alice.state(id)];
    const [summary, messages, state] = await Promise.all(reading);
    threads[id] = { summary, messages, state };
  }
  const list = await desk.alice.read('/threads');
  await desk.gateway.stop();

  return { list, threads, keys: await dumpStore(desk.redis) };
}

async function save(path, write) {
  await runProgram(async (t) => {
    const text = `${printDump(await write(t))}\n`;
    writeFileSync(new URL(path, import.meta.url), text, { flag: 'wx' });
  });
}

const [name, kind] = process.argv.slice(2);
if (/^[\w-]+$/.test(name ?? '')) {
  const write = {
    streams: writeStreams, children: writeChildren, waits: writeWaits, indexes: writeIndexes,
  }[kind];
  if (write) await save(`${kind}/${name}.json`, write);
  else await save(`${name}.json`, writeThreads);
} else {
  console.error('usage: write-dump.js NAME [streams | children | waits | indexes]');
  process.exitCode = 2;
}
