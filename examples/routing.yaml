# yaml-language-server: $schema=../docs/configuration.schema.json
# A router picks the specialist, who gets the request and gives the answer.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/routing.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"I was charged twice!"}'
agents:
  default:
    route:
      by: router
      field: specialist
      to: {billing: billing, account: account}
      handoff: false # with true, router and specialist also see the conversation so far

  router:
    instructions: You are the router. Choose the specialist for the request.
    model: &model
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    output:
      type: object
      properties:
        specialist: {type: string, enum: [billing, account]}
      required: [specialist]

  billing:
    instructions: You are the billing specialist. Help with charges, invoices and refunds.
    model: *model

  account:
    instructions: You are the account specialist. Help with signing in and with settings.
    model: *model
