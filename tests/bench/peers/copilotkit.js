// CopilotKit's runtime with its in-memory runner, in front of the source. It prints its port.
import { createServer } from 'node:http';

import { HttpAgent } from '@ag-ui/client';
import { createOpenAI } from '@ai-sdk/openai';
import { BuiltInAgent, CopilotRuntime, InMemoryAgentRunner } from '@copilotkit/runtime/v2';
import { createCopilotNodeListener } from '@copilotkit/runtime/v2/node';

const source = process.argv[2];
const model = createOpenAI({ baseURL: `${source}/v1`, apiKey: 'unused' }).chat('bench');
const runtime = new CopilotRuntime({
  agents: {
    model: new BuiltInAgent({ model }),
    upstream: new HttpAgent({ url: `${source}/agui` }),
  },
  runner: new InMemoryAgentRunner(),
});

const server = createServer(createCopilotNodeListener({ runtime, basePath: '/' }));
server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () => {
  console.log(server.address().port);
});
