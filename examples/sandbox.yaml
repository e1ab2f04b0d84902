# yaml-language-server: $schema=../docs/configuration.schema.json
# A coding agent with a sandbox, which is opened at its first use in a turn and closed after it:
#
#   export SANDBOX_KEY=$(openssl rand -hex 16)
#   node examples/sandbox/server.js &
#   OPENAI_API_KEY=... agui-gateway --config examples/sandbox.yaml
#
# The server needs bubblewrap. docs/tools.md gives its limits.
agents:
  default:
    instructions: >-
      Solve the task by writing code and running it. Your sandbox has no network, and it is empty
      at the start of each turn, so put all that the user needs in your answer.
    model:
      api: openai-chat
      url: ${OPENAI_BASE_URL:-https://api.openai.com/v1}
      name: ${OPENAI_MODEL:-gpt-5-mini}
      key: ${OPENAI_API_KEY}

    resources:
      sandbox:
        open:
          url: ${SANDBOX_URL:-http://127.0.0.1:8090}/open
          headers: &key {Authorization: "Bearer ${SANDBOX_KEY}"}
        close:
          url: ${SANDBOX_URL:-http://127.0.0.1:8090}/close
          headers: *key

    tools:
      readFile:
        description: Read a text file.
        parameters:
          type: object
          properties:
            path: &path {type: string, description: "From the working folder, such as src/main.py."}
          required: [path]
        resource: sandbox
        url: ${SANDBOX_URL:-http://127.0.0.1:8090}/readFile
        headers: *key

      writeFile:
        description: Create or replace a text file, and its folders.
        parameters:
          type: object
          properties: {path: *path, content: {type: string}}
          required: [path, content]
        resource: sandbox
        url: ${SANDBOX_URL:-http://127.0.0.1:8090}/writeFile
        headers: *key

      runCommand:
        description: Run a shell command in the working folder. Gives its exit code and output.
        parameters:
          type: object
          properties: {command: {type: string}}
          required: [command]
        resource: sandbox
        url: ${SANDBOX_URL:-http://127.0.0.1:8090}/runCommand
        headers: *key
        timeout: 40s
        # A command may not be safe to run twice. After a crash the model is told, and decides.
        retry: {maxAttempts: 1}
