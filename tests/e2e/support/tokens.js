// JWTs as an app would issue them, made with Node's own cryptography.
import { createHmac, generateKeyPairSync, sign } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const JWT_SECRET = 'a secret that only these tests know';

const CURVES = { ES256: 'P-256', ES384: 'P-384', ES512: 'P-521' };

export function secondsFromNow(seconds) {
  return Math.floor(Date.now() / 1000) + seconds;
}

function signature(content, algorithm, key) {
  const hash = `sha${algorithm.slice(2)}`;
  if (algorithm === 'none') return Buffer.alloc(0);
  if (algorithm.startsWith('HS')) return createHmac(hash, key).update(content).digest();
  return sign(hash, Buffer.from(content), { key, dsaEncoding: 'ieee-p1363' });
}

/** It lasts an hour, unless the claims have an `exp`. An undefined claim is left out. */
export function signToken(claims, { algorithm = 'HS256', key = JWT_SECRET } = {}) {
  const content = [
    { alg: algorithm, typ: 'JWT' },
    { exp: secondsFromNow(3600), ...claims },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${content}.${signature(content, algorithm, key).toString('base64url')}`;
}

export function bearer(token) {
  return { authorization: `Bearer ${token}` };
}

/** Returns the private `key`, and the public one as `pem` and in `publicKeyFile`. */
export function makeKeys(t, algorithm) {
  const { publicKey, privateKey } = CURVES[algorithm]
    ? generateKeyPairSync('ec', { namedCurve: CURVES[algorithm] })
    : generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = publicKey.export({ type: 'spki', format: 'pem' });
  const publicKeyFile = join(t.directory(), 'public.pem');
  writeFileSync(publicKeyFile, pem);
  return { key: privateKey, pem, publicKeyFile };
}
