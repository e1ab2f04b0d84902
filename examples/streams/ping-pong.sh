#!/bin/sh
# Answers each ping with a pong. The key makes that once, however often this is started.
#
#   agui-gateway --demo &
#   sh examples/streams/ping-pong.sh &
#   curl localhost:9081/api/streams/table --json '{"type":"ping"}'
#   curl -N localhost:9081/api/streams/table
stream=${GATEWAY_URL:-http://127.0.0.1:9081}/api/streams/table

curl -fsSN "$stream" | while read -r field value; do
    case "$field $value" in
    id:*) offset=$value ;;
    'data: {"streamPath":"/table","type":"ping"'*)
        curl -fsS -w '\n' "$stream" --json '{"type":"pong","idempotencyKey":"pong-'"$offset"'"}'
        ;;
    esac
done
