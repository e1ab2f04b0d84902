// A notepad as an MCP server on stdio, for mcp.yaml. Its notes last as long as its process.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const notes = [];
const server = new McpServer({ name: 'notes', version: '1.0.0' });

server.registerTool(
  'add',
  { description: 'Keep a note.', inputSchema: { note: z.string() } },
  ({ note }) => ({ content: [{ type: 'text', text: `That is note ${notes.push(note)}.` }] }),
);

server.registerTool(
  'list',
  { description: 'Read all notes.', annotations: { readOnlyHint: true } },
  () => ({ content: [], structuredContent: { notes } }),
);

await server.connect(new StdioServerTransport());
