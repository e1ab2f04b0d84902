# yaml-language-server: $schema=../docs/configuration.schema.json
# A team on the scripted model, so it needs no key. A router sends a refund to billing, whose tool
# waits for an approval, and anything else to an author and an editor.
#
#   agui-gateway --config examples/team.yaml
#   curl localhost:9081/agent/default/ask --json '{"message":"Announce our move to Oslo."}'
#   curl localhost:9081/agent/default/ask --json '{"message":"I want a refund."}'
#
# The second waits until you approve it at http://localhost:9081/console.
agents:
  default:
    route: {by: router, field: specialist, to: {billing: billing, writing: writers}}

  writers:
    sequence: [author, editor]

  router:
    model:
      api: script
      rules:
        - {when: {message: refund}, text: '{"specialist": "billing"}'}
        - text: '{"specialist": "writing"}'
    output:
      type: object
      properties:
        specialist: {type: string, enum: [billing, writing]}
      required: [specialist]

  billing:
    model:
      api: script
      rules:
        - {when: {result: refunded}, text: Your refund is on its way.}
        - {when: {tool: refund}, text: Nothing was refunded.}
        - toolCalls: [{name: refund, arguments: {cents: 500}}]
    tools:
      refund: {description: Refund the last charge., needsApproval: true, result: {refunded: true}}

  author:
    model:
      api: script
      rules:
        - text: We are moving to Oslo.

  editor:
    model:
      api: script
      rules:
        - {when: {message: 'Output of author:\n(.*)'}, text: Good news! $1}
