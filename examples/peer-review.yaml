# yaml-language-server: $schema=../docs/configuration.schema.json
# An author drafts, two reviewers read the draft side by side, and the author revises it once.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/peer-review.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"Announce our move to Oslo on 3 May."}'
agents:
  default:
    sequence: [author, reviews, author]

  reviews:
    parallel: [requirements-reviewer, clarity-reviewer]

  author:
    instructions: >-
      You are the author. Write the text that is asked for. If there are reviews of your draft,
      answer with the whole revised text.
    model: &model
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

  requirements-reviewer:
    instructions: You are the requirements reviewer. List what was asked for and the draft lacks.
    model: *model

  clarity-reviewer:
    instructions: You are the clarity reviewer. List what is hard to follow in the draft.
    model: *model
