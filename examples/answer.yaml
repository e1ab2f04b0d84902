# yaml-language-server: $schema=../docs/configuration.schema.json
# A plain answer.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/answer.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"What is a tide?"}'
agents:
  default:
    instructions: Answer in one sentence.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
