# yaml-language-server: $schema=../docs/configuration.schema.json
# A guard that keeps each turn within a budget.
#
#   node examples/guard/server.js &
#   OPENAI_API_KEY=... agui-gateway --config examples/guard.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"Buy 3 pens at 40 each."}'
agents:
  default:
    instructions: Buy what the user asks for, one item at a time.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    tools:
      buy:
        description: Buy one item.
        parameters:
          type: object
          properties:
            item: {type: string}
            price: {type: number, minimum: 0}
          required: [item, price]
        guard: ${GUARD_URL:-http://127.0.0.1:8004}
        result: {bought: true} # or your own service, as url
