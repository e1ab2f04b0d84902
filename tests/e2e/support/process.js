import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, readSync } from 'node:fs';
import { createServer } from 'node:net';

import { bounded, eventually } from './wait.js';

const living = new Set();
process.on('exit', () => living.forEach((child) => child.kill('SIGKILL')));
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

/** Without proxies, so that calls stay on loopback, and with the folder where Debian has nginx. */
function environment(extra) {
  const inherited = Object.entries(process.env).filter(([name]) => !/_proxy$/i.test(name));
  return { ...Object.fromEntries(inherited), PATH: `${process.env.PATH}:/usr/sbin`, ...extra };
}

/** Makes a stream emit what waits in its pipe, without a turn of the event loop. */
function drain(stream) {
  while (stream._handle) {
    const bytes = Buffer.allocUnsafe(4096);
    try {
      const length = readSync(stream._handle.fd, bytes);
      if (length === 0) break;
      stream.push(bytes.subarray(0, length));
    } catch (error) {
      if (error.code === 'EAGAIN') break;
      throw error;
    }
  }
  while (stream.read() !== null);
}

/** A child process and all that it has printed. It does not outlive its test. */
export class Process {
  printed = { stdout: '', stderr: '' };
  exit = null;

  constructor(t, command, args, { cwd, env } = {}) {
    this.command = command;
    this.child = spawn(command, args, { cwd, env: environment(env), stdio: 'pipe' });
    living.add(this.child);
    for (const name of ['stdout', 'stderr']) {
      this.child[name].setEncoding('utf8').on('data', (text) => (this.printed[name] += text));
    }
    this.child.on('error', (error) => (this.printed.stderr += `${error.message}\n`));
    this.closed = new Promise((resolve) => {
      this.child.on('close', (code, signal) => {
        living.delete(this.child);
        this.exit = { code, signal };
        resolve(this.exit);
      });
    });
    t.defer(() => {
      this.child.kill('SIGKILL');
      return this.ended();
    });
  }

  get stdout() {
    return this.printed.stdout;
  }

  /** A response may be read sooner than a line that was logged before it, so this reads ahead. */
  get stderr() {
    drain(this.child.stderr);
    return this.printed.stderr;
  }

  signal(name) {
    this.child.kill(name);
  }

  /** Resolves with `{code, signal}` once the process and all that share its output have ended. */
  ended() {
    return bounded(`${this.command} to exit`, this.closed);
  }

  /** Like eventually(), but fails at once if the process ends. */
  until(what, condition) {
    return eventually(what, async () => {
      const value = await condition();
      if (value || !this.exit) return value;
      throw new Error(`${this.command} ended before ${what}:\n${this.stderr || this.stdout}`);
    });
  }
}

export function processStatus(pid) {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const [, name, state, parent] = stat.match(/^\d+ \((.*)\) (\S) (\d+)/s);
    return { pid: Number(pid), name, state, parent: Number(parent) };
  } catch {
    return null;
  }
}

export function childrenOf(pid) {
  const pids = readdirSync('/proc').filter((entry) => /^\d+$/.test(entry));
  return pids.map(processStatus).filter((status) => status?.parent === pid);
}

/** A zombie counts as ended: in a container, nothing may be there to reap an orphan. */
export function isRunning(pid) {
  const status = processStatus(pid);
  return status !== null && status.state !== 'Z';
}

/**
 * A loopback port for a server that cannot pick its own. It lies below the kernel's ephemeral
 * range, so no outgoing connection takes it before the server binds it or while it restarts.
 */
export function freePort() {
  return eventually('a free port', async () => {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
    } catch {
      return null;
    }
    await once(server.close(), 'close');
    return port;
  });
}
