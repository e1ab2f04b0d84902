# yaml-language-server: $schema=../docs/configuration.schema.json
# A tool whose arguments are checked. Those that do not fit go back to the model.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/tool.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"Weather in Oslo?"}'
agents:
  default:
    instructions: Use the tool for the weather.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
    tools:
      forecast:
        description: The weather in a city.
        parameters:
          type: object
          properties:
            city: {type: string}
            days: {type: integer, minimum: 1, maximum: 7}
          required: [city, days]
          additionalProperties: false
        result: {sky: clear, celsius: 4} # or your own service, as url
