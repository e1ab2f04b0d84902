# yaml-language-server: $schema=../docs/configuration.schema.json
# A tool that waits for a person. The answer has the interrupt's id.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/approval.yaml
#   curl localhost:9081/agent/default/ask --json '{"threadId":"t1","message":"Refund O-7."}'
#   curl localhost:9081/threads/t1/signals --json '{"type":"resume","interruptId":"<id>","status":"resolved","payload":{"approved":true}}'
agents:
  default:
    instructions: Refund orders when asked. A person approves each refund.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    tools:
      refund:
        description: Refund an order.
        parameters: {type: object, properties: {orderId: {type: string}}, required: [orderId]}
        needsApproval: true
        approvalTimeout: 24h
        result: {refunded: true} # or your own service, as url
