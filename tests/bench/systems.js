// The systems under test, each in front of the source: `{port, path, processes, makeInput?}`.
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

import { startGateway, writeConfig } from '../e2e/support/gateway.js';
import { freePort, Process } from '../e2e/support/process.js';
import { startRedis } from '../e2e/support/redis.js';

export function programPath(name) {
  return join(dirname(process.env.GATEWAY_BINARY), 'tests/bench', name);
}

/** Starts a server that prints its port. */
async function startServer(t, command, args) {
  const env = { COPILOTKIT_TELEMETRY_DISABLED: 'true', DO_NOT_TRACK: '1', NODE_ENV: 'production' };
  const server = new Process(t, command, args, { env });
  const [port] = await server.until('it listens', () => server.stdout.match(/^\d+$/m));
  return { port, url: `http://127.0.0.1:${port}`, processes: [server] };
}

function startPeer(t, file, ...args) {
  return startServer(t, process.execPath, [fileURLToPath(new URL(file, import.meta.url)), ...args]);
}

export function startSource(t) {
  return startServer(t, programPath('bench_source'), []);
}

export function startStore(t, more = []) {
  return startRedis(t, { settings: ['--appendonly', 'yes', '--appendfsync', 'everysec', ...more] });
}

/** In front of the source, or of any `url`. With `files` from certify() it speaks TLS itself. */
export async function startNginx(t, { url }, files) {
  const directory = t.directory();
  const port = await freePort();
  const { protocol, host } = new URL(url);
  const tls = files && `ssl; ssl_certificate ${files.cert}; ssl_certificate_key ${files.key}`;
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  writeFileSync(join(directory, 'nginx.conf'), `
    daemon off; master_process off; pid nginx.pid; error_log stderr notice;
    events { worker_connections 8192; }
    http {
      access_log off; ssl_protocols TLSv1.3; proxy_ssl_protocols TLSv1.3;
      ${folders.map((name) => `${name}_temp_path ${name};`).join(' ')}
      upstream source { server ${host}; keepalive 1024; }
      server {
        listen 127.0.0.1:${port} backlog=4096 ${tls ?? ''};
        location / {
          proxy_pass ${protocol}//source; proxy_buffering off;
          proxy_http_version 1.1; proxy_set_header Connection "";
        }
      }
    }`);
  const nginx = new Process(t, 'nginx', ['-p', directory, '-e', 'stderr', '-c', 'nginx.conf']);
  await nginx.until('nginx listens', () => nginx.stderr.includes('getrlimit'));
  return { port, path: '/agui', processes: [nginx] };
}

/** The gateway with default settings, and the agents `model` and `upstream`. */
export async function startOurs(t, source, mode = 'model', agents = {}, settings = {}) {
  const redis = await startStore(t);
  const config = writeConfig(t, {
    redis: redis.url,
    agents: {
      model: { model: { api: 'openai-chat', url: `${source.url}/v1`, name: 'bench' } },
      upstream: { upstream: { url: `${source.url}/agui` } },
      ...agents,
    },
    ...settings,
  });
  const gateway = await startGateway(t, ['--config', config]);
  await gateway.untilReadiness(200);
  gateway.child.stderr.removeAllListeners('data').resume();
  const { port } = new URL(gateway.url);
  return { port, path: `/agent/${mode}`, processes: [gateway, redis.process], gateway, redis };
}

async function startBareProxy(t, source) {
  const redis = await startStore(t);
  const ports = [source.port, new URL(redis.url).port];
  const proxy = await startServer(t, programPath('bench_bare_proxy'), ports);
  return { port: proxy.port, path: '/', processes: [...proxy.processes, redis.process] };
}

async function startResumable(t, source) {
  const redis = await startStore(t);
  const peer = await startPeer(t, 'peers/resumable.js', source.url, redis.url);
  return { port: peer.port, path: '/', processes: [...peer.processes, redis.process] };
}

async function startCopilotKit(t, source, mode) {
  return { ...(await startPeer(t, 'peers/copilotkit.js', source.url)), path: `/agent/${mode}/run` };
}

export const DIRECT = 'nothing in between';
export const FLOOR = 'nginx';

export const SYSTEMS = {
  [DIRECT]: (t, { port }) => ({ port, path: '/agui', processes: [] }),
  [FLOOR]: startNginx,
  'a bare proxy on libcurl': startBareProxy,
  'agui-gateway, upstream agent': (t, source) => startOurs(t, source, 'upstream'),
  'agui-gateway, own model loop': (t, source) => startOurs(t, source, 'model'),
};

export const PEERS = {
  'resumable-stream': startResumable,
  'CopilotKit, upstream agent': (t, source) => startCopilotKit(t, source, 'upstream'),
  'CopilotKit, own model loop': (t, source) => startCopilotKit(t, source, 'model'),
};
