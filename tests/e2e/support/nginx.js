import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { freePort, Process } from './process.js';

const DEPLOYED = new URL('../../../deploy/nginx.conf', import.meta.url);

/** Runs nginx with `http` as the rest of its http block, and resolves once it listens. */
async function launch(t, directory, http) {
  const pidFile = join(directory, 'nginx.pid');
  const config = join(directory, 'nginx.conf');
  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
    .map((kind) => `${kind}_temp_path ${join(directory, kind)};`)
    .join('\n');
  writeFileSync(
    config,
    `daemon off;
     master_process off;
     pid ${pidFile};
     error_log stderr;
     events {}
     http {
       access_log off;
       ${temporaryPaths}
       ${http}
     }`,
  );
  const nginx = new Process(t, 'nginx', ['-p', directory, '-e', 'stderr', '-c', config]);
  t.onFailure(() => nginx.stderr);

  // nginx writes this file once its sockets listen.
  await nginx.until('nginx listens', () => existsSync(pidFile));
  return nginx;
}

/** Puts nginx, with its defaults and `directives`, in front of a gateway. Resolves with its URL. */
export async function startNginx(t, gateway, directives = '') {
  const port = await freePort();
  const server = `server {
    listen 127.0.0.1:${port};
    location / { proxy_pass ${gateway.url}; ${directives} }
  }`;
  await launch(t, t.directory(), server);
  return `http://127.0.0.1:${port}`;
}

/** Runs deploy/nginx.conf in front of two nodes, changing only its addresses and its log's path. */
export async function startDeployedNginx(t, [first, second]) {
  const directory = t.directory();
  const address = `127.0.0.1:${await freePort()}`;
  const log = join(directory, 'access.log');
  const changes = [
    ['server node1:9081', `server ${new URL(first.url).host}`],
    ['server node2:9081', `server ${new URL(second.url).host}`],
    ['listen 80;', `listen ${address};`],
    ['/var/log/nginx/access.log', log],
  ];
  let config = readFileSync(DEPLOYED, 'utf8');
  for (const [from, to] of changes) {
    assert.ok(config.includes(from), `deploy/nginx.conf no longer has "${from}".`);
    config = config.replace(from, to);
  }
  const nginx = await launch(t, directory, config);
  return {
    url: `http://${address}`,
    accessLog: () => readFileSync(log, 'utf8'),
    errorLog: () => nginx.stderr,
  };
}
