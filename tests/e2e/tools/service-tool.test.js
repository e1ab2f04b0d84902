// A service as one tool, from its OpenAPI document.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { assertFailure, callTool } from '../support/call.js';
import { checkEach } from '../support/cases.js';
import { approve, Client } from '../support/client.js';
import { chat, deskAgent, QUICK_RETRY, startDesk, THREAD } from '../support/desk.js';
import { runCommand, startGateway, writeConfig } from '../support/gateway.js';
import { test } from '../support/test.js';

const NOWHERE = 'http://127.0.0.1:1';
const STRING = { type: 'string' };
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const parameter = (place, name, more) => ({ in: place, name, schema: {}, ...more });
const body = (type, schema, more) => ({ required: true, content: { [type]: { schema, ...more } } });
const only = (operation, path = '/a') => ({ paths: { [path]: { post: operation } } });

const SHOP = {
  info: { title: 'Shop', description: 'Sells things.' },
  paths: {
    '/orders/{id}': {
      parameters: [{ $ref: '#/components/parameters/Id' }, parameter('query', 'view')],
      get: {
        operationId: 'get',
        summary: 'Get an order.',
        parameters: [
          parameter('query', 'view', { schema: { enum: ['full'] } }),
          parameter('query', 'id'),
          parameter('query', 'page[size]'),
          parameter('query', 'filter'),
          parameter('cookie', 'session'),
          ...['X-Note', 'x-api-key', 'Host', 'Authorization', 'X-User-Id'].map((name) => {
            return parameter('header', name);
          }),
          parameter('query', 'tenant', { required: true }),
        ],
      },
      delete: {},
    },
    '/orders/export': { get: { operationId: 'export' } },
    '/orders/{id}/cancel': {
      post: { operationId: 'cancel', parameters: [parameter('path', 'id')] },
    },
    '/trees': { put: { operationId: 'plant', requestBody: { $ref: '#/components/bodies/Tree' } } },
    '/photos': { post: { operationId: 'upload', requestBody: body('multipart/form-data', {}) } },
    '/notes': { post: { operationId: 'note', requestBody: body('text/plain', STRING) } },
    '/forms': {
      post: {
        operationId: 'form',
        requestBody: body('application/x-www-form-urlencoded', {}, {
          encoding: { deep: { style: 'deepObject' } },
        }),
      },
    },
  },
  components: {
    parameters: { Id: parameter('path', 'id', { schema: STRING }) },
    bodies: { Tree: body('application/vnd.tree+json', ref('Tree')) },
    schemas: {
      Unused: { $ref: 'elsewhere.yaml' },
      Tree: {
        type: 'object',
        'x-internal': true,
        unevaluatedProperties: false,
        required: ['id', 'height'],
        properties: {
          id: { ...STRING, readOnly: true },
          height: { type: 'number', minimum: 0, exclusiveMinimum: true },
          xml: { ...STRING, nullable: true },
          branches: { type: 'array', items: ref('Tree') },
        },
      },
    },
  },
};

function writeDocument(t, document) {
  const path = join(t.directory(), 'openapi.json');
  const text = JSON.stringify({ openapi: '3.0.3', ...document }, null, '\t');
  writeFileSync(path, typeof document === 'string' ? document : text);
  return path;
}

function startShop(t, keys = {}, document = SHOP) {
  return startDesk(t, ({ tools }) => {
    const shop = {
      openapi: writeDocument(t, typeof document === 'function' ? document(tools) : document),
      server: `${tools.url}/v1/?tenant=ours`,
      headers: { 'X-Api-Key': 'the-shop-key' },
      retry: QUICK_RETRY,
      ...keys,
    };
    return { agent: { tools: { shop } } };
  });
}

/** Makes a call that has to reach the service, and resolves with its request. */
async function send(desk, input) {
  const result = await callTool(desk, 'shop', input, () => desk.tools.answer('', 'fine'));
  assert.equal(result, 'fine');
  return desk.tools.requests.at(-1);
}

test('the model is offered a plain object, with an input for each operation', async (t) => {
  const desk = await startShop(t);

  const [{ function: tool }] = (await chat(desk, 'Hi', 'Hello.')).body.tools;

  const { properties, $defs, ...top } = tool.parameters;
  assert.match(tool.description, /^Shop\nSells things\.\nChoose an operation/);
  assert.deepEqual(top, { type: 'object', required: ['operation'], additionalProperties: false });
  const names = ['get', 'DELETE /orders/{id}', 'export', 'cancel', 'plant', 'note', 'form'];
  assert.deepEqual(properties.operation.enum, names);
  const [get] = properties.input.anyOf;
  assert.equal(get.description, 'The input of get.\nGet an order.');
  const keys = ['id', 'view', 'query_id', 'page_size_', 'filter', 'X-Note'];
  assert.deepEqual([Object.keys(get.properties), get.required], [keys, ['id']]);
  assert.deepEqual($defs, {
    Tree: {
      type: 'object',
      required: ['height'],
      properties: {
        height: { type: 'number', exclusiveMinimum: 0 },
        xml: { type: ['string', 'null'] },
        branches: { type: 'array', items: { $ref: '#/$defs/Tree' } },
      },
    },
  });
});

test('each part of the input goes to its place in the request', async (t) => {
  const desk = await startShop(t);
  const call = (operation, input) => send(desk, { operation, input });
  const line = ({ method, url }) => `${method} ${url.replace('?tenant=ours', '?')}`;

  const input = { id: 'a/b?é', query_id: 'x&y=z', page_size_: 5, filter: null, 'X-Note': 'a b' };
  const get = await call('get', input);
  assert.equal(line(get), 'GET /v1/orders/a%2Fb%3F%C3%A9?&id=x%26y%3Dz&page%5Bsize%5D=5');
  assert.deepEqual([get.headers['x-note'], get.headers['x-api-key']], ['a b', 'the-shop-key']);
  assert.equal(line(await call('DELETE /orders/{id}', { id: '7' })), 'DELETE /v1/orders/7?');
  assert.equal(line(await call('export')), 'GET /v1/orders/export?');

  const { method, headers } = await call('cancel', { id: '7' });
  assert.deepEqual([method, headers['content-length']], ['POST', '0']);
  assert.equal(headers['content-type'], undefined);

  const tree = { height: 2, xml: null, branches: [{ height: 1, branches: [{ height: 0.5 }] }] };
  const plant = await call('plant', { body: tree });
  assert.deepEqual([line(plant), plant.body], ['PUT /v1/trees?', tree]);
  assert.equal(plant.headers['content-type'], 'application/vnd.tree+json');
  assert.equal((await call('note', { body: 'é "so"\n' })).rawBody, 'é "so"\n');
  const form = await call('form', { body: { a: [1, 'x y'], b: { c: 1 }, deep: { d: [2] } } });
  assert.equal(decodeURIComponent(form.rawBody), 'a=1&a=x y&b={"c":1}&deep[d][0]=2');
});

test('arrays and objects are written in the style that the document names', async (t) => {
  const cases = {
    'path simple false': ['a,b%2Cc', 'x,1,y,2'],
    'path simple true': ['a,b%2Cc', 'x=1,y=2'],
    'path label false': ['.a,b%2Cc', '.x,1,y,2'],
    'path label true': ['.a.b%2Cc', '.x=1.y=2'],
    'path matrix false': [';p=a,b%2Cc', ';q=x,1,y,2'],
    'path matrix true': [';p=a;p=b%2Cc', ';x=1;y=2'],
    'query form false': ['p=a,b%2Cc', 'q=x,1,y,2'],
    'query form true': ['p=a&p=b%2Cc', 'x=1&y=2'],
    'query spaceDelimited false': ['p=a%20b%2Cc', 'q=x%201%20y%202'],
    'query pipeDelimited false': ['p=a%7Cb%2Cc', 'q=x%7C1%7Cy%7C2'],
    'query deepObject true': ['p%5B0%5D=a&p%5B1%5D=b%2Cc', 'q%5Bx%5D=1&q%5By%5D=2'],
  };
  const paths = Object.keys(cases).map((operationId, index) => {
    const [place, style, explode] = operationId.split(' ');
    const rules = { style, explode: explode === 'true' };
    const parameters = ['p', 'q'].map((name) => parameter(place, name, rules));
    return [`/${index}${place === 'path' ? '/{p}/{q}' : ''}`, { get: { operationId, parameters } }];
  });
  const desk = await startShop(t, { server: undefined }, ({ url }) => {
    const variables = { port: { default: new URL(url).port } };
    const servers = [{ url: 'http://127.0.0.1:{port}/', variables }, { url: NOWHERE }];
    return { servers, paths: Object.fromEntries(paths) };
  });

  await checkEach(cases, async (parts, operation) => {
    const { url } = await send(desk, { operation, input: { p: ['a', 'b,c'], q: { x: 1, y: 2 } } });
    const expected = operation.startsWith('path') ? `/${parts.join('/')}` : `?${parts.join('&')}`;
    assert.equal(url.replace(/^\/\d+/, ''), expected);
  });
});

test('input that does not fit its operation is refused before anyone is asked', async (t) => {
  const desk = await startShop(t, { needsApproval: true, operations: ['get', 'plant'] });
  const tree = { height: 1, branches: [{ height: 0 }] };
  const cases = {
    'an operation that is not on offer': ['export', {}, /\$\.operation: .*"get".*"plant"/],
    'no input': ['get', undefined, /\$\.input: is required/],
    "another operation's input": ['plant', { id: '7' }, /input\.id: is not allowed.*"body"/],
    'a missing parameter': ['get', {}, /\$\.input\.id: is required/],
    'an overridden parameter': ['get', { id: '7', view: 'brief' }, /input\.view: .*"full"/],
    'a configured header': ['get', { id: '7', 'x-api-key': 'mine' }, /is not allowed/],
    'deep in a recursive body': ['plant', { body: tree }, /body\.branches\[0\]\.height: must/],
  };

  await checkEach(cases, async ([operation, input, message]) => {
    assertFailure(await callTool(desk, 'shop', { operation, input }), 'invalid_arguments', message);
  });
});

test('input cannot reach another path, header or configured parameter', async (t) => {
  const desk = await startShop(t, { operations: ['get'] });
  const cases = {
    'the parent': [{ id: '..' }, /cannot be empty or step through/],
    'the collection': [{ id: '' }, /cannot be empty or step through/],
    'a fixed path beside it': [{ id: 'Export' }, /path of another operation/],
    'a path below it': [{ id: '7/cancel' }, /path of another operation/],
    'a second header': [{ id: '7', 'X-Note': 'a\r\nX-Api-Key: mine' }, /must be one line/],
    "the server's query": [{ id: '7', filter: { tenant: 'theirs' } }, /"tenant" is not allowed/],
    'a long URL': [{ id: '7', filter: 'x'.repeat(20_000) }, /must fit in a URL/],
  };

  await checkEach(cases, async ([input, message]) => {
    assertFailure(await callTool(desk, 'shop', input), 'tool_failed', message);
  });
});

test('a failure is retried with the same key, and a refusal hides the secret', async (t) => {
  const desk = await startShop(t, { operations: ['cancel'] });

  const result = await callTool(desk, 'shop', { id: '7' }, async () => {
    (await desk.tools.next()).respond(503, 'busy');
    (await desk.tools.next()).respond(403, 'the-shop-key may not');
  });

  assertFailure(result, 'tool_outcome_unknown', /403: \[redacted\] may not/);
  const [first, second] = desk.tools.requests.map(({ headers }) => headers['idempotency-key']);
  assert.match(first, /./);
  assert.equal(second, first);
});

test('a call that was approved for a withdrawn operation does not run another', async (t) => {
  const desk = await startShop(t, { needsApproval: true, operations: ['get', 'cancel'] });
  const asked = desk.client.say('Go on.');
  const input = { operation: 'cancel', input: { id: '7' } };
  await desk.model.callTools({ id: 'c1', name: 'shop', input });
  const [interrupt] = (await asked.endsIn('interrupt')).interrupts;
  await desk.gateway.kill();

  const { model, tools, redis } = desk;
  const shop = { openapi: writeDocument(t, SHOP), server: tools.url, operations: ['export'] };
  const agents = { default: deskAgent(model.url, tools.url, { agent: { tools: { shop } } }) };
  const args = ['--config', writeConfig(t, { agents }), '--redis', redis.url];
  const run = new Client(await startGateway(t, args), THREAD).resume(approve(interrupt));
  const { body: prompt } = await model.answer('It is gone.');
  await run.endsIn('success');

  assertFailure(prompt.messages.at(-1).content, 'invalid_arguments', /\$\.operation: is not/);
});

test("a resource's id fills its place in the path, and is not the model's to give", async (t) => {
  const document = only({ parameters: [parameter('path', 'resourceId')] }, '/carts/{resourceId}');
  const desk = await startDesk(t, ({ tools: { url } }) => {
    const shop = { openapi: writeDocument(t, document), server: url, resource: 'cart' };
    const resources = { cart: { open: `${url}/open`, close: `${url}/close` } };
    return { agent: { resources, tools: { shop } } };
  });

  const run = desk.client.say('Go on.');
  const { body: prompt } = await desk.model.callTools({ id: 'c1', name: 'shop', input: {} });
  await desk.tools.answer('open', { id: 'cart 1' });
  const { url } = await desk.tools.answer('carts', 'fine');
  await desk.model.answer('Done.');
  await desk.tools.answer('close', {});
  await run.endsIn('success');

  assert.equal(url, '/carts/cart%201');
  assert.deepEqual(prompt.tools[0].function.parameters.properties, {});
});

const LOOSE = `
openapi: 3.0.3
paths:
  /a:
    post:
      parameters:
        - {in: query, name: country, required: yes, schema: {type: string, enum: [NO, 46, true]}}
        - {in: query, name: tags, required: "false", explode: off, schema: {uniqueItems: On}}
      requestBody:
        required: Yes
        content:
          application/json:
            schema:
              additionalProperties: no
              properties:
                id: {readOnly: y}
                gift: {type: boolean, default: no, nullable: yes}
                cents: {minimum: 0, exclusiveMinimum: yes}
                euros: {exclusiveMinimum: 1}
`;

test('a value has the type that its place asks for, however YAML spells it', async (t) => {
  const desk = await startDesk(t, ({ tools: { url } }) => {
    return { agent: { tools: { shop: { openapi: writeDocument(t, LOOSE), server: url } } } };
  });

  const input = { country: '46', tags: ['a', 'b'], body: {} };
  assert.equal(await callTool(desk, 'shop', input, () => desk.tools.answer('a', 'fine')), 'fine');

  assert.equal(desk.tools.requests[0].url, '/a?country=46&tags=a,b');
  const { required, properties } = desk.model.requests[0].body.tools[0].function.parameters;
  assert.deepEqual(required, ['country', 'body']);
  assert.deepEqual(properties, {
    country: { type: 'string', enum: ['NO', '46', 'true'] },
    tags: { uniqueItems: true },
    body: {
      additionalProperties: false,
      properties: {
        gift: { type: ['boolean', 'null'], default: false },
        cents: { exclusiveMinimum: 0 },
        euros: { exclusiveMinimum: 1 },
      },
    },
  });
});

test('a document is read at start-up, and its faults are named', async (t) => {
  const taking = (schema) => only({ requestBody: body('application/json', schema) });
  const circle = { schemas: { A: ref('B'), B: ref('A') } };
  const twice = { paths: { '/a': { get: { operationId: 'a' }, put: { operationId: 'a' } } } };
  const cases = {
    'YAML from Windows': ['\ufeffopenapi: 3.1\r\npaths:\r\n  /a:\r\n    get: {}\r\n', {}, /^$/],
    'no file': [SHOP, { openapi: 'absent.yaml' }, /shop\.openapi: cannot read absent\.yaml/],
    'bad YAML': ['openapi: 3.1.0\npaths: [', {}, /openapi\.json:\d: not valid YAML/],
    'version 2': ['swagger: "2.0"', {}, /not an OpenAPI 3 document/],
    'no operations': [{ paths: [1] }, {}, /has no usable operation/],
    'an unknown name': [SHOP, { operations: ['got'] }, /shop\.operations: .* named got/],
    'an empty list': [SHOP, { operations: [] }, /needs at least one operation/],
    'an upload': [SHOP, { operations: ['upload'] }, /upload: needs a body that is not JSON/],
    'a repeated name': [twice, {}, /a: two operations have this name/],
    'a relative server': [{ ...SHOP, servers: [{ url: '/' }] }, { server: undefined }, /"server"/],
    'a bad server': [SHOP, { server: 'http://{host}/' }, /shop\.server: must be an http/],
    'a bad header': [SHOP, { headers: { A: 'a\nb' } }, /shop\.headers: A must not/],
    'parameters as well': [SHOP, { parameters: {} }, /cannot go with "openapi"/],
    'an unknown placeholder': [only({}, '/{id}'), {}, /not describe the path parameter id/],
    'a nameless parameter': [only({ parameters: [7] }), {}, /needs "name" and "in"/],
    'a vague flag': [
      only({ parameters: [parameter('query', 'q', { required: 'always' })] }),
      {},
      /POST \/a: the parameter q: "required" must be true or false/,
    ],
    'a listed flag': [only({ requestBody: { required: ['a'] } }), {}, /requestBody: "required"/],
    'a word for a list': [only({ parameters: 'id' }), {}, /"parameters" must be a list/],
    'a word for a body': [only({ requestBody: 'json' }), {}, /requestBody: must be a mapping/],
    'a vague keyword': [taking({ properties: { a: { nullable: 'maybe' } } }), {}, /a: "nullable"/],
    'a missing reference': [taking(ref('A')), {}, /schemas\/A: this \$ref leads nowhere/],
    'another file': [taking({ $ref: 'b.yaml#/B' }), {}, /b\.yaml#\/B: .* another document/],
    'a circle': [{ ...taking(ref('A')), components: circle }, {}, /goes round in a circle/],
    'a bad schema': [
      { paths: { ...taking({ type: 'text' }).paths, '/b': { get: {} } } },
      {},
      /POST \/a: \$\.properties\.body\.type: must be/,
    ],
  };

  await checkEach(cases, async ([document, keys, message], name) => {
    const shop = { openapi: writeDocument(t, document), server: NOWHERE, ...keys };
    const agents = { default: deskAgent(NOWHERE, NOWHERE, { agent: { tools: { shop } } }) };
    const config = writeConfig(t, { agents });
    const { code, stderr } = await runCommand(t, ['--check', '--config', config]);
    assert.match(stderr, message);
    assert.equal(code === 0, name === 'YAML from Windows');
  });
});
