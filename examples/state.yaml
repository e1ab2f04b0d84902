# yaml-language-server: $schema=../docs/configuration.schema.json
# A list that the model and the page both edit.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/state.yaml
#   curl localhost:9081/agent/default/ask --json '{"threadId":"t1","message":"Add milk."}'
#   curl localhost:9081/threads/t1/state
agents:
  default:
    instructions: Keep the user's shopping list.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    state:
      type: object
      properties:
        items: {type: array, items: {type: string}}
      additionalProperties: false
