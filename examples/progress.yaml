# yaml-language-server: $schema=../docs/configuration.schema.json
# A feed of each step and retry, for whoever follows the thread.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/progress.yaml
#   curl -N localhost:9081/threads/t1/events &
#   curl localhost:9081/agent/default/ask --json '{"threadId":"t1","message":"Build the report."}'
agents:
  default:
    instructions: Build reports with the tool.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    tools:
      buildReport:
        description: Build the weekly report.
        url: ${REPORTS_URL:-http://127.0.0.1:8000}/reports
        # Building it twice does no harm.
        retry: {maxAttempts: 5, initialInterval: 250ms}
