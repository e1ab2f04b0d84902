# yaml-language-server: $schema=../docs/configuration.schema.json
# Two models get the same request. The first to succeed answers, and the other is stopped.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/race.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"What is a tide?"}'
agents:
  default:
    race: [usual, rival]

  usual:
    instructions: Answer in one sentence.
    model: &model
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

  rival:
    instructions: Answer in one sentence.
    model:
      <<: *model # or another provider, with its own api, url and key
      name: ${RIVAL_MODEL:-gpt-5-nano}
