# yaml-language-server: $schema=../docs/configuration.schema.json
# An answer that fits a schema, and comes back as JSON.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/output.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"I was charged twice!"}'
agents:
  default:
    instructions: Classify the support request.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    output:
      type: object
      properties:
        topic: {type: string, enum: [billing, delivery, other]}
        urgent: {type: boolean}
      required: [topic, urgent]
      additionalProperties: false
