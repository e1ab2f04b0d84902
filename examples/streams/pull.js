// A processor that the gateway knows nothing of: it keeps a running total of /payments in /totals,
// with append and stream alone. Kill it at any time or run several, and each payment counts once.
//
//   agui-gateway --demo &
//   node examples/streams/pull.js &
//   curl localhost:9081/api/streams/payments --json '{"type":"paid","payload":{"cents":250}}'
//   curl -N localhost:9081/api/streams/totals
import { setTimeout as pause } from 'node:timers/promises';

import { append, stream } from './client.js';

async function follow() {
  // Each total names the payment that it ends with, so the output is also the checkpoint.
  let total = { cents: 0, upToOffset: 0 };
  for await (const { type, payload } of stream('/totals', { beforeOffset: 'end' })) {
    if (type === 'total') total = payload;
  }
  console.log(`Resuming after offset ${total.upToOffset}.`);

  const payments = stream('/payments', { afterOffset: total.upToOffset });
  for await (const { type, payload, offset } of payments) {
    if (type !== 'paid' || !Number.isInteger(payload?.cents)) continue;
    total = { cents: total.cents + payload.cents, upToOffset: offset };
    await append('/totals', { type: 'total', payload: total, idempotencyKey: `paid-${offset}` });
  }
}

for (;;) {
  await follow().catch((error) => console.error(error.message));
  await pause(1000);
}
