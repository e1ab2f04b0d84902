// The Responses API at OpenAI and Azure. Sources: the request and event types in openai-python,
// and the API's errors as its users quote them in public bug reports. An overflow is reported both
// within the stream and as a 400, so each mock has one of these forms.
import { CORRUPT_PDF, CORRUPT_PNG, dataUrl, GONE_URL, openUrl } from './files.js';
import {
  badFileType, badName, corruptPdf, empty, IMAGE_TYPES, refuse, tooLong, toolRules, UNAVAILABLE,
  unknownParameter,
} from './openai.js';
import { event, first, hex, isCutOff, sign, unknownMember, windowRule, words } from './provider.js';
import { NO_ARGUMENTS } from './schemas.js';

const MEMBERS = words(`
  background context_management conversation include input instructions max_output_tokens
  max_tool_calls metadata model moderation parallel_tool_calls previous_response_id prompt
  prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier
  service_tier store stream stream_options temperature text tool_choice tools top_logprobs top_p
  truncation user`);
const ITEM_MEMBERS = {
  message: words('type id role content status phase'),
  function_call: words('type id call_id name namespace arguments status caller'),
  function_call_output: words('type id call_id name namespace output status caller'),
  reasoning: words('type id summary content encrypted_content status'),
};
const INPUT_PARTS = ['input_text', 'input_image', 'input_file'];
const OUTPUT_PARTS = ['output_text', 'refusal'];

const user = (content = 'Hi') => ({ role: 'user', content });
const call = (id = 'c1', name = 'look') => {
  return { type: 'function_call', call_id: id, name, arguments: '{}' };
};
const result = (id = 'c1') => ({ type: 'function_call_output', call_id: id, output: 'Done' });
const reasoning = (sealed) => {
  return { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: sealed };
};
const saying = (...input) => ({ input });
const attaching = (part) => saying(user([part]));
const offering = (name, parameters = NO_ARGUMENTS) => {
  return { tools: [{ type: 'function', name, parameters, strict: false }] };
};

function readParts({ role, content, output, at }) {
  const value = content ?? output ?? [];
  const textType = role === 'assistant' ? 'output_text' : 'input_text';
  const parts = typeof value === 'string' ? [{ type: textType, text: value }] : value;
  return parts.map((part, position) => {
    const url = part.image_url ?? part.file_data ?? part.file_url;
    const opened = url === undefined ? undefined : openUrl(url);
    return { ...part, role, opened, at: `${at}.${content ? 'content' : 'output'}[${position}]` };
  });
}

function read(body) {
  const input = typeof body.input === 'string' ? [user(body.input)] : body.input;
  const items = input.map((raw, index) => {
    return { type: 'message', ...raw, raw, index, at: `input[${index}]` };
  });
  const ofType = (name) => items.filter(({ type }) => type === name);
  const calls = ofType('function_call');
  const results = ofType('function_call_output');
  const parts = [...ofType('message'), ...results].flatMap(readParts);
  const tools = (body.tools ?? []).map(({ name, description = '', parameters }, index) => {
    return { name, description, schema: parameters, at: `tools[${index}]` };
  });
  const texts = [...parts.map(({ text }) => text), ...calls.map((each) => each.arguments)];
  return {
    ...{ body, items, calls, results, parts, tools },
    thoughts: ofType('reasoning'),
    text: [body.instructions, ...texts].join('\n'),
    forced: body.tool_choice?.name,
    mayCall: tools.length > 0 && body.tool_choice !== 'none',
  };
}

const emit = (type, members) => event({ type, ...members }, type);

/** Gives `{item, start, delta?}` for each item: whole, as it is announced, and what fills it. */
function outputOf({ text, calls = [] }, { body }, { vendor }) {
  const thought = { type: 'reasoning', id: `rs_${hex(32)}`, summary: [] };
  const isAskedFor = body.include?.includes('reasoning.encrypted_content');
  const sealed = isAskedFor ? { encrypted_content: sign(vendor, thought.id) } : {};
  const output = [{ item: { ...thought, ...sealed }, start: thought }];
  if (text !== undefined) {
    const start = { type: 'message', id: `msg_${hex(32)}`, role: 'assistant', content: [] };
    const content = [{ type: 'output_text', text, annotations: [] }];
    output.push({ item: { ...start, content }, start, delta: ['output_text', text] });
  }
  for (const { name, input } of calls) {
    const start = { ...call(`call_${hex(24)}`, name), id: `fc_${hex(32)}`, arguments: '' };
    const delta = ['function_call_arguments', input];
    output.push({ item: { ...start, arguments: input }, start, delta });
  }
  return output;
}

function* write(reply, prompt, provider) {
  const response = { id: `resp_${hex(32)}`, object: 'response', status: 'in_progress', output: [] };
  yield emit('response.created', { response });
  const output = outputOf(reply, prompt, provider);
  for (const [index, { item, start, delta }] of output.entries()) {
    const place = { output_index: index };
    yield emit('response.output_item.added', { ...place, item: start });
    if (delta) {
      const members = { ...place, item_id: item.id, content_index: 0, delta: delta[1] };
      yield emit(`response.${delta[0]}.delta`, members);
    }
    if (isCutOff(reply) && index === output.length - 1) return;
    yield emit('response.output_item.done', { ...place, item });
  }
  const ending =
    reply.ending === 'length'
      ? { status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } }
      : { status: 'completed' };
  const items = output.map(({ item }) => item);
  yield emit(`response.${ending.status}`, { response: { ...response, ...ending, output: items } });
}

const itemRules = {
  'an unknown member': {
    example: saying(user(), { ...call(), extra_content: {} }, result()),
    check: ({ body, items }) => {
      const inItem = ({ raw, type, at }) => {
        const name = unknownMember(raw, ITEM_MEMBERS[type] ?? []);
        return name && `${at}.${name}`;
      };
      const path = unknownMember(body, MEMBERS) ?? first(items, inItem);
      return path && unknownParameter(path);
    },
  },
  'no input': {
    example: saying(),
    check: ({ items }) => {
      const message =
        'One of "input" or "previous_response_id" or \'prompt\' or \'conversation\' must be ' +
        'provided.';
      return items.length === 0 && refuse(message, null, 'missing_required_parameter');
    },
  },
  'a part that its role cannot have': {
    example: saying(user(), { role: 'assistant', content: [{ type: 'input_text', text: 'Hi' }] }),
    check: ({ parts }) => first(parts, ({ type, role, at }) => {
      const types = role === 'assistant' ? OUTPUT_PARTS : INPUT_PARTS;
      const supported = types.map((name) => `'${name}'`).join(' and ');
      const message = `Invalid value: '${type}'. Supported values are: ${supported}.`;
      return !types.includes(type) && refuse(message, at, 'invalid_value');
    }),
  },
  'a call id that is empty or above 64 characters': {
    example: saying(user(), call('c'.repeat(65)), result('c'.repeat(65))),
    check: ({ calls }) => first(calls, ({ call_id: id, at }) => {
      return empty(id, `${at}.call_id`) || tooLong(id, 64, `${at}.call_id`);
    }),
  },
  "a call's name with other characters": {
    example: saying(user(), call('c1', 'functions.look'), result()),
    check: ({ calls }) => first(calls, ({ name, at }) => {
      return empty(name, `${at}.name`) || badName(name, `${at}.name`);
    }),
  },
  'a result without its call': {
    example: saying(user(), result()),
    check: ({ calls, results }) => first(results, ({ call_id: id, index }) => {
      const hasCall = calls.some((each) => each.call_id === id && each.index < index);
      const message = `No tool call found for function call output with call_id ${id}.`;
      return !hasCall && refuse(message, 'input');
    }),
  },
  'a call without its result': {
    example: saying(user(), call(), user()),
    check: ({ calls, results }) => first(calls, ({ call_id: id }) => {
      const hasResult = results.some((each) => each.call_id === id);
      return !hasResult && refuse(`No tool output found for function call ${id}.`, 'input');
    }),
  },
  'reasoning that nothing follows': {
    example: saying(user(), reasoning('sealed'), user()),
    check: ({ items, thoughts }) => first(thoughts, ({ id, index }) => {
      const next = items.slice(index).find(({ type }) => type !== 'reasoning');
      const isFollowed = next?.type === 'function_call' || next?.role === 'assistant';
      const message =
        `Item '${id}' of type 'reasoning' was provided without its required following item.`;
      return !isFollowed && refuse(message, 'input');
    }),
  },
  'reasoning that was not stored': {
    example: saying(user(), reasoning(), call(), result()),
    check: ({ thoughts }) => first(thoughts, ({ id, encrypted_content: sealed }) => {
      const message =
        `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false. ` +
        'Try again with `store` set to true, or remove this item from your input.';
      return !sealed && { ...refuse(message, 'input'), status: 404 };
    }),
  },
  "another's reasoning": {
    example: saying(user(), reasoning(sign('Other', 'rs_1')), call(), result()),
    check: ({ thoughts }, { provider }) => first(thoughts, ({ id, encrypted_content: sealed }) => {
      const message =
        `The encrypted content for item ${id} could not be verified. ` +
        'Reason: Encrypted content could not be decrypted or parsed.';
      const isOwn = sealed === sign(provider.vendor, id);
      return !isOwn && refuse(message, null, 'invalid_encrypted_content');
    }),
  },
};

const forParts = (name, check) => ({ parts }) => {
  return first(parts, ({ type, opened, at }) => type === name && check(opened ?? {}, at));
};

const attachmentRules = {
  'a URL that cannot be fetched': {
    example: attaching({ type: 'input_file', file_url: `${GONE_URL}/a.pdf` }),
    check: ({ parts }) => first(parts, ({ opened }) => {
      const message = `Error while downloading ${opened?.url}. Upstream status code: 404.`;
      return opened?.isGone && refuse(message, 'url', 'invalid_value');
    }),
  },
  'an image that cannot be decoded, or of another type': {
    example: attaching({ type: 'input_image', image_url: dataUrl('image/png', CORRUPT_PNG) }),
    check: forParts('input_image', ({ type, isWhole }) => {
      const message =
        'The image data you provided does not represent a valid image. Please check your input ' +
        'and try again.';
      return !(IMAGE_TYPES.includes(type) && isWhole) && refuse(message, 'input', 'invalid_value');
    }),
  },
  'a file that is not a document': {
    example: attaching({ type: 'input_file', file_data: dataUrl('video/mp4', Buffer.alloc(3)) }),
    check: forParts('input_file', (opened, at) => {
      const isOther = /^(audio\/|video\/|application\/octet-stream)/.test(opened.declared);
      return isOther && badFileType(opened, 'a valid file MIME type', `${at}.file_data`);
    }),
  },
  'a PDF that cannot be read': {
    example: attaching({ type: 'input_file', file_data: dataUrl('application/pdf', CORRUPT_PDF) }),
    check: forParts('input_file', corruptPdf),
  },
};

const OVERFLOW = refuse(
  'Your input exceeds the context window of this model. Please adjust your input and try again.',
  'input',
  'context_length_exceeded',
);

function streamed({ body: { error } }) {
  const response = { id: `resp_${hex(32)}`, object: 'response', status: 'in_progress', output: [] };
  const failed = { status: 'failed', error: { code: error.code, message: error.message } };
  const events = [
    emit('response.created', { response }),
    emit('error', { error }),
    emit('response.failed', { response: { ...response, ...failed } }),
  ];
  return { status: 200, body: { error }, events };
}

function responses(name, vendor, url, credentials, overflow) {
  const input = [user(), reasoning(sign(vendor, 'rs_1')), call(), result(), user()];
  const valid = { model: 'm', stream: true, store: false, input, ...offering('look') };
  const rules = {
    ...itemRules,
    ...attachmentRules,
    ...toolRules(offering),
    'a forced tool that is not offered': {
      example: { tool_choice: { type: 'function', name: 'other' } },
      check: ({ forced, tools }) => {
        const message = "Tool choice 'function' not found in 'tools' parameter.";
        const isOffered = tools.some((each) => each.name === forced);
        return forced && !isOffered && refuse(message, 'tool_choice');
      },
    },
    ...windowRule((text) => saying(user(text)), () => overflow),
  };
  return {
    ...{ name, vendor, rules },
    model: { api: 'openai-responses', url, name: 'gpt-5-mini', ...credentials },
    path: `${url}/responses`,
    wire: { read, write, valid },
    unavailable: UNAVAILABLE,
  };
}

export const OPENAI_RESPONSES = responses(
  'openai-responses', 'OpenAI', '/v1', { key: 'test-key' }, streamed(OVERFLOW),
);

export const AZURE_RESPONSES = responses(
  'azure-responses', 'Azure', '/openai/v1', { headers: { 'api-key': 'test-key' } }, OVERFLOW,
);
