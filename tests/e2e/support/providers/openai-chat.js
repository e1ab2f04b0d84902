// Chat Completions at OpenAI and Azure. Sources: the request types in openai-python, Azure's guide
// to function calling, and both services' errors as their users quote them in public bug reports.
import {
  afterCall, assistant, attaching, AUDIO, calling, callInPieces, chatWire, file, forcing, image,
  offering, offeringMany, result, saying, strayResult, tool, unansweredCall, user,
} from './chat.js';
import { CORRUPT_PDF, CORRUPT_PNG, dataUrl, GONE_URL, PDF, PNG, SVG } from './files.js';
import {
  badFileType, badName, corruptPdf, empty, IMAGE_TYPES, refuse, tooLong, toolRules, UNAVAILABLE,
  unknownParameter,
} from './openai.js';
import { first, hex, unknownMember, windowRule, words } from './provider.js';

export const MEMBERS = words(`
  messages model audio frequency_penalty function_call functions logit_bias logprobs
  max_completion_tokens max_tokens metadata modalities moderation n parallel_tool_calls prediction
  presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort
  response_format safety_identifier seed service_tier stop store stream stream_options temperature
  tool_choice tools top_logprobs top_p user verbosity web_search_options`);
const ROLES = words('system assistant user function tool developer');
const UNSUPPORTED_IMAGE = 'You uploaded an unsupported image. Please make sure your image';

const messageRules = {
  'an unknown member': {
    example: { thinking: {} },
    check: ({ body }) => {
      const name = unknownMember(body, MEMBERS);
      return name && unknownParameter(name);
    },
  },
  'an empty list': {
    example: saying(user(), { ...assistant(), tool_calls: [] }, user()),
    check: ({ body, messages }) =>
      empty(body.messages, 'messages') ||
      empty(body.tools, 'tools') ||
      first(messages, ({ tool_calls: calls, at }) => empty(calls, `${at}.tool_calls`)),
  },
  'an unknown role': {
    example: saying({ role: 'reasoning', content: 'Hm' }),
    check: ({ messages }) => first(messages, ({ role, at }) => {
      const supported = ROLES.map((name) => `'${name}'`).join(', ');
      const message = `Invalid value: '${role}'. Supported values are: ${supported}.`;
      return !ROLES.includes(role) && refuse(message, `${at}.role`, 'invalid_value');
    }),
  },
  'a message without content': {
    example: saying(user(), assistant(null), user()),
    check: ({ messages }) => first(messages, ({ content = null, calls, index }) => {
      const message = "Invalid value for 'content': expected a string, got null.";
      return content === null && !calls.length && refuse(message, `messages.[${index}].content`);
    }),
  },
  "an author's name with other characters": {
    example: saying({ ...user(), name: 'Order desk' }),
    check: ({ messages }) => first(messages, ({ name, at }) => name && badName(name, `${at}.name`)),
  },
  'a call id above 40 characters': {
    example: afterCall({ id: 'c'.repeat(41) }),
    check: ({ calls }) => first(calls, ({ id, at }) => tooLong(id, 40, `${at}.id`)),
  },
  "a call's name with other characters": {
    example: afterCall({ name: 'functions.look' }),
    check: ({ calls }) => first(calls, ({ name, at }) => {
      return empty(name, `${at}.function.name`) || badName(name, `${at}.function.name`);
    }),
  },
  'a result without its call': {
    example: saying(user(), result()),
    check: ({ messages }) => {
      const stray = strayResult(messages);
      const message =
        "Invalid parameter: messages with role 'tool' must be a response to a preceeding " +
        "message with 'tool_calls'.";
      return stray && refuse(message, `messages.[${stray.index}].role`);
    },
  },
  'a call without its result': {
    example: saying(user(), calling(), user()),
    check: ({ messages }) => {
      const call = unansweredCall(messages);
      const message =
        "An assistant message with 'tool_calls' must be followed by tool messages responding to " +
        "each 'tool_call_id'. The following tool_call_ids did not have response messages: ";
      return call && refuse(message + call.id, `messages.[${call.index + 1}].role`);
    },
  },
};

const attachmentRules = {
  'a part that the model does not take': {
    example: attaching(AUDIO),
    check: ({ parts }) => first(parts, ({ type, index }) => {
      const at = `messages[${index}]`;
      const expected = 'Content blocks are expected to be either text or image_url type.';
      const isTaken = ['text', 'image_url', 'file', 'refusal'].includes(type);
      return !isTaken && refuse(`Invalid '${at}'. ${expected}`, at, 'invalid_value');
    }),
  },
  "an image that is not the user's": {
    example: saying(user(), calling(), result(undefined, [image(dataUrl('image/png', PNG))])),
    check: ({ parts }) => first(parts, ({ type, role, index }) => {
      const at = `messages[${index}]`;
      const message =
        `Invalid '${at}'. Image URLs are only allowed for messages with role 'user', ` +
        `but this message with role '${role}' contains an image URL.`;
      return type === 'image_url' && role !== 'user' && refuse(message, at, 'invalid_value');
    }),
  },
  'an image that cannot be fetched': {
    example: attaching(image(`${GONE_URL}/a.png`)),
    check: ({ images }) => first(images, ({ isGone, url }) => {
      return isGone && refuse(`Error while downloading ${url}.`, null, 'invalid_image_url');
    }),
  },
  'an image of another type': {
    example: attaching(image(dataUrl('image/svg+xml', SVG))),
    check: ({ images }) => first(images, ({ type }) => {
      const formats = "has of one the following formats: ['png', 'jpeg', 'gif', 'webp'].";
      const message = `${UNSUPPORTED_IMAGE} ${formats}`;
      return !IMAGE_TYPES.includes(type) && refuse(message, null, 'invalid_image_format');
    }),
  },
  'an image that cannot be decoded': {
    example: attaching(image(dataUrl('image/png', CORRUPT_PNG))),
    check: ({ images }) => first(images, ({ isWhole }) => {
      return !isWhole && refuse(`${UNSUPPORTED_IMAGE} is valid.`, null, 'image_parse_error');
    }),
  },
};

const fileRules = {
  'a file that is not a PDF': {
    example: attaching(file(dataUrl('text/csv', Buffer.from('a,b')))),
    check: ({ parts }) => first(parts, ({ type, opened, at }) => {
      const isOther = type === 'file' && opened?.declared !== 'application/pdf';
      const expected = 'an application/pdf MIME type';
      return isOther && badFileType(opened ?? {}, expected, `${at}.file.file_data`);
    }),
  },
  'a PDF that cannot be read': {
    example: attaching(file(dataUrl('application/pdf', CORRUPT_PDF))),
    check: ({ parts }) => first(parts, ({ type, opened }) => type === 'file' && corruptPdf(opened)),
  },
};

const requestRules = {
  ...toolRules((name, schema) => offering(tool(name, schema))),
  'more than 128 tools': {
    example: offeringMany(129),
    check: ({ tools }) => tooLong(tools, 128, 'tools'),
  },
  'a choice without tools': {
    example: { tools: undefined, tool_choice: 'none' },
    check: ({ body }) => {
      const reason = "'tool_choice' is only allowed when 'tools' are specified.";
      const message = `Invalid value for 'tool_choice': ${reason}`;
      return body.tool_choice && !body.tools && refuse(message, 'tool_choice');
    },
  },
  'a forced tool that is not offered': {
    example: forcing('other'),
    check: ({ forced, tools }) => {
      const reason = `no function named '${forced}' was specified in the 'functions' parameter.`;
      const message = `Invalid value for 'function_call': ${reason}`;
      return forced && !tools.some(({ name }) => name === forced) && refuse(message);
    },
  },
  ...windowRule((text) => saying(user(text)), (tokens, limit) => {
    const message =
      `This model's maximum context length is ${limit} tokens. However, your messages resulted ` +
      `in ${tokens} tokens. Please reduce the length of the messages.`;
    return refuse(message, 'messages', 'context_length_exceeded');
  }),
};

const streamCall = (call, index) => callInPieces(`call_${hex(24)}`, call, index);

export const OPENAI_CHAT = {
  name: 'openai-chat',
  vendor: 'OpenAI',
  model: { api: 'openai-chat', url: '/v1', name: 'gpt-4.1', key: 'test-key' },
  path: '/v1/chat/completions',
  wire: chatWire({ streamCall }),
  unavailable: UNAVAILABLE,
  rules: { ...messageRules, ...attachmentRules, ...fileRules, ...requestRules },
};

const azureRefusal = (message) => ({
  status: 400,
  body: { error: { code: 'BadRequest', message, param: null, type: null } },
});

const azureRules = {
  'an image that cannot be fetched': {
    example: attaching(image(`${GONE_URL}/a.png`)),
    check: ({ images }) => {
      const message = 'The provided image url can not be accessed. status code: 404.';
      return images.some(({ isGone }) => isGone) && azureRefusal(message);
    },
  },
  'an image that cannot be decoded': {
    example: attaching(image(dataUrl('image/png', CORRUPT_PNG))),
    check: ({ images }) => {
      return images.some(({ isWhole }) => !isWhole) && azureRefusal('Invalid image data.');
    },
  },
  'a file': {
    example: attaching(file(dataUrl('application/pdf', PDF))),
    check: ({ parts }) => first(parts, ({ type, at }) => {
      const message = "Invalid Value: 'file'. This model does not support file content types.";
      return type === 'file' && refuse(message, `${at}.type`, 'invalid_value');
    }),
  },
  "a tool's description above 1,024 characters": {
    example: offering(tool('look', undefined, 'x'.repeat(1025))),
    check: ({ tools }) => first(tools, ({ description, at }) => {
      return tooLong(description, 1024, `${at}.description`);
    }),
  },
};

const DEPLOYMENT = '/openai/deployments/gpt-4o';
const VERSION = '?api-version=2024-10-21';

export const AZURE_CHAT = {
  name: 'azure-chat',
  vendor: 'Azure',
  model: {
    api: 'openai-chat',
    url: DEPLOYMENT + VERSION,
    name: 'gpt-4o',
    headers: { 'api-key': 'test-key' },
  },
  path: `${DEPLOYMENT}/chat/completions${VERSION}`,
  wire: chatWire({ streamCall, opening: [{ id: '', choices: [], prompt_filter_results: [] }] }),
  unavailable: UNAVAILABLE,
  rules: { ...messageRules, ...attachmentRules, ...azureRules, ...requestRules },
};
