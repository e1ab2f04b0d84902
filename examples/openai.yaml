# yaml-language-server: $schema=../docs/configuration.schema.json
# The order desk on OpenAI or any compatible server, with tools that call your own service:
#
#   OPENAI_API_KEY=... agui-gateway --config examples/openai.yaml
#
# docs/configuration.md describes every key, and what the tools receive.
agents:
  default:
    description: An order desk.
    instructions: >-
      Help customers with their orders, in a sentence or two. Use the tools rather than guess.
      A person approves each cancellation, so do not ask for confirmation yourself.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

    tools:
      cancelOrder:
        description: Cancel an order and refund it.
        parameters: &order
          type: object
          properties:
            orderId: {type: string, description: "The order's id, such as O-7."}
          required: [orderId]
        needsApproval: true
        url: ${ORDERS_URL:-http://127.0.0.1:8000}/cancel
        # A call that may have arrived is not repeated. Allow that only if your service acts once
        # for each Idempotency-Key:
        # retry: {maxAttempts: 5, initialInterval: 250ms, maxInterval: 5s, maxDuration: 30s}

      getOrder:
        description: Find out where an order is.
        parameters: *order
        method: GET
        url: ${ORDERS_URL:-http://127.0.0.1:8000}/orders/{orderId}
