# yaml-language-server: $schema=../docs/configuration.schema.json
# Claude with thinking and a tool, through Anthropic's Messages API:
#
#   ANTHROPIC_API_KEY=... agui-gateway --config examples/anthropic.yaml
#
# Signed thinking and prompt caching need no settings. See docs/models.md.
agents:
  default:
    instructions: Tell customers where their orders are. Use the tool rather than guess.
    model:
      api: anthropic
      url: ${ANTHROPIC_URL:-https://api.anthropic.com/v1}
      name: ${ANTHROPIC_MODEL:-claude-sonnet-4-6}
      key: ${ANTHROPIC_API_KEY:-}
      options:
        thinking: {type: adaptive}

    tools:
      getOrder:
        description: Find out where an order is.
        parameters:
          type: object
          properties:
            orderId: {type: string}
          required: [orderId]
        result: {status: shipped}
