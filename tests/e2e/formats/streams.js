// Streams, processors and a thread's events, for a dump and for the test that loads it.
import { startDesk, THREAD } from '../support/desk.js';
import { MockServer } from '../support/mock-server.js';
import { dumpStore } from '../support/store-dump.js';
import { append, isCaughtUp, readStream, SECRET, untilProcessor } from '../support/streams.js';
import { eventually } from '../support/wait.js';

export const PAID = { type: 'paid', payload: { cents: 700 }, idempotencyKey: 'payment-1' };

/** The deployed processor's stream stays empty, so nothing is sent to its URL. */
export async function startCounting(t, keys) {
  const service = await new MockServer('the processor').start(t);
  const streams = { secret: SECRET, urlPrefixes: ['http://127.0.0.1:9/'] };
  const processors = { tally: { url: service.url, path: '/orders/7' } };
  const desk = await startDesk(t, { config: { streams, processors }, redis: { keys } });
  return { ...desk, service };
}

export async function writeStreams(t) {
  const { gateway, redis, service } = await startCounting(t);
  await append(gateway, '/orders/7', PAID);
  (await service.next()).respond(200, { state: { cents: 700 } });
  await untilProcessor(gateway, '/orders/7', 'tally', isCaughtUp);
  const payload = { slug: 'later', url: 'http://127.0.0.1:9/later', path: '/orders/8' };
  await append(gateway, '/orders', { type: 'processor-deployed', payload });
  await append(gateway, `/threads/${THREAD}`, [
    { type: 'configure', payload: { instructions: 'Be brief.' } },
    { type: 'context', payload: 'A gold customer.' },
  ]);
  // Until every lease has been let go.
  await eventually('nothing to be due', async () => {
    return (await redis.command('KEYS', '*:due')).length === 0;
  });
  const events = await readStream(gateway, '/', { includeChildren: true });
  await gateway.stop();
  return { events, keys: await dumpStore(redis) };
}
