// A client that goes away costs the node no descriptor.
import { once } from 'node:events';
import { connect } from 'node:net';

import { startDesk, THREAD } from '../support/desk.js';
import { readMetrics } from '../support/metrics.js';
import { test } from '../support/test.js';
import { eventually } from '../support/wait.js';

const CLIENT_COUNT = 20;

async function openSocket(t, gateway) {
  const socket = connect(new URL(gateway.url).port, '127.0.0.1').on('error', () => {});
  t.defer(() => socket.destroy());
  await once(socket, 'connect');
  return socket;
}

/** `count` leaves out the connection that asks. */
function untilConnections(gateway, count) {
  const reached = async () => (await readMetrics(gateway)).connections === count + 1;
  return eventually(`${count} connections`, reached);
}

test('a connection whose client leaves in mid-upload is closed at once', async (t) => {
  const { gateway } = await startDesk(t);
  const head = 'POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n';

  // The node then finds the bytes and the end of the input together.
  gateway.signal('SIGSTOP');
  for (let count = 0; count < CLIENT_COUNT; count++) {
    const socket = await openSocket(t, gateway);
    await once(socket.end(`${head}Content-Length: 100\r\n\r\n{"threadId":`), 'finish');
  }
  gateway.signal('SIGCONT');

  await untilConnections(gateway, 0);
});

test('a stream whose client leaves is closed at once, beside an idle connection', async (t) => {
  const { gateway } = await startDesk(t);
  await openSocket(t, gateway);

  for (let count = 0; count < CLIENT_COUNT; count++) {
    const socket = await openSocket(t, gateway);
    socket.write(`GET /threads/${THREAD}/events HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n`);
    await once(socket, 'data');
    socket.destroy();
  }

  await untilConnections(gateway, 1);
});
