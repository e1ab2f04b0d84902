// The order desk on the scripted model, for tests that need many turns and watch none closely.
import assert from 'node:assert/strict';

/** Changes for startDesk(). "Cancel O-7" waits for approval, and all else is answered at once. */
export const SCRIPTED = {
  agent: {
    model: {
      api: 'script',
      pace: 0,
      rules: [
        {
          when: { message: 'cancel (O-\\d+)' },
          toolCalls: [{ name: 'cancel', arguments: { orderId: '$1' } }],
        },
        { text: 'Noted.' },
      ],
    },
  },
  cancel: { url: undefined, result: 'cancelled' },
};

export function ask(gateway, threadId, message = 'Hi') {
  return gateway.post('/agent/default/ask', { threadId, message });
}

/** One whole turn. */
export async function complete(gateway, threadId, message) {
  const response = await ask(gateway, threadId, message);
  assert.equal(response.body.status, 'completed', response.text);
}

/** Takes a thread to an approval, and resolves with its interrupt. */
export async function park(gateway, threadId, message = 'Cancel O-7.') {
  const response = await ask(gateway, threadId, message);
  assert.equal(response.body.status, 'waiting', response.text);
  return response.body.interrupts[0];
}
