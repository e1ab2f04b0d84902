// The Chat Completions wire format, which several providers speak, each with rules of its own.
import { openUrl } from './files.js';
import { event, first, hex, isCutOff } from './provider.js';
import { NO_ARGUMENTS } from './schemas.js';

// The makings of examples. Every provider accepts this id.
export const ID = 'a1b2c3d4e';
export const user = (content = 'Hi') => ({ role: 'user', content });
export const assistant = (content = 'Hello') => ({ role: 'assistant', content });
export const result = (id = ID, content = 'Done') => ({ role: 'tool', tool_call_id: id, content });
export const image = (url) => ({ type: 'image_url', image_url: { url } });
export const file = (url) => ({ type: 'file', file: { filename: 'a.pdf', file_data: url } });
export const AUDIO = { type: 'input_audio', input_audio: { data: 'UklGRg==', format: 'wav' } };

export function calling({ id = ID, name = 'look', input = '{}', ...more } = {}) {
  const call = { id, type: 'function', function: { name, arguments: input }, ...more };
  return { role: 'assistant', content: null, tool_calls: [call] };
}

export function tool(name = 'look', parameters = NO_ARGUMENTS, description = 'Looks.') {
  return { type: 'function', function: { name, description, parameters } };
}

export const saying = (...messages) => ({ messages });
export const attaching = (part) => saying(user([part]));
export const afterCall = (call) => saying(user(), calling(call), result(call.id));
export const offering = (...tools) => ({ tools });
export const forcing = (name) => ({ tool_choice: { type: 'function', function: { name } } });

export function offeringMany(count) {
  return offering(...Array.from({ length: count }, (_, index) => tool(`t${index}`)));
}

/** Messages, parts, calls and tools each get their path as `at`, and an attachment is opened. */
function read(body) {
  const messages = body.messages.map((message, index) => {
    const at = `messages[${index}]`;
    const { content, role } = message;
    const listed = typeof content === 'string' ? [{ type: 'text', text: content }] : content ?? [];
    const parts = listed.map((part, position) => {
      const url = part.image_url?.url ?? part.file?.file_data ?? part.document_url;
      const opened = url === undefined ? undefined : openUrl(url);
      return { ...part, opened, role, index, position, at: `${at}.content[${position}]` };
    });
    const calls = (message.tool_calls ?? []).map((call, position) => {
      return { ...call, ...call.function, raw: call, index, at: `${at}.tool_calls[${position}]` };
    });
    return { ...message, raw: message, parts, calls, index, at };
  });
  const parts = messages.flatMap((message) => message.parts);
  const calls = messages.flatMap((message) => message.calls);
  const tools = (body.tools ?? []).map(({ function: declared }, index) => {
    const { name, description = '', parameters: schema } = declared;
    return { name, description, schema, index, at: `tools[${index}].function` };
  });
  return {
    ...{ body, messages, parts, calls, tools },
    images: parts.filter(({ type }) => type === 'image_url').map(({ opened }) => opened),
    text: [...parts.map(({ text }) => text), ...calls.map((call) => call.arguments)].join('\n'),
    forced: body.tool_choice?.function?.name,
    mayCall: tools.length > 0 && body.tool_choice !== 'none',
  };
}

/** Each message that is not a result, with the `results` that follow it directly. */
export function rounds(messages) {
  const found = [];
  for (const message of messages) {
    if (message.role !== 'tool') found.push({ ...message, results: [] });
    else if (found.length > 0) found.at(-1).results.push(message);
    else found.push({ calls: [], results: [message] });
  }
  return found;
}

export function hasUnevenRound(messages) {
  return rounds(messages).some(({ calls, results }) => calls.length !== results.length);
}

export function strayResult(messages) {
  return first(rounds(messages), ({ calls, results }) => {
    return results.find((each) => !calls.some(({ id }) => id === each.tool_call_id));
  });
}

export function unansweredCall(messages) {
  return first(rounds(messages), ({ calls, results }) => {
    return calls.find(({ id }) => !results.some((each) => each.tool_call_id === id));
  });
}

/** OpenAI's way to stream a call: its name, and then its arguments. */
export function callInPieces(id, { name, input }, index) {
  return [
    { index, id, type: 'function', function: { name, arguments: '' } },
    { index, function: { arguments: input } },
  ];
}

/**
 * `streamCall(call, index)` gives a call's deltas. `opening` has the chunks before the answer,
 * `afterText` the delta that ends one without calls, and `callsReason` ends one with calls.
 */
export function chatWire({ streamCall, opening = [], afterText = {}, callsReason = 'tool_calls' }) {
  function* write(reply, { body }) {
    const { text, calls = [], ending } = reply;
    const head = { id: `chatcmpl-${hex(24)}`, object: 'chat.completion.chunk', model: body.model };
    const chunk = (delta, reason = null) => {
      return event({ ...head, choices: [{ index: 0, delta, finish_reason: reason }] });
    };
    yield* opening.map((data) => event(data));
    yield chunk({ role: 'assistant', content: text ?? '' });
    for (const delta of calls.flatMap(streamCall)) yield chunk({ tool_calls: [delta] });
    if (isCutOff(reply)) return;
    const reason = calls.length > 0 ? callsReason : 'stop';
    yield chunk(calls.length > 0 ? {} : afterText, ending === 'length' ? 'length' : reason);
    yield 'data: [DONE]\n\n';
  }
  const system = { role: 'system', content: 'Help.' };
  const messages = [system, user(), calling(), result(), assistant(), user()];
  return { read, write, valid: { model: 'm', stream: true, messages, tools: [tool()] } };
}
