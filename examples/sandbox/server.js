// Sandboxes for examples/sandbox.yaml. Each is a folder, and all that touches it runs in
// bubblewrap, with no network and with nothing of this machine but a read-only /usr.
import { execFile, spawn } from 'node:child_process';
import { createHash, randomUUID, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const KEY = process.env.SANDBOX_KEY;
const PORT = Number(process.env.SANDBOX_PORT ?? 8090);
const COMMAND_MS = 1000 * Number(process.env.SANDBOX_COMMAND_SECONDS ?? 30);
const LIFETIME_MS = 1000 * Number(process.env.SANDBOX_LIFETIME_SECONDS ?? 3600);
const OUTPUT_BYTES_MAX = 64 * 1024;
const REQUEST_BYTES_MAX = 4 * 1024 * 1024;
const SANDBOXES_MAX = 100;
const PROCESSES_MAX = 16; // that the calls of one sandbox start at once

const ISOLATION = `--unshare-all --unshare-user --uid 1000 --gid 1000 --cap-drop ALL
  --die-with-parent --new-session --hostname sandbox
  --ro-bind /usr /usr --ro-bind-try /etc/alternatives /etc/alternatives
  --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
  --proc /proc --dev /dev --tmpfs /tmp
  --clearenv --setenv PATH /usr/local/bin:/usr/bin --setenv HOME /work --setenv LANG C.UTF-8
  --chdir /work`.split(/\s+/);

const sandboxes = new Map();

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Keeps the start of what a stream gives, and calls `overflow` when there is more. */
function collect(stream, overflow) {
  let kept = Buffer.alloc(0);
  stream.on('data', (chunk) => {
    if (kept.length + chunk.length > OUTPUT_BYTES_MAX) overflow();
    kept = Buffer.concat([kept, chunk.subarray(0, OUTPUT_BYTES_MAX - kept.length)]);
  });
  return () => kept.toString();
}

class Sandbox {
  id = randomUUID();
  folder = mkdtempSync(join(tmpdir(), 'sandbox-'));
  children = new Set();

  constructor(openingKey) {
    this.openingKey = openingKey;
    this.timer = setTimeout(() => this.close(), LIFETIME_MS);
    sandboxes.set(this.id, this);
  }

  /** Runs a shell script with `argument` as its $1. All that it has started ends with it. */
  async run(script, argument = '', input = '') {
    if (this.children.size >= PROCESSES_MAX) throw new Refusal(429, 'Too much is running.');
    const command = ['--bind', this.folder, '/work', 'sh', '-c', script, 'sh', argument];
    // The sandbox can read bubblewrap's own environment, so the key must not be in it.
    const child = spawn('bwrap', [...ISOLATION, ...command], { env: { PATH: process.env.PATH } });
    let stopped;
    const stop = (reason) => {
      stopped ??= reason;
      child.kill('SIGKILL');
    };
    const overflow = () => stop(`The output passed ${OUTPUT_BYTES_MAX} bytes.`);
    const [stdout, stderr] = [collect(child.stdout, overflow), collect(child.stderr, overflow)];
    const timer = setTimeout(stop, COMMAND_MS, `It ran for more than ${COMMAND_MS / 1000} s.`);
    const running = { stop, closed: once(child, 'close') };
    this.children.add(running);
    child.stdin.on('error', () => {}).end(input); // A script need not read its input.
    try {
      const [exitCode] = await running.closed;
      return { exitCode, stdout: stdout(), stderr: stderr(), stopped };
    } finally {
      clearTimeout(timer);
      this.children.delete(running);
    }
  }

  /** Files too are handled inside, where a link that a command has made leads nowhere else. */
  async runOrRefuse(...command) {
    const { exitCode, stdout, stderr, stopped } = await this.run(...command);
    if (stopped || exitCode !== 0) throw new Refusal(422, stopped ?? stderr.trim());
    return stdout;
  }

  async close() {
    sandboxes.delete(this.id);
    clearTimeout(this.timer);
    for (const { stop } of this.children) stop('The sandbox was closed.');
    await Promise.allSettled([...this.children].map(({ closed }) => closed));
    // A command may have locked its folders.
    await promisify(execFile)('chmod', ['-R', 'u+rwX', this.folder]).catch(() => {});
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 }).catch(console.error);
  }
}

function sandboxOf(headers) {
  const sandbox = sandboxes.get(headers['x-resource-id']);
  if (!sandbox) throw new Refusal(410, 'The sandbox has been closed, and its files are gone.');
  return sandbox;
}

function argumentOf(body, name) {
  const value = body?.[name];
  if (typeof value === 'string' && !value.includes('\0') && Buffer.byteLength(value) <= 100_000) {
    return value;
  }
  throw new Refusal(400, `${name} must be a string of at most 100000 bytes, without NUL.`);
}

// The gateway repeats `open` and `close` until they are answered, so each can be called twice.
const routes = {
  'POST /open'(headers) {
    const key = headers['idempotency-key'] ?? randomUUID();
    const opened = [...sandboxes.values()].find(({ openingKey }) => openingKey === key);
    if (!opened && sandboxes.size >= SANDBOXES_MAX) throw new Refusal(503, 'No sandbox is free.');
    return { id: (opened ?? new Sandbox(key)).id };
  },

  async 'POST /close'(headers) {
    await sandboxes.get(headers['x-resource-id'])?.close();
    return { closed: true };
  },

  async 'POST /readFile'(headers, body) {
    return { content: await sandboxOf(headers).runOrRefuse('cat <"$1"', argumentOf(body, 'path')) };
  },

  async 'POST /writeFile'(headers, body) {
    if (typeof body?.content !== 'string') throw new Refusal(400, 'content must be a string.');
    const script = 'mkdir -p -- "$(dirname -- "$1")" && cat >"$1"';
    await sandboxOf(headers).runOrRefuse(script, argumentOf(body, 'path'), body.content);
    return { bytes: Buffer.byteLength(body.content) };
  },

  'POST /runCommand': (headers, body) => sandboxOf(headers).run(argumentOf(body, 'command')),
};

async function readJson(request) {
  const chunks = [];
  let length = 0;
  for await (const chunk of request) {
    length += chunk.length;
    if (length <= REQUEST_BYTES_MAX) chunks.push(chunk);
  }
  if (length > REQUEST_BYTES_MAX) throw new Refusal(413, 'The request is too large.');
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    throw new Refusal(400, 'The body must be JSON.');
  }
}

async function answer(request) {
  const digest = (text) => createHash('sha256').update(text).digest();
  if (!timingSafeEqual(digest(request.headers.authorization ?? ''), digest(`Bearer ${KEY}`))) {
    throw new Refusal(401, 'The key is wrong.');
  }
  const route = routes[`${request.method} ${request.url}`];
  if (!route) throw new Refusal(404, 'There is no such route.');
  return route(request.headers, await readJson(request));
}

async function exit(code, message) {
  if (message) console.error(message);
  await Promise.all([...sandboxes.values()].map((sandbox) => sandbox.close()));
  process.exit(code);
}

if (!KEY) await exit(1, 'Set SANDBOX_KEY, here and for the gateway.');
const trial = new Sandbox();
await trial.runOrRefuse('true').catch((error) => {
  if (error.code === 'ENOENT') return exit(1, 'bubblewrap is not installed.');
  return exit(1, `bubblewrap cannot make namespaces on this machine: ${error.message}`);
});
await trial.close();

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).then(
    (result) => [200, result],
    (error) => [error.status ?? 500, { error: error.message }],
  );
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
});
// A connection that closed just as it was reused would leave a command's outcome unknown.
server.keepAliveTimeout = 0;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => exit(0));
server.listen(PORT, '127.0.0.1', () => {
  console.log(`Sandboxes are served on http://127.0.0.1:${server.address().port}`);
});
