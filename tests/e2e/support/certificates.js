// Certificates for servers that a test starts.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

import { DEADLINE_MS } from './wait.js';

/** Resolves with the files `{cert, key}`. Without an `authority`, it is one. */
export async function certify(t, name, authority, alternativeName = `DNS:${name}`) {
  const directory = t.directory();
  const [cert, key] = ['cert.pem', 'key.pem'].map((file) => join(directory, file));
  const issued = authority && [
    ...['-CA', authority.cert, '-CAkey', authority.key],
    ...['-addext', 'basicConstraints=CA:FALSE', '-addext', `subjectAltName=${alternativeName}`],
  ];
  await promisify(execFile)('openssl', [
    ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes'],
    ...['-days', '2', '-subj', `/CN=${name}`, '-out', cert, '-keyout', key, ...(issued ?? [])],
  ], { timeout: DEADLINE_MS });
  return { cert, key };
}
