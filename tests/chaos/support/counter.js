// A processor that counts ticks and reports each total to three streams. It takes a port.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as pause } from 'node:timers/promises';

async function reduce(request) {
  const { streamPath, state, events } = await json(request);
  let count = state ?? 0;
  const append = events.filter(({ type }) => type === 'tick').flatMap(() => {
    const total = { type: 'total', payload: { of: streamPath, count: ++count } };
    return [streamPath, '/totals', '/threads/totals'].map((to) => ({ ...total, streamPath: to }));
  });
  // So that most crashes come in the middle of a request.
  await pause(30);
  return JSON.stringify({ state: count, append });
}

createServer((request, response) => {
  reduce(request).then((answer) => response.end(answer), () => response.destroy());
}).listen(Number(process.argv[2]), '127.0.0.1');
