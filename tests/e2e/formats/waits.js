// A user's threads that wait in different ways, for a dump and for the test that loads it.
import { AUTH, withCallers } from '../support/callers.js';
import { Client } from '../support/client.js';
import { cancel } from '../support/desk.js';
import { dumpStore } from '../support/store-dump.js';
import { startTeam } from '../support/team.js';
import { AgentMock } from '../support/upstream.js';
import { eventually } from '../support/wait.js';

export const REMOTE = { path: '/agent/remote/run' };

export async function startWaits(t, keys) {
  const agent = await new AgentMock().start(t);
  const agents = {
    default: { sequence: ['inner'] },
    inner: { sequence: ['desk'] },
    desk: { cancel: { approvalTimeout: '5s' } },
    remote: { upstream: { url: agent.url } },
  };
  return { agent, ...withCallers(await startTeam(t, agents, { auth: AUTH }, { keys })) };
}

export async function writeWaits(t) {
  const { agent, alice, calls, gateway, redis } = await startWaits(t);
  const ask = (threadId, token) => {
    return new Client(alice, threadId, REMOTE).say('Go.', { forwardedProps: { token } });
  };

  const interrupted = ask('interrupted', 'first');
  const { body } = (await agent.begin()).interrupt({ id: 'i1', reason: 'confirmation' });
  await interrupted.endsIn('interrupt');
  await ask('interrupted', 'second').endsIn('interrupt');

  const paused = ask('paused', 'third');
  await agent.play({ type: 'CUSTOM', name: 'on_interrupt', value: 'Pay?' });
  await paused.endsIn('success');

  const timed = new Client(alice, 'timed').say('Cancel.');
  await calls('desk', cancel('c1'));
  await timed.endsIn('interrupt');
  await eventually("only the approval's deadline to be left", async () => {
    return Object.values(await redis.dump('*:due')).flat().length === 1;
  });
  await gateway.stop();
  return { upstreamThreadId: body.threadId, keys: await dumpStore(redis) };
}
