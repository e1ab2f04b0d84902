# yaml-language-server: $schema=../docs/configuration.schema.json
# An author revises until a reviewer approves. The answer is the approved draft, or after three
# rounds the last draft with its feedback.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/review-loop.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"Write a median function in Python."}'
agents:
  default:
    loop: {steps: [author, reviewer], until: approved, max: 3}

  author:
    instructions: >-
      You are the author. Write the code that is asked for. If there is feedback on your draft,
      answer with the whole revised code.
    model: &model
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

  reviewer:
    instructions: You are the reviewer. Approve the code if it is right, or say what to fix.
    model: *model
    output:
      type: object
      properties:
        feedback: {type: string}
        approved: {type: boolean}
      required: [feedback, approved]
