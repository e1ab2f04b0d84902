# yaml-language-server: $schema=../docs/configuration.schema.json
# A service as tools, from its OpenAPI document. Reading is free, and a person approves a refund:
#
#   OPENAI_API_KEY=... ORDERS_KEY=... agui-gateway --config examples/service.yaml
#
# docs/tools.md says what the model sees and what the service is sent.
agents:
  default:
    instructions: Help customers with their orders. Use the tools rather than guess.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

    tools:
      orders:
        <<: &service
          openapi: ${ORDERS_OPENAPI:-examples/service/openapi.yaml}
          server: ${ORDERS_URL:-http://127.0.0.1:8000}
          headers: {Authorization: "Bearer ${ORDERS_KEY}"}
        operations: [listOrders, getOrder]

      refund:
        <<: *service
        operations: [refundOrder]
        needsApproval: true
