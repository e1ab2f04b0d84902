// What the push processors share: a server that answers only requests that the gateway signed.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

const MAX_AGE_SECONDS = 300;
const secret = process.env.PROCESSOR_SECRET;
if (!secret) throw new Error('PROCESSOR_SECRET is not set.');

function isSigned(header, body) {
  const [, seconds, hex] = /^t=(\d+),v1=([0-9a-f]{64})$/.exec(header) ?? [];
  if (!hex || Math.abs(Date.now() / 1000 - seconds) > MAX_AGE_SECONDS) return false;
  const expected = createHmac('sha256', secret).update(`${seconds}.`).update(body).digest();
  return timingSafeEqual(expected, Buffer.from(hex, 'hex'));
}

/** `step` makes `{state?, append?}` of `{streamPath, state, events}`. A throw asks for a retry. */
export function serve(port, step) {
  const server = createServer(async (request, response) => {
    try {
      const body = await buffer(request);
      if (!isSigned(request.headers['x-signature'], body)) return response.writeHead(401).end();
      const answer = JSON.stringify(await step(JSON.parse(body)));
      response.writeHead(200, { 'content-type': 'application/json' }).end(answer);
    } catch (error) {
      console.error(error);
      response.writeHead(500).end();
    }
  });
  server.listen(process.env.PORT ?? port, '127.0.0.1', () => {
    console.log(`http://127.0.0.1:${server.address().port}`);
  });
}

/** A message's content is text, or a list of parts. */
export function textOf({ content = '' }) {
  return Array.isArray(content) ? content.map((part) => part.text ?? '').join('\n') : content;
}
