// A real S3 server, on loopback and without telemetry.
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';

import { freePort, Process } from './process.js';

async function choosePorts(t) {
  const distinct = new Set();
  while (distinct.size < 8) distinct.add(await freePort());
  const ports = [...distinct];
  const flags = ['s3', 'master', 'volume', 'filer'].flatMap((part, index) => {
    const [http, grpc] = ports.slice(2 * index);
    // No flag moves this socket.
    t.defer(() => rmSync(`/tmp/seaweedfs-${part}-grpc-${grpc}.sock`, { force: true }));
    return [`-${part}.port=${http}`, `-${part}.port.grpc=${grpc}`];
  });
  return { s3Port: ports[0], flags };
}

/**
 * Resolves with `{process, answer}`, before the server listens. `answer` sends a request as it is,
 * and resolves with the response.
 */
export async function startSeaweedFs(t, binary, { accessKey, secretKey }) {
  const directory = t.directory();
  const config = join(directory, 's3.json');
  const actions = ['Admin', 'Read', 'Write', 'List'];
  const identity = { name: 'test', credentials: [{ accessKey, secretKey }], actions };
  writeFileSync(config, JSON.stringify({ identities: [identity] }));
  const { s3Port, flags } = await choosePorts(t);
  const args = [
    ...['server', `-dir=${directory}`, '-ip=127.0.0.1', '-ip.bind=127.0.0.1', ...flags],
    ...['-master.telemetry=false', '-master.peers=none', '-master.volumeSizeLimitMB=1024'],
    ...['-volume.max=100', '-volume.minFreeSpace=0', '-s3', `-s3.config=${config}`],
    '-s3.port.iceberg=0',
    ...['filer', 's3'].map((part) => `-${part}.localSocket=${join(directory, part)}.sock`),
  ];
  const env = { TMPDIR: directory };
  const server = new Process(t, binary, args, { cwd: directory, env });

  async function answer({ method, url, headers, body }) {
    const request = httpRequest({ host: '127.0.0.1', port: s3Port, method, path: url, headers });
    const [response] = await once(request.end(body), 'response');
    // A refusal can come before the body has left, and the connection then breaks.
    request.on('error', () => {});
    return { status: response.statusCode, headers: response.headers, body: await buffer(response) };
  }
  return { process: server, answer };
}
