import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

import { approve } from '../support/client.js';
import { reachApproval, startDesk, THREAD } from '../support/desk.js';
import { readJournal } from '../support/long.js';
import { test } from '../support/test.js';

const PAGE = new URL('../../../docs/architecture.md', import.meta.url);

test('a turn with an approval and a crash has the records that the manual shows', async (t) => {
  const desk = await startDesk(t);
  const interrupt = await reachApproval(desk);
  desk.client.resume(approve(interrupt));
  await desk.tools.next();
  await desk.gateway.kill();
  const node = await desk.startNode();
  await desk.tools.answer('cancel', 'refunded');
  await desk.model.answer('It is cancelled.');
  await node.untilStatus(THREAD, 'idle');

  const rows = readFileSync(PAGE, 'utf8').matchAll(/^\| (\d+) \| `(\w+)` \|/gm);
  assert.deepEqual(
    (await readJournal(node, THREAD)).map(({ offset, type }) => `${offset} ${type}`),
    [...rows].map(([, offset, type]) => `${offset} gateway.${type}`),
  );
});
