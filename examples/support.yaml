# yaml-language-server: $schema=../docs/configuration.schema.json
# A long conversation in which the customer may write again while the agent works.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/support.yaml
#   curl localhost:9081/agent/default/ask --json '{"threadId":"t1","message":"Where is O-7?"}'
#   curl localhost:9081/threads/t1/signals --json '{"type":"steer","content":"I meant O-8."}'
agents:
  default:
    instructions: Help customers with their orders.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    whenBusy: steer
    debounce: ${DEBOUNCE:-500ms}
    compaction:
      after: ${COMPACT_AFTER:-200KiB}
      keepTurns: 2
    tools:
      getOrder:
        description: Find out where an order is.
        parameters: {type: object, properties: {orderId: {type: string}}, required: [orderId]}
        method: GET
        url: ${ORDERS_URL:-http://127.0.0.1:8000}/orders/{orderId}
