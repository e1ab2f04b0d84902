// AWS's Signature Version 4 for S3, from its specification. A request is
// `{method, url, headers, body}`, with the path and the query in `url`.
import { createHash, createHmac } from 'node:crypto';

const SKEW_MS = 15 * 60_000;
const AUTHORIZATION =
  /^AWS4-HMAC-SHA256 Credential=([^/]+)\/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$/;

export const digest = (algorithm, bytes, form) => createHash(algorithm).update(bytes).digest(form);

function escape(text) {
  const percent = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(decodeURIComponent(text)).replace(/[!'()*]/g, percent);
}

function canonicalRequest({ method, url, headers }, names) {
  const [path, query] = url.split('?');
  const pairs = (query ? query.split('&') : []).map((pair) => pair.split(/=(.*)/));
  return [
    method,
    path.split('/').map(escape).join('/'),
    pairs.map(([name, value = '']) => `${escape(name)}=${escape(value)}`).sort().join('&'),
    names.map((name) => `${name}:${headers[name].trim().replace(/ +/g, ' ')}\n`).join(''),
    names.join(';'),
    headers['x-amz-content-sha256'],
  ].join('\n');
}

function scopeOf({ headers }, { region }) {
  return `${headers['x-amz-date'].slice(0, 8)}/${region}/s3/aws4_request`;
}

function signatureOf(request, names, account) {
  const scope = scopeOf(request, account);
  const hash = digest('sha256', canonicalRequest(request, names), 'hex');
  const text = ['AWS4-HMAC-SHA256', request.headers['x-amz-date'], scope, hash].join('\n');
  const step = (key, part) => createHmac('sha256', key).update(part).digest();
  return [...scope.split('/'), text].reduce(step, `AWS4${account.secretKey}`).toString('hex');
}

export function sign(unsigned, account) {
  const headers = {
    ...unsigned.headers,
    'x-amz-content-sha256': digest('sha256', unsigned.body, 'hex'),
    'x-amz-date': new Date().toISOString().replace(/[-:]|\.\d+/g, ''),
    ...(account.sessionToken && { 'x-amz-security-token': account.sessionToken }),
  };
  const request = { ...unsigned, headers };
  const names = Object.keys(headers).sort();
  headers.authorization =
    `AWS4-HMAC-SHA256 Credential=${account.accessKey}/${scopeOf(request, account)}, ` +
    `SignedHeaders=${names.join(';')}, Signature=${signatureOf(request, names, account)}`;
  return request;
}

/** The status and the code with which S3 would refuse the request, or null. */
export function refusalOf(request, account) {
  const { headers, body } = request;
  const [, accessKey, scope, list, signature] = headers.authorization?.match(AUTHORIZATION) ?? [];
  if (!signature || !headers['x-amz-date']) return [403, 'AccessDenied'];
  if (accessKey !== account.accessKey) return [403, 'InvalidAccessKeyId'];
  if (headers['x-amz-security-token'] !== account.sessionToken) return [400, 'InvalidToken'];
  if (scope !== scopeOf(request, account)) return [400, 'AuthorizationHeaderMalformed'];

  const time = headers['x-amz-date'].replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:');
  if (!(Math.abs(Date.parse(time) - Date.now()) < SKEW_MS)) return [403, 'RequestTimeTooSkewed'];

  const names = list.split(';').sort();
  const needed = Object.keys(headers).filter((name) => /^(host$|content-md5$|x-amz-)/.test(name));
  if (!needed.every((name) => names.includes(name))) return [403, 'AccessDenied'];
  const isSent = (name) => name in headers;
  if (!names.every(isSent) || signature !== signatureOf(request, names, account)) {
    return [403, 'SignatureDoesNotMatch'];
  }

  if (headers['x-amz-content-sha256'] !== digest('sha256', body, 'hex')) {
    return [400, 'XAmzContentSHA256Mismatch'];
  }
  const md5 = headers['content-md5'];
  return md5 === undefined || md5 === digest('md5', body, 'base64') ? null : [400, 'BadDigest'];
}
