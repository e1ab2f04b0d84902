// vLLM with the chat templates that it ships for tools on Gemma 3 and on Mistral. Sources, all in
// vLLM: entrypoints/chat_utils.py, multimodal/media, the chat protocol, and the examples
// tool_chat_template_gemma3_pythonic.jinja and tool_chat_template_mistral_parallel.jinja.
import {
  afterCall, attaching, AUDIO, calling, callInPieces, chatWire, file, forcing, image, result,
  saying, user,
} from './chat.js';
import { CORRUPT_PNG, dataUrl, GONE_URL, PDF, PNG } from './files.js';
import { first, hex, windowRule, words } from './provider.js';

const PARTS = words('audio_url image_url input_audio refusal text thinking video_url');
const ALTERNATE = 'onversation roles must alternate user/assistant/user/assistant/...';
const MISTRAL_MODEL = 'mistralai/Mistral-7B-Instruct-v0.3';

function refuse(message, code = 400, type = 'BadRequestError') {
  return { status: code, body: { error: { message, type, param: null, code } } };
}

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Both templates pass over calls and results, so only text can stand between two users. */
function alternationRule(message) {
  const check = ({ messages }) => {
    const spoken = messages
      .slice(messages[0]?.role === 'system' ? 1 : 0)
      .filter(({ role, calls }) => role !== 'tool' && calls.length === 0);
    const isMisplaced = ({ role }, index) => (role === 'user') !== (index % 2 === 0);
    return spoken.some(isMisplaced) && refuse(message);
  };
  const example = saying(user(), calling(), result(), user());
  return { 'roles that do not alternate': { example, check } };
}

const serverRules = {
  'a choice without tools': {
    example: { tools: undefined, tool_choice: 'auto' },
    check: ({ body: { tool_choice: choice = 'none' }, tools }) => {
      const message = 'When using `tool_choice`, `tools` must be set.';
      return choice !== 'none' && tools.length === 0 && refuse(message);
    },
  },
  'a forced tool that is not offered': {
    example: forcing('other'),
    check: ({ forced, tools }) => {
      const message =
        'The tool specified in `tool_choice` does not match any of the specified `tools`';
      return forced && !tools.some(({ name }) => name === forced) && refuse(message);
    },
  },
  'a part of another kind': {
    example: attaching(file(dataUrl('application/pdf', PDF))),
    check: ({ parts }) => first(parts, ({ type }) => {
      const supported = `Supported types: ${PARTS.join(', ')}.`;
      const message = `Unsupported chat content part type: '${type}'. ${supported}`;
      return !PARTS.includes(type) && refuse(message);
    }),
  },
  'arguments that are not JSON': {
    example: afterCall({ input: '{"a":' }),
    check: ({ calls }) => first(calls, ({ arguments: text }) => {
      const message = `Expecting value: line 1 column ${text.length + 1} (char ${text.length})`;
      return text !== '' && !isJson(text) && refuse(message);
    }),
  },
  ...windowRule((text) => saying(user(text)), (tokens, limit) => refuse(
    `This model's maximum context length is ${limit} tokens. However, your request has ` +
      `${tokens} input tokens. Please reduce the length of the input messages.`,
  )),
};

const gemmaRules = {
  'audio or video': {
    example: attaching(AUDIO),
    check: ({ parts }) => first(parts, ({ type }) => {
      const kind = type.match(/audio|video/)?.[0];
      return kind && refuse(`At most 0 ${kind}(s) may be provided in one prompt.`);
    }),
  },
  'an image that cannot be fetched': {
    example: attaching(image(`${GONE_URL}/a.png`)),
    check: ({ images }) => {
      const message = 'Failed to fetch media from URL: HTTP 404 error';
      const isAnyGone = images.some(({ isGone }) => isGone);
      return isAnyGone && refuse(message, 422, 'UnprocessableEntityError');
    },
  },
  'an image that cannot be decoded, or of another type': {
    example: attaching(image(dataUrl('image/png', CORRUPT_PNG))),
    check: ({ images }) => first(images, ({ type, isWhole }) => {
      const message = 'Failed to load image: cannot identify image file <_io.BytesIO object>';
      return !(isWhole && type === 'image/png') && refuse(message);
    }),
  },
  ...alternationRule(`C${ALTERNATE}`),
};

const mistralRules = {
  'anything but text': {
    example: attaching(image(dataUrl('image/png', PNG))),
    check: ({ parts }) => {
      const hasMedia = parts.some(({ type }) => /image|audio|video/.test(type));
      return hasMedia && refuse(`${MISTRAL_MODEL} is not a multimodal model`);
    },
  },
  ...alternationRule(`After the optional system message, c${ALTERNATE}`),
  'a system message that is not the first': {
    example: saying(user(), { role: 'system', content: 'Help.' }, user()),
    check: ({ messages }) => first(messages, ({ role }, index) => {
      const message =
        'Only user and assistant roles are supported, with the exception of an initial optional ' +
        'system message!';
      const isTaken = /^(user|assistant|tool)$/.test(role) || (role === 'system' && index === 0);
      return !isTaken && refuse(message);
    }),
  },
  'a call id below nine characters': {
    example: afterCall({ id: 'c1' }),
    check: ({ calls }) => first(calls, ({ id }) => {
      const message = `Tool call IDs should be alphanumeric strings with length >= 9! (1)${id}`;
      return id.length < 9 && refuse(message);
    }),
  },
};

function vllm(name, model, callId, templateRules) {
  return {
    name,
    vendor: name,
    model: { api: 'openai-chat', url: '/v1', name: model },
    path: '/v1/chat/completions',
    wire: chatWire({ streamCall: (call, index) => callInPieces(callId(), call, index) }),
    unavailable: refuse('Service Unavailable', 503, 'ServiceUnavailableError').body,
    rules: { ...serverRules, ...templateRules },
  };
}

export const VLLM_GEMMA = vllm(
  'vllm-gemma', 'google/gemma-3-27b-it', () => `chatcmpl-tool-${hex(32)}`, gemmaRules,
);

export const VLLM_MISTRAL = vllm('vllm-mistral', MISTRAL_MODEL, () => hex(9), mistralRules);
