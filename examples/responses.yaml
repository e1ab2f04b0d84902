# yaml-language-server: $schema=../docs/configuration.schema.json
# A reasoning model with a tool, through OpenAI's Responses API:
#
#   OPENAI_API_KEY=... agui-gateway --config examples/responses.yaml
#
# The provider stores nothing: encrypted reasoning stays in the journal. See docs/models.md.
agents:
  default:
    instructions: Tell customers where their orders are. Use the tool rather than guess.
    model:
      api: openai-responses
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY:-}
      options:
        reasoning: {effort: low, summary: auto}

    tools:
      getOrder:
        description: Find out where an order is.
        parameters:
          type: object
          properties:
            orderId: {type: string}
          required: [orderId]
        result: {status: shipped}
