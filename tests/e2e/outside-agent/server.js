// Serves CopilotKit's BuiltInAgent over AG-UI's HTTP transport, and prints its URL.
// The argument is the base URL of an OpenAI-compatible server.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

import { createOpenAI } from '@ai-sdk/openai';
import { BuiltInAgent, defineTool } from '@copilotkitnext/agent';
import { z } from 'zod';

const model = createOpenAI({ baseURL: process.argv[2], apiKey: 'unused' }).chat('mock');

const lookup = defineTool({
  name: 'lookup',
  description: 'Look up an order.',
  parameters: z.object({ orderId: z.string() }),
  execute: async ({ orderId }) => ({ orderId, status: 'shipped' }),
});

const server = createServer(async (request, response) => {
  const input = await json(request);
  const agent = new BuiltInAgent({ model, tools: [lookup], maxSteps: 5, maxRetries: 0 });
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.on('close', () => agent.abortRun());
  agent.run(input).subscribe({
    next: (event) => response.write(`data: ${JSON.stringify(event)}\n\n`),
    error: () => response.end(),
    complete: () => response.end(),
  });
});

server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
