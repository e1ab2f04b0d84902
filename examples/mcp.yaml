# yaml-language-server: $schema=../docs/configuration.schema.json
# An agent whose tools come from two MCP servers: one at a URL, and one that the gateway starts.
#
#   npm install --no-save @modelcontextprotocol/sdk
#   OPENAI_API_KEY=... agui-gateway --config examples/mcp.yaml
#
# While nothing answers at the URL, the agent has only its notes. docs/mcp.md describes every key.
agents:
  default:
    instructions: Help customers with their orders, and keep a note of what you change.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

    mcp:
      orders:
        url: ${ORDERS_MCP_URL:-http://127.0.0.1:8001/mcp}
        headers:
          Authorization: Bearer ${ORDERS_MCP_KEY:-development}
        include: [lookup, cancel, refund]
        needsApproval: true
        tools:
          lookup: {needsApproval: false}

      notes:
        command: [node, mcp-notes.js]
        cwd: ${EXAMPLES:-examples}
        prefix: notes_
