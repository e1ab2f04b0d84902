// An S3 server that a test can watch and disturb. Requests are answered by a strict mock, or by a
// real SeaweedFS if $SEAWEEDFS_BINARY names one. A response is `{status, headers, body}`.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

import { digest, refusalOf, sign } from './s3-signature.js';
import { startSeaweedFs } from './seaweedfs.js';

const BUCKET = 'threads';
const PREFIX = 'agui/';
const PAGE_KEYS = 1000;
const XMLNS = 'xmlns="http://s3.amazonaws.com/doc/2006-03-01/"';

export const IS_REAL = Boolean(process.env.SEAWEEDFS_BINARY);

/** In place of a response, closes the connection. */
export const HANG_UP = Symbol('hang up');

export function s3Error(status, code, message = 'As the test wishes.') {
  return { status, body: `<Error><Code>${code}</Code><Message>${message}</Message></Error>` };
}

function elements(xml, name) {
  return [...String(xml).matchAll(new RegExp(`<${name}>(.*?)</${name}>`, 'g'))].map(([, x]) => x);
}

/** `key` is that of an object, or the prefix of a list. */
function parse({ method, url }) {
  const { pathname, searchParams: query } = new URL(url, 'http://127.0.0.1');
  const [, bucket, key] = decodeURIComponent(pathname).match(/^\/([^/]*)\/?(.*)/);
  let operation = key ? { PUT: 'put', GET: 'get', DELETE: 'unlink' }[method] : undefined;
  if (!key && method === 'GET' && query.get('list-type') === '2') operation = 'list';
  if (!key && method === 'POST' && query.has('delete')) operation = 'delete';
  return { bucket, operation, query, key: key || (query.get('prefix') ?? '') };
}

class MockBucket {
  objects = new Map();

  constructor(account) {
    this.account = account;
  }

  answer(request) {
    const refusal = refusalOf(request, this.account);
    if (refusal) return s3Error(...refusal);
    const { bucket, operation, query, key } = parse(request);
    if (bucket !== BUCKET) return s3Error(404, 'NoSuchBucket');
    return operation ? this[operation](key, request, query) : s3Error(501, 'NotImplemented');
  }

  put(key, { headers, body }) {
    if (!headers['content-length']) return s3Error(411, 'MissingContentLength');
    this.objects.set(key, body);
    return { ...this.get(key), body: '' };
  }

  get(key) {
    const body = this.objects.get(key);
    if (!body) return s3Error(404, 'NoSuchKey');
    return { status: 200, headers: { etag: `"${digest('md5', body, 'hex')}"` }, body };
  }

  unlink(key) {
    this.objects.delete(key);
    return { status: 204, body: '' };
  }

  /** Like Amazon's, the token has characters that need escapes. */
  list(prefix, _, query) {
    const last = atob(query.get('continuation-token')?.replace(/^1\+\/=/, '') ?? '');
    const keys = [...this.objects.keys()].filter((key) => key.startsWith(prefix) && key > last);
    const page = keys.sort().slice(0, PAGE_KEYS);
    const hasMore = keys.length > page.length;
    const parts = [
      `<Prefix>${prefix}</Prefix><KeyCount>${page.length}</KeyCount>`,
      `<IsTruncated>${hasMore}</IsTruncated>`,
      hasMore ? `<NextContinuationToken>1+/=${btoa(page.at(-1))}</NextContinuationToken>` : '',
      ...page.map((key) => `<Contents><Key>${key}</Key></Contents>`),
    ];
    return { status: 200, body: `<ListBucketResult ${XMLNS}>${parts.join('')}</ListBucketResult>` };
  }

  delete(_, { headers, body }) {
    const keys = elements(body, 'Key');
    if (!headers['content-md5']) return s3Error(400, 'InvalidRequest');
    if (keys.length === 0 || keys.length > PAGE_KEYS) return s3Error(400, 'MalformedXML');
    for (const key of keys) this.objects.delete(key);
    return { status: 200, body: `<DeleteResult ${XMLNS}></DeleteResult>` };
  }
}

/** Its keys are those below the archive's prefix, as in `fo/folder/name`. */
class S3 {
  url = `s3://${BUCKET}/${PREFIX}`;

  /** `{operation, key, status}` for each so far. The operations are put, get, list and delete. */
  requests = [];

  interceptor = null;
  failures = [];

  constructor(account, backend) {
    this.account = account;
    this.backend = backend;
    /** The gateway's variables. It leaves none to be inherited. */
    this.env = {
      AWS_ACCESS_KEY_ID: account.accessKey,
      AWS_SECRET_ACCESS_KEY: account.secretKey,
      AWS_SESSION_TOKEN: account.sessionToken ?? '',
      AWS_REGION: account.region,
    };
  }

  /** The keys that `archive` needs in a configuration. */
  get config() {
    return { url: this.url, endpoint: this.endpoint };
  }

  async listen(t) {
    const server = createServer(async (incoming, outgoing) => {
      // A client that is killed leaves half a request.
      const body = await buffer(incoming).catch(() => null);
      const response = body ? await this.receive(incoming, body) : HANG_UP;
      if (response === HANG_UP) outgoing.destroy();
      else outgoing.writeHead(response.status, response.headers).end(response.body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.endpoint = `http://127.0.0.1:${server.address().port}`;
    this.env.AWS_ENDPOINT_URL_S3 = this.endpoint;
    t.defer(() => {
      server.close();
      server.closeAllConnections();
      assert.deepEqual(this.failures, []);
    });
  }

  async receive({ method, url, headers }, body) {
    const { operation, key } = parse({ method, url });
    const entry = { operation, key: key.slice(PREFIX.length) };
    this.requests.push(entry);
    let performed;
    const request = { ...entry, method, url, headers, body };
    request.perform = () => (performed ??= this.backend.answer(request));
    try {
      const response = (await this.interceptor?.(request)) ?? (await request.perform());
      entry.status = response.status;
      return response;
    } catch (error) {
      this.failures.push(error);
      return HANG_UP;
    }
  }

  /**
   * Gives each request `{operation, key, body, perform}` to `interceptor` first, which may wait. It
   * returns a response or HANG_UP, or nothing for the server's own response. `await perform()` lets
   * the request take effect before that. This, fail() and hang() each replace the one before.
   */
  intercept(interceptor) {
    this.interceptor = interceptor;
  }

  restore() {
    this.interceptor = null;
  }

  fail(matches = () => true, response = s3Error(503, 'ServiceUnavailable')) {
    this.intercept((request) => (matches(request) ? response : undefined));
  }

  /** Returns a function that lets the held requests go on, and restores the server. */
  hang(matches = () => true) {
    let release;
    const released = new Promise((resolve) => (release = resolve));
    this.intercept((request) => (matches(request) ? released : undefined));
    return () => {
      this.restore();
      release();
    };
  }

  /** Goes round the interceptor and the list of requests. */
  async call(method, target, bytes = '') {
    const body = Buffer.from(bytes);
    const headers = { host: '127.0.0.1', 'content-length': String(body.length) };
    const request = sign({ method, url: `/${BUCKET}${target}`, headers, body }, this.account);
    const response = await this.backend.answer(request);
    assert.ok(response.status < 300, `${method} ${target}: ${response.status} ${response.body}`);
    return response.body;
  }

  async keys() {
    const keys = [];
    for (let rest = ''; ; ) {
      const page = await this.call('GET', `?list-type=2&prefix=${PREFIX}${rest}`);
      keys.push(...elements(page, 'Key').map((key) => key.slice(PREFIX.length)));
      const [token] = elements(page, 'NextContinuationToken');
      if (!token) return keys.sort();
      rest = `&continuation-token=${encodeURIComponent(token)}`;
    }
  }

  read(key) {
    return this.call('GET', `/${PREFIX}${key}`);
  }

  write(key, bytes) {
    return this.call('PUT', `/${PREFIX}${key}`, bytes);
  }

  delete(key) {
    return this.call('DELETE', `/${PREFIX}${key}`);
  }

  /** Flips a bit in the middle. Resolves with the bytes as they were, for write(). */
  async damage(key) {
    const original = await this.read(key);
    const damaged = Buffer.from(original);
    damaged[damaged.length >> 1] ^= 1;
    await this.write(key, damaged);
    return original;
  }
}

/** An empty bucket for this test alone. Only the mock takes a `sessionToken`. */
export async function startS3(t, { sessionToken } = {}) {
  const account = {
    accessKey: 'AKIATESTACCESSKEY000',
    secretKey: 'a/secret+key:of=the/tests',
    region: 'eu-west-1',
    sessionToken,
  };
  const isReal = IS_REAL && !sessionToken;
  const backend = isReal
    ? await startSeaweedFs(t, process.env.SEAWEEDFS_BINARY, account)
    : new MockBucket(account);
  const s3 = new S3(account, backend);
  if (isReal) {
    const succeeds = (promise) => promise.then(() => true, () => false);
    await backend.process.until('the bucket is made', () => succeeds(s3.call('PUT', '')));
    // It takes one object, and then holds the next up until it has run for 15 seconds.
    for (const key of ['/first', '/second']) {
      await backend.process.until('it takes objects', () => succeeds(s3.call('PUT', key, '.')));
    }
  }
  await s3.listen(t);
  return s3;
}
