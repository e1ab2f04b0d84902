# yaml-language-server: $schema=../docs/configuration.schema.json
# An agent as a tool. The model decides when to ask it, and it sees only the question.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/subagent.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"When is my invoice due?"}'
agents:
  default:
    instructions: You are the help desk. Ask billing about invoices rather than guess.
    model: &model
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    tools:
      askBilling: {agent: billing, description: Answers questions about invoices.}

  billing:
    instructions: You are the billing specialist. Invoices go out on the 1st and are due in 30 days.
    model: *model
