// Mistral's API. Sources: the request validator in mistral-common, the request types in Mistral's
// Python SDK, and the API's errors as its users quote them in public bug reports. Where the
// validator has grown more lenient than those reports, the reports count.
import {
  afterCall, assistant, attaching, calling, chatWire, file, hasUnevenRound, image, offering,
  result, saying, strayResult, tool, user,
} from './chat.js';
import { CORRUPT_PNG, dataUrl, GONE_URL, PDF } from './files.js';
import { first, hex, repeated, unknownMember, windowRule, words } from './provider.js';

const MEMBERS = words(`
  model messages temperature top_p max_tokens stream stop random_seed metadata response_format tools
  tool_choice presence_penalty frequency_penalty min_tokens repetition_penalty top_k logprobs
  top_logprobs n prediction parallel_tool_calls reasoning_effort prompt_mode guardrails
  prompt_cache_key service_tier safe_prompt`);
const ROLES = {
  system: { members: [], next: words('system user assistant') },
  user: { members: [], next: words('system user assistant') },
  assistant: { members: words('tool_calls prefix'), next: words('user assistant tool') },
  tool: { members: words('tool_call_id name'), next: words('assistant tool') },
};
const PARTS = words('text image_url document_url reference thinking input_audio');
const CALL_ID = /^[a-zA-Z0-9]{9}$/;
const NAME = /^[a-zA-Z0-9_-]{1,64}$/;

function refuse(message, type = 'invalid_request_error', code = null) {
  return { status: 400, body: { object: 'error', message, type, param: null, code } };
}

function invalid(type, path, msg) {
  return { ...refuse({ detail: [{ type, loc: ['body', ...path], msg }] }), status: 422 };
}

function extra(object, known, path) {
  const name = unknownMember(object, known);
  return name && invalid('extra_forbidden', [...path, name], 'Extra inputs are not permitted');
}

const badOrder = (message) => refuse(message, 'invalid_request_message_order', '3230');
const badCall = (message) => refuse(message, 'invalid_function_call', '3280');
const badFile = (message) => refuse(message, 'invalid_request_file', '3310');

function badName(name) {
  const form = 'a-z, A-Z, 0-9, or contain underscores and dashes, with a maximum length of 64';
  return `Function name was ${name} but must be ${form}.`;
}

const shapeRules = {
  'an unknown role': {
    example: saying({ role: 'developer', content: 'Help.' }, user()),
    check: ({ messages }) => first(messages, ({ role, index }) => {
      const message =
        `Input tag '${role}' found using 'role' does not match any of the expected tags: ` +
        "'assistant', 'system', 'tool', 'user'";
      return !ROLES[role] && invalid('union_tag_invalid', ['messages', index], message);
    }),
  },
  'an unknown member of the request': {
    example: { stream_options: { include_usage: true } },
    check: ({ body }) => extra(body, MEMBERS, []),
  },
  'an unknown member of a message or call': {
    example: saying(user(), { ...assistant(), reasoning_content: 'Hm.' }, user()),
    check: ({ messages }) => first(messages, ({ raw, role, index, calls }) => {
      const path = ['messages', index, role];
      const inCall = (call, position) => {
        return extra(call.raw, words('id type index function'), [...path, 'tool_calls', position]);
      };
      return extra(raw, ['role', 'content', ...ROLES[role].members], path) || first(calls, inCall);
    }),
  },
  "a part of another kind, or OpenAI's form of a file": {
    example: attaching(file(dataUrl('application/pdf', PDF))),
    check: ({ parts }) => first(parts, ({ type, role, index }) => {
      const path = ['messages', index, role, 'content', 'str'];
      const message = 'Input should be a valid string';
      return !PARTS.includes(type) && invalid('string_type', path, message);
    }),
  },
};

const orderRules = {
  'no messages': {
    example: saying(),
    check: ({ messages }) => {
      return messages.length === 0 && badOrder('Conversation must have at least one message');
    },
  },
  "the assistant's message last": {
    example: saying(user(), assistant()),
    check: ({ messages }) => {
      const message =
        'Expected last role User or Tool (or Assistant with prefix True) for serving but got ' +
        'assistant';
      return messages.at(-1).role === 'assistant' && !messages.at(-1).prefix && badOrder(message);
    },
  },
  'a role that may not follow the one before it': {
    example: saying(user(), calling(), result(), user()),
    check: ({ messages }) => first(messages.slice(1), ({ role }, index) => {
      const before = messages[index].role;
      const message = `Unexpected role '${role}' after role '${before}'`;
      return !ROLES[before].next.includes(role) && badOrder(message);
    }),
  },
  'more or fewer results than calls': {
    example: saying(user(), calling(), user()),
    check: ({ messages }) => {
      const message = 'Not the same number of function calls and responses';
      return hasUnevenRound(messages) && badOrder(message);
    },
  },
  'a result without its call': {
    example: saying(user(), calling(), result('z9y8x7w6v')),
    check: ({ messages }) => {
      const stray = strayResult(messages);
      return stray && badOrder(`Unexpected tool call id ${stray.tool_call_id} in tool results`);
    },
  },
  'a call id twice in a message': {
    example: saying(
      user(),
      { ...calling(), tool_calls: [calling(), calling()].flatMap((each) => each.tool_calls) },
      result(),
      result(),
    ),
    check: ({ messages }) => first(messages, ({ calls }) => {
      const id = repeated(calls.map((call) => call.id));
      return id && badOrder(`Duplicate tool call id ${id} in assistant message`);
    }),
  },
};

const contentRules = {
  "an empty message of the assistant's": {
    example: saying(user(), assistant(''), user()),
    check: ({ messages }) => first(messages, ({ role, content, calls }) => {
      const message = 'Assistant message must have either content or tool_calls, but not none.';
      const isEmpty = role === 'assistant' && !content?.length && calls.length === 0;
      return isEmpty && refuse(message, 'invalid_request_assistant_message', '3240');
    }),
  },
  'a call id that is not nine letters and digits': {
    example: afterCall({ id: 'call_0fypS1hVX' }),
    check: ({ calls }) => first(calls, ({ id }) => {
      const message = `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`;
      return !CALL_ID.test(id) && badCall(message);
    }),
  },
  "a call's name of another form": {
    example: afterCall({ name: 'functions.look' }),
    check: ({ calls }) => first(calls, ({ name }) => !NAME.test(name) && badCall(badName(name))),
  },
  "a tool's name of another form": {
    example: offering(tool('ui.show chart')),
    check: ({ tools }) => first(tools, ({ name }) => !NAME.test(name) && refuse(badName(name))),
  },
  'a tool without a schema': {
    example: offering({ type: 'function', function: { name: 'look' } }),
    check: ({ tools }) => first(tools, ({ schema, index }) => {
      const path = ['tools', index, 'function', 'parameters'];
      return !schema && invalid('missing', path, 'Field required');
    }),
  },
  "an image that is not the user's": {
    example: saying(user(), calling(), result(undefined, [image(`${GONE_URL}/a.png`)])),
    check: ({ parts }) => first(parts, ({ type, role }) => {
      const message = `Unexpected content chunk types in ${role} message: ['ImageURLChunk']`;
      return type === 'image_url' && role !== 'user' && refuse(message);
    }),
  },
  'a URL that cannot be fetched': {
    example: attaching(image(`${GONE_URL}/a.png`)),
    check: ({ parts }) => first(parts, ({ opened }) => {
      return opened?.isGone && badFile(`File could not be fetched from url '${opened.url}'`);
    }),
  },
  'an image that cannot be decoded, or of another type': {
    example: attaching(image(dataUrl('image/png', CORRUPT_PNG))),
    check: ({ images }) => first(images, ({ url, type, isWhole }) => {
      const message = `Image, '${url.slice(0, 60)}', could not be loaded as a valid image`;
      return !(isWhole && type.startsWith('image/')) && badFile(message);
    }),
  },
};

function streamCall({ name, input }, index) {
  return [{ id: hex(9), function: { name, arguments: input }, index }];
}

export const MISTRAL = {
  name: 'mistral',
  vendor: 'Mistral',
  model: { api: 'openai-chat', url: '/v1', name: 'mistral-small-latest', key: 'test-key' },
  path: '/v1/chat/completions',
  wire: chatWire({ streamCall }),
  unavailable: { object: 'error', message: 'Service unavailable.', type: 'internal_server_error' },
  rules: {
    ...shapeRules,
    ...orderRules,
    ...contentRules,
    ...windowRule((text) => saying(user(text)), (tokens, limit) => refuse(
      `Prompt contains ${tokens} tokens and 0 draft tokens, too large for model with ${limit} ` +
        'maximum context length',
    )),
  },
};
