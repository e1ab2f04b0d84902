# yaml-language-server: $schema=../docs/configuration.schema.json
# A thread remembers, so a request needs only the new message.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/memory.yaml
#   curl localhost:9081/agent/default/ask --json '{"threadId":"t1","message":"I am Ada."}'
#   curl localhost:9081/agent/default/ask --json '{"threadId":"t1","message":"Who am I?"}'
agents:
  default:
    instructions: Remember what the user tells you.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
