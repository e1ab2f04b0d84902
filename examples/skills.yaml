# yaml-language-server: $schema=../docs/configuration.schema.json
# Skills: the model sees each one's name and description, and loads the rest when it needs it.
#
#   OPENAI_API_KEY=... agui-gateway --config examples/skills.yaml
#
# docs/tools.md describes the folder.
agents:
  default:
    instructions: Help customers with their orders, in a sentence or two.
    skills: ${SKILLS_DIR:-examples/skills}
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}
