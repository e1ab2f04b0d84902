// The source's AG-UI stream, unparsed, through resumable-stream on Redis. It prints its port.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

import { createClient } from 'redis';
import { createResumableStreamContext } from 'resumable-stream';

const [source, url] = process.argv.slice(2);
const context = createResumableStreamContext({
  waitUntil: null,
  publisher: await createClient({ url }).connect(),
  subscriber: await createClient({ url }).connect(),
});

const server = createServer(async (request, response) => {
  const input = await json(request);
  const answer = await fetch(`${source}/agui`, { method: 'POST', body: JSON.stringify(input) });
  const decode = () => answer.body.pipeThrough(new TextDecoderStream());
  const stream = await context.createNewResumableStream(input.threadId, decode);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for await (const text of stream) response.write(text);
  response.end();
});
server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () => {
  console.log(server.address().port);
});
