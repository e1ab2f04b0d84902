import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

import { freePort, Process } from './process.js';

/** Puts nginx, with its defaults and `directives`, in front of a gateway. Resolves with its URL. */
export async function startNginx(t, gateway, directives = '') {
  const directory = t.directory();
  const port = await freePort();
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
       server {
         listen 127.0.0.1:${port};
         location / { proxy_pass ${gateway.url}; ${directives} }
       }
     }`,
  );
  const nginx = new Process(t, 'nginx', ['-p', directory, '-e', 'stderr', '-c', config]);
  t.onFailure(() => nginx.stderr);

  // nginx writes this file once its sockets listen.
  await nginx.until('nginx listens', () => existsSync(pidFile));
  return `http://127.0.0.1:${port}`;
}
