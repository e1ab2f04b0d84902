# yaml-language-server: $schema=../docs/configuration.schema.json
# An AG-UI agent that you already run, made durable and opened to a web app:
#
#   AGENT_KEY=... agui-gateway --config examples/upstream.yaml
#
# With no headers and no other origin, `agui-gateway --upstream URL` is enough.
# docs/configuration.md describes every key.
cors:
  origins:
    - ${APP_ORIGIN:-http://localhost:5173}

agents:
  default:
    description: A research assistant.
    upstream:
      url: ${AGENT_URL:-http://127.0.0.1:8000/agui}
      headers:
        Authorization: Bearer ${AGENT_KEY}
      idleTimeout: 2m

      # A request that never reached the agent is retried. One that may have is repeated only if
      # `retry` is given, so add it only if the agent's tools are safe to run twice.
      # retry: {maxAttempts: 3}
