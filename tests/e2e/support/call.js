// One tool call at a time, on a desk from support/desk.js.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';

import { Client } from './client.js';

/** A turn on a new thread, whose one call `serve` answers. Gives the result that the model gets. */
export async function callTool({ gateway, model }, name, input, serve = () => {}) {
  const run = new Client(gateway, randomUUID()).say('Go on.');
  await model.callTools({ id: 'c1', name, input });
  await serve();
  const request = await model.answer('Done.');
  await run.endsIn('success');
  return request.body.messages.at(-1).content;
}

export function assertFailure(result, code, message = /./) {
  const error = JSON.parse(result);
  assert.deepEqual([error.status, error.code], ['error', code], result);
  assert.match(error.message, message);
}
