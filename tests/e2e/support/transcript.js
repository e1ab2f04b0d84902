// Readable views of messages, in AG-UI's form or OpenAI's.
import assert from 'node:assert/strict';

function callsOf(message) {
  return message.toolCalls ?? message.tool_calls ?? [];
}

export function toolCalls(messages) {
  return messages.flatMap(callsOf);
}

/** A result that the gateway made up shows as its code or status, since its wording is free. */
function resultLabel(content) {
  if (!/^\{\s*"status"/.test(content)) return content;
  const { status, code, message } = JSON.parse(content);
  return typeof message === 'string' && message !== '' ? `<${code ?? status}>` : content;
}

/** One line for each text, call and result, such as `user: Hi` and `call: lookup {"a":1}`. */
export function outline(messages) {
  return messages.flatMap((message) => {
    const { role, content } = message;
    if (role === 'tool') return [`tool: ${resultLabel(content)}`];
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    const calls = callsOf(message).map(({ function: f }) => `call: ${f.name} ${f.arguments}`);
    return content ? [`${role}: ${text}`, ...calls] : calls;
  });
}

/** The content of a call's one result. */
export function resultOf(messages, callId) {
  const results = messages.filter((each) => (each.toolCallId ?? each.tool_call_id) === callId);
  assert.equal(results.length, 1, `The call ${callId} has ${results.length} results.`);
  return results[0].content;
}

/** A client cannot be made to drop a reasoning message, so retracted reasoning stays as a blank. */
export function withoutBlankReasoning(messages) {
  return messages.filter(({ role, content }) => role !== 'reasoning' || content !== '');
}
