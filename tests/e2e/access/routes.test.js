// Every route, against no one, the thread's owner, other users and each kind of operator.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';

import { checkEach } from '../support/cases.js';
import { approve, user } from '../support/client.js';
import { follow } from '../support/event-stream.js';
import { assertError } from '../support/gateway.js';
import { park, SCRIPTED } from '../support/scripted.js';
import { readStream } from '../support/streams.js';
import { startTenantDesk } from '../support/tenant-desk.js';
import { test } from '../support/test.js';

const PRIVATE = 'Liddell';

/** The namesake has the owner's user id, in the tenant of the foreign operator. */
const ROLES = [
  'nobody', 'owner', 'stranger', 'namesake', 'foreignOperator', 'tenantOperator', 'operator',
];

const PUBLIC = Object.fromEntries(ROLES.map((role) => [role, 200]));
const USERS = { ...PUBLIC, nobody: 401 };
const OWNER = { ...USERS, stranger: 403, namesake: 403, foreignOperator: 403 };
const TENANT_OPERATORS = { ...OWNER, owner: 403 };
const OPERATORS = { ...TENANT_OPERATORS, tenantOperator: 403 };
const UPLOADERS = { ...Object.fromEntries(ROLES.map((role) => [role, 201])), nobody: 401 };
const accepted = (access, status = 202) => {
  const statusOf = (role) => (access[role] === 200 ? status : access[role]);
  return Object.fromEntries(ROLES.map((role) => [role, statusOf(role)]));
};
const creation = () => ({ owner: 'alice', tenant: 'acme' });

// Bodies, for a thread that waits for an approval.
const input = ({ threadId }) => ({ threadId, runId: randomUUID(), messages: [] });
const message = (thread) => ({ ...input(thread), messages: [user(randomUUID(), 'Hi')] });
const answer = (thread) => ({ ...input(thread), resume: [approve(thread.interrupt)] });
const edit = (thread) => ({ ...input(thread), messages: [user(thread.messageId, 'Edited')] });
const rating = ({ answerId }) => ({ messageId: answerId, rating: 'positive' });
const RUNS = [input, message, answer, edit];
const chatOf = ({ threadId }, id, trigger) => {
  const parts = [{ type: 'text', text: 'Hi' }];
  return { id: threadId, trigger, messages: [{ id, role: 'user', parts }] };
};
const CHATS = [
  (thread) => chatOf(thread, randomUUID()),
  (thread) => chatOf(thread, thread.messageId, 'regenerate-message'),
];
const SIGNALS = [
  () => ({ type: 'message', content: 'Hi' }),
  ({ interrupt }) => ({ type: 'resume', ...approve(interrupt) }),
  () => ({ type: 'stop' }),
  ({ messageId }) => ({ type: 'checkout', messageId }),
];
const EVENTS = [() => ({ type: 'message', payload: 'Hi' }), () => [{ type: 'noted' }]];

/** Who may use each route, and the bodies to try. */
const ROUTES = {
  'POST /': [OWNER, ...RUNS],
  'GET /info': [USERS],
  'POST /agent/{agent}': [OWNER, ...RUNS],
  'POST /agent/{agent}/ask': [OWNER, ({ threadId }) => ({ threadId, message: 'Hi' })],
  'POST /agent/{agent}/run': [OWNER, ...RUNS],
  'POST /agent/{agent}/connect': [OWNER, input],
  'POST /agent/{agent}/suggest': [USERS, message],
  'POST /agent/{agent}/stop/{thread}': [OWNER],
  'POST /agent/{agent}/chat': [OWNER, ...CHATS],
  'GET /agent/{agent}/chat/{thread}/stream': [OWNER],
  'GET /agent/{agent}/chat/{thread}/messages': [OWNER],
  'GET /agent/{agent}/chat/{thread}/tree': [OWNER],
  'GET /threads': [USERS],
  'POST /threads': [{ ...TENANT_OPERATORS, tenantOperator: 201, operator: 201 }, creation],
  'GET /usage': [USERS],
  'GET /threads/{thread}': [OWNER],
  'PATCH /threads/{thread}': [OWNER, () => ({ name: 'Renamed' }), () => ({ archived: true })],
  'DELETE /threads/{thread}': [OWNER],
  'POST /threads/{thread}/archive': [OWNER, () => ({})],
  'GET /threads/{thread}/messages': [OWNER],
  'GET /threads/{thread}/tree': [OWNER],
  'POST /threads/{thread}/fork': [accepted(OWNER, 201), () => ({})],
  'POST /threads/{thread}/conclusion': [accepted(OWNER, 400), () => ({})], // as it is no sidebar
  'GET /threads/{thread}/row': [OWNER],
  'GET /threads/{thread}/state': [OWNER],
  'GET /threads/{thread}/events': [OWNER],
  'GET /threads/{thread}/journal': [OPERATORS],
  'POST /threads/{thread}/signals': [OWNER, ...SIGNALS],
  'GET /threads/{thread}/feedback': [OWNER],
  'POST /threads/{thread}/feedback': [OWNER, rating],
  'POST /files': [UPLOADERS, () => 'Hi'],
  'GET /files/{file}': [{ ...OWNER, stranger: 404, namesake: 404, foreignOperator: 404 }],
  'GET /users/{user}/export': [OWNER],
  'GET /users/{user}/erasure': [OWNER],
  'DELETE /users/{user}': [accepted(OWNER)],
  'GET /tenants/{tenant}/export': [TENANT_OPERATORS],
  'GET /tenants/{tenant}/erasure': [TENANT_OPERATORS],
  'DELETE /tenants/{tenant}': [accepted(OPERATORS)],
  'POST /api/streams*': [OPERATORS, ...EVENTS],
  'GET /api/streams*': [OPERATORS],
  'DELETE /api/streams*': [OPERATORS],
  'GET /api/paths*': [OPERATORS],
  'GET /api/processors*': [OPERATORS],
  'GET /healthz': [PUBLIC],
  'HEAD /healthz': [PUBLIC],
  'GET /readyz': [PUBLIC],
  'HEAD /readyz': [PUBLIC],
  'GET /activity': [OPERATORS],
  'GET /metrics': [OPERATORS],
  'GET /openapi.json': [PUBLIC],
  'GET /console': [PUBLIC],
  'GET /console/{asset}': [PUBLIC],
};

/** The single-route methods, each with the routes that it stands for. */
const METHODS = {
  info: ['GET /info'],
  'agent/run': ['POST /agent/{agent}/run'],
  'agent/connect': ['POST /agent/{agent}/connect'],
  'agent/suggest': ['POST /agent/{agent}/suggest'],
  'agent/stop': ['POST /agent/{agent}/stop/{thread}'],
  'resource/request': Object.keys(ROUTES).filter((route) => route.includes(' /threads')),
};

function direct(route, { threadId, fileId }, body) {
  const [method, pattern] = route.split(' ');
  const query = route === 'GET /api/streams*' ? '?beforeOffset=end' : '';
  const stream = method === 'DELETE' ? '/orders' : '/threads/{thread}';
  const path = pattern
    .replace('*', `${stream}${query}`)
    .replace(/\{user\}(.*)/, 'alice$1?tenant=acme')
    .replace('{file}', fileId)
    .replace('{asset}', 'console.js')
    .replace('{tenant}', 'acme');
  return [method, path.replace('{agent}', 'default').replace('{thread}', threadId), body];
}

function enveloped(route, thread, body) {
  const method = Object.keys(METHODS).find((name) => METHODS[name].includes(route));
  const [httpMethod, path] = direct(route, thread);
  const params = {
    info: {},
    'agent/stop': { agentId: 'default', threadId: thread.threadId },
    'resource/request': { httpMethod, path },
  }[method] ?? { agentId: 'default' };
  return ['POST', '/', { method, params, body }];
}

/** The status of a request whose answer may never end. */
async function statusOfStream(caller, method, path, body) {
  const init = { method, headers: caller.headers, body: JSON.stringify(body) };
  const response = await fetch(caller.url + path, init);
  await response.body.cancel();
  return response.status;
}

async function checkRoutes(t, routes, requestFor) {
  const desk = await startTenantDesk(t, SCRIPTED);
  const { alice, redis } = desk;
  const callers = {
    nobody: desk.gateway,
    owner: alice,
    stranger: desk.bob,
    namesake: desk.otherAlice,
    foreignOperator: desk.globexAdmin,
    tenantOperator: desk.acmeAdmin,
    operator: desk.operator,
  };
  const { id: fileId } = (await alice.post('/files', PRIVATE)).body;
  const startThread = async () => {
    const threadId = randomUUID();
    const interrupt = await park(alice, threadId, `Cancel O-7, ${PRIVATE}`);
    const [{ id: messageId }, { id: answerId }] = await alice.messages(threadId);
    return { threadId, interrupt, messageId, answerId, fileId };
  };
  const guarded = await startThread();
  const stored = async () => ({
    journal: await redis.journal(guarded.threadId),
    summary: await alice.thread(guarded.threadId),
  });
  const before = await stored();
  const follower = await follow(t, alice, guarded.threadId);
  await follower.untilRunsEnded(1);

  const erasures = []; // which come last, as they take the guarded thread
  const check = async ({ route, role, bodyFor }) => {
    const status = ROUTES[route][0][role];
    if (status === 202) return void erasures.push([callers[role], requestFor(route, guarded)]);
    const mayUse = OWNER[role] === 200;
    const mayChange = mayUse && status === 200 && !/^(GET|HEAD)/.test(route);
    const thread = mayChange ? await startThread() : guarded;
    const request = requestFor(route, thread, bodyFor?.(thread));
    if (route.endsWith('/events')) {
      assert.equal(await statusOfStream(callers[role], ...request), status);
      if (status === 200) return;
    }

    const response = await callers[role].request(...request);

    assert.equal(response.status, status, `Got ${response.status} ${response.text.slice(0, 200)}`);
    if (status === 403) assertError(response, 403, 'forbidden');
    if (status === 401) {
      assertError(response, 401, 'unauthorized');
      assert.match(response.headers['www-authenticate'], /^Bearer/);
    }
    if (mayUse && status === 200) return;
    const tells = response.text.includes(PRIVATE); // as a fork's name does
    assert.equal(tells, status === 201 && route.endsWith('/fork'), response.text);
    assert.deepEqual(await stored(), before);
  };

  const cases = {};
  for (const route of routes) {
    const [access, ...bodies] = ROUTES[route];
    for (const role of Object.keys(access)) {
      (bodies.length > 0 ? bodies : [undefined]).forEach((bodyFor, index) => {
        cases[`${route} #${index + 1} as ${role}`] = { route, role, bodyFor };
      });
    }
  }
  await checkEach(cases, check);

  assert.deepEqual(await stored(), before);
  assert.deepEqual([follower.runs.length, follower.ending], [1, null]);
  for (const [caller, request] of erasures) {
    assert.equal((await caller.request(...request)).status, 202);
  }
}

function source(name) {
  return readFileSync(new URL(`../../../gateway/routes/${name}`, import.meta.url), 'utf8');
}

test('every route and every single-route method has a row in the table of access', () => {
  const routes = [...source('routes.c').matchAll(/\{"([A-Z]+)",\s*"(\/[^"]*)"/g)];
  const methods = [...source('routes.c').matchAll(/^ {4}\{"([a-z/]+)",\s*\{\{/gm)];

  assert.deepEqual(
    routes.map(([, method, pattern]) => `${method} ${pattern}`).sort(),
    Object.keys(ROUTES).sort(),
  );
  assert.deepEqual(methods.map(([, name]) => name).sort(), Object.keys(METHODS).sort());
});

test('each route serves only those it is for, and a refusal changes nothing', (t) => {
  return checkRoutes(t, Object.keys(ROUTES), direct);
});

test('each single-route method is guarded as the route that it stands for', (t) => {
  return checkRoutes(t, Object.values(METHODS).flat(), enveloped);
});

test("a user is refused on the root and on a stream that is no thread's", async (t) => {
  const { alice, operator } = await startTenantDesk(t);

  for (const route of Object.keys(ROUTES).filter((name) => name.endsWith('*'))) {
    for (const stream of ['', '/', '/orders/O-7']) {
      const [method, path] = route.replace('*', stream).split(' ');
      const body = method === 'POST' ? { type: 'noted' } : undefined;
      assertError(await alice.request(method, path, body), 403, 'forbidden');
    }
  }

  assert.deepEqual(await readStream(operator, '/', { includeChildren: true }), []);
});

test('an envelope does not lead a user to the metrics or to streams', async (t) => {
  const { alice } = await startTenantDesk(t);

  for (const path of ['/metrics', '/api/streams/a', '/api/paths', '/api/processors/a']) {
    const params = { httpMethod: 'GET', path };
    const response = await alice.post('/', { method: 'resource/request', params });
    assert.ok([403, 404].includes(response.status), `${path}: ${response.text}`);
  }
});
