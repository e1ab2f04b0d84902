// A model and tools that answer by themselves, and keep nothing, for tests with many turns.
import { once } from 'node:events';
import { createServer } from 'node:http';

/** `handle` gets the parsed body, the request and the response. Resolves with the server's URL. */
async function serve(t, handle) {
  const server = createServer((request, response) => {
    const chunks = [];
    request.on('data', (bytes) => chunks.push(bytes));
    request.on('end', () => handle(JSON.parse(Buffer.concat(chunks)), request, response));
  });
  // An idle connection that closes just as it is reused would look like an unanswered call.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

function chunk(delta, reason = null) {
  return `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: reason }] })}\n\n`;
}

function callChunk({ id, name, input }, index) {
  const call = { index, id, function: { name, arguments: JSON.stringify(input) } };
  return chunk({ tool_calls: [{ ...call, type: 'function' }] });
}

/**
 * `answer` maps the request's messages to `{text, calls}`. The text is sent word by word, and
 * `between` is awaited after each word, with the messages and the text so far.
 */
export function startAutomaticModel(t, answer, between) {
  return serve(t, async ({ messages }, _, response) => {
    const { text = '', calls = [] } = answer(messages);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    let sent = '';
    for (const word of text.match(/\S+\s*/g) ?? []) {
      response.write(chunk({ content: word }));
      await between(messages, (sent += word));
    }
    const ending = chunk({}, calls.length > 0 ? 'tool_calls' : 'stop');
    response.end(`${calls.map(callChunk).join('')}${ending}data: [DONE]\n\n`);
  });
}

/** `run` maps `{name, orderId, threadId, key}` to a result, or to a promise of one. */
export function startAutomaticTools(t, run) {
  return serve(t, async ({ orderId }, { url, headers }, response) => {
    const { 'x-thread-id': threadId, 'idempotency-key': key } = headers;
    response.end(await run({ name: url.slice(1), orderId, threadId, key }));
  });
}
