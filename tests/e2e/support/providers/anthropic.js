// Anthropic's Messages API. Sources: the request types in anthropic-sdk-python, and the API's
// errors as its pages on errors and tool use, and its users' public bug reports, quote them.
import {
  CORRUPT_PDF, CORRUPT_PNG, GONE_URL, HEIC, openBytes, openUrl, PNG,
} from './files.js';
import {
  event, first, hex, isCutOff, repeated, sign, signatureMark, unknownMember, windowRule, words,
} from './provider.js';
import { inSchemas, LISTED_ITEMS, listsItems, NO_ARGUMENTS } from './schemas.js';

const VENDOR = 'Anthropic';
const MEMBERS = words(`
  max_tokens messages model cache_control container diagnostics inference_geo metadata
  output_config service_tier speed stop_sequences stream system thinking tool_choice tools`);
const BLOCK_MEMBERS = {
  text: words('type text cache_control citations'),
  image: words('type source cache_control transformations'),
  document: words('type source cache_control citations context title'),
  tool_use: words('type id input name cache_control caller toolset_name'),
  tool_result: words('type tool_use_id cache_control content is_error status toolset_name'),
  thinking: words('type thinking signature'),
  redacted_thinking: words('type data'),
};
const MEDIA_TYPES = {
  image: ['image/jpeg', 'image/png', 'image/gif', 'image/webp'],
  document: ['application/pdf'],
};
const CALL_ID = /^[a-zA-Z0-9_-]+$/;
const TOOL_NAME = /^[a-zA-Z0-9_-]{1,128}$/;
const PROPERTY_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;

const user = (content = 'Hi') => ({ role: 'user', content });
const assistant = (content = 'Hello') => ({ role: 'assistant', content });
const text = (value) => ({ type: 'text', text: value });
const use = (changes) => ({ type: 'tool_use', id: 'c1', name: 'look', input: {}, ...changes });
const result = (changes) => ({ type: 'tool_result', tool_use_id: 'c1', content: 'Ok', ...changes });
const thinking = (signature) => ({ type: 'thinking', thinking: 'Hm.', signature });
const saying = (...messages) => ({ messages });
const round = (calls, results = [result()]) => saying(user(), assistant(calls), user(results));
const attaching = (type, mediaType, bytes) => {
  const source = { type: 'base64', media_type: mediaType, data: bytes.toString('base64') };
  return saying(user([{ type, source }]));
};
const tool = (name = 'look', schema = NO_ARGUMENTS) => ({ name, input_schema: schema });
const offering = (...tools) => ({ tools });

function refuse(message) {
  const error = { type: 'invalid_request_error', message };
  return { status: 400, body: { type: 'error', error, request_id: `req_${hex(24)}` } };
}

function openSource({ type, url, media_type: mediaType, data } = {}) {
  if (type === 'url') return openUrl(url);
  return type === 'base64' ? openBytes(mediaType, Buffer.from(data, 'base64')) : undefined;
}

function readBlocks(content, path) {
  const blocks = typeof content === 'string' ? [text(content)].filter(() => content) : content;
  return (blocks ?? []).map((raw, index) => {
    return { ...raw, raw, opened: openSource(raw.source), at: `${path}.${index}` };
  });
}

function textOf(block) {
  if (block.source?.type === 'text') return block.source.data;
  return block.text ?? JSON.stringify(block.input);
}

function read(body) {
  const messages = body.messages.map((raw, index) => {
    const at = `messages.${index}`;
    return { ...raw, raw, at, blocks: readBlocks(raw.content, `${at}.content`) };
  });
  // Messages of one role in a row are one turn.
  const turns = [];
  for (const { role, blocks, at } of messages) {
    if (turns.at(-1)?.role === role) turns.at(-1).blocks.push(...blocks);
    else turns.push({ role, at, blocks: [...blocks] });
  }
  const system = readBlocks(body.system, 'system');
  const outer = messages.flatMap((message) => message.blocks);
  const inner = outer.flatMap(({ content, at }) => readBlocks(content, `${at}.content`));
  const blocks = [...system, ...outer, ...inner];
  const tools = (body.tools ?? []).map(({ name, description = '', input_schema }, index) => {
    return { name, description, schema: input_schema, at: `tools.${index}.custom` };
  });
  return {
    ...{ body, messages, turns, blocks, tools },
    prefix: [...system.map(textOf), ...tools.map(({ name }) => name)].join(),
    text: blocks.map(textOf).join('\n'),
    forced: body.tool_choice?.name,
    mayCall: tools.length > 0 && body.tool_choice?.type !== 'none',
  };
}

const emit = (type, members) => event({ type, ...members }, type);

function* write(reply, { body, prefix }, { alwaysThinks }) {
  const { calls = [], ending } = reply;
  const blocks = calls.map(({ name, input }) => [
    use({ id: `toolu_01${hex(22)}`, name }),
    { type: 'input_json_delta', partial_json: input },
  ]);
  if (reply.text) blocks.unshift([text(''), { type: 'text_delta', text: reply.text }]);
  if (alwaysThinks) {
    blocks.unshift([
      { type: 'thinking', thinking: '', signature: '' },
      { type: 'thinking_delta', thinking: 'Hm.' },
      { type: 'signature_delta', signature: sign(VENDOR, prefix) },
    ]);
  }
  const message = { id: `msg_01${hex(22)}`, type: 'message', model: body.model, ...assistant([]) };
  yield emit('message_start', { message: { ...message, usage: { input_tokens: 1 } } });
  for (const [index, [block, ...deltas]] of blocks.entries()) {
    yield emit('content_block_start', { index, content_block: block });
    for (const delta of deltas) yield emit('content_block_delta', { index, delta });
    if (!isCutOff(reply) || index < blocks.length - 1) yield emit('content_block_stop', { index });
  }
  if (isCutOff(reply)) return;
  const reason = calls.length > 0 ? 'tool_use' : 'end_turn';
  const delta = { stop_reason: ending === 'length' ? 'max_tokens' : reason };
  yield emit('message_delta', { delta, usage: { output_tokens: 1 } });
  yield emit('message_stop', {});
}

/** A rule whose `fault` gives the refusal's message for one of the prompt's `list`. */
function rule(example, list, fault) {
  const check = (prompt) => {
    const message = first(prompt[list], (item, index) => fault(item, index, prompt));
    return message && refuse(message);
  };
  return { example, check };
}

function blockRule(example, type, fault) {
  return rule(example, 'blocks', (block, _, prompt) => block.type === type && fault(block, prompt));
}

const ofType = (turn, name) => (turn?.blocks ?? []).filter(({ type }) => type === name);

const messageRules = {
  'an unknown member': {
    example: round([use({ extra_content: {} })]),
    check: ({ body, messages, blocks }) => {
      const within = (raw, known, at) => {
        const name = unknownMember(raw, known ?? []);
        return name && at + name;
      };
      const path =
        within(body, MEMBERS, '') ??
        first(messages, ({ raw, at }) => within(raw, ['role', 'content'], `${at}.`)) ??
        first(blocks, ({ raw, type, at }) => within(raw, BLOCK_MEMBERS[type], `${at}.${type}.`));
      return path && refuse(`${path}: Extra inputs are not permitted`);
    },
  },
  'no messages': {
    example: saying(),
    check: ({ messages }) => {
      return messages.length === 0 && refuse('messages: at least one message is required');
    },
  },
  'an unknown role': rule(saying({ role: 'tool', content: 'Ok' }), 'messages', ({ role }) => {
    const message = `messages: Unexpected role "${role}". Allowed roles are "user" or "assistant"`;
    return role !== 'user' && role !== 'assistant' && message;
  }),
  "the assistant's message last": {
    example: saying(user(), assistant()),
    check: ({ messages }) => {
      const message =
        'This model does not support assistant message prefill. ' +
        'The conversation must end with a user message.';
      return messages.at(-1).role === 'assistant' && refuse(message);
    },
  },
  'an empty message': rule(saying(user('')), 'messages', ({ blocks, at }) => {
    const but = 'except for the optional final assistant message';
    return blocks.length === 0 && `${at}: all messages must have non-empty content ${but}`;
  }),
  'blank text': blockRule(saying(user([text(' \n')])), 'text', (block) => {
    if (block.text === '') return 'messages: text content blocks must be non-empty';
    return !block.text.trim() && 'messages: text content blocks must contain non-whitespace text';
  }),
  'thinking last in a message': rule(
    saying(user(), assistant([thinking('s')]), user()),
    'turns',
    ({ blocks, at }) => {
      const message = `${at}: The final block in an assistant message cannot be \`thinking\`.`;
      return blocks.at(-1).type === 'thinking' && message;
    },
  ),
  "another's signature": blockRule(round([thinking('s'), use()]), 'thinking', (block) => {
    const isOwn = block.signature?.startsWith(signatureMark(VENDOR));
    return !isOwn && `${block.at}: Invalid \`signature\` in \`thinking\` block`;
  }),
};

const callRules = {
  'a call id with other characters': blockRule(round([use({ id: 'c.1' })]), 'tool_use', (call) => {
    const message = `${call.at}.tool_use.id: String should match pattern '${CALL_ID.source}'`;
    return !CALL_ID.test(call.id) && message;
  }),
  'a call id twice': blockRule(round([use(), use()]), 'tool_use', (call, { blocks }) => {
    const earliest = blocks.find(({ id }) => id === call.id);
    return earliest !== call && `${call.at}: \`tool_use\` ids must be unique`;
  }),
  "a call's name that is empty or above 200 characters": blockRule(
    round([use({ name: 'a'.repeat(201) })]),
    'tool_use',
    ({ name, at }) => {
      if (name === '') return `${at}.tool_use.name: String should have at least 1 character`;
      return name.length > 200 && `${at}.tool_use.name: String should have at most 200 characters`;
    },
  ),
  'arguments that are not an object': blockRule(round([use({ input: [] })]), 'tool_use', (call) => {
    const isObject = call.input?.constructor === Object;
    return !isObject && `${call.at}.tool_use.input: Input should be a valid dictionary`;
  }),
  'a call whose result does not come first in the next turn': rule(
    round([use()], [text('Wait.'), result()]),
    'turns',
    (turn, index, { turns }) => {
      const next = turns[index + 1]?.blocks ?? [];
      const end = next.findIndex(({ type }) => type !== 'tool_result');
      const ids = next.slice(0, end < 0 ? undefined : end).map((block) => block.tool_use_id);
      const call = ofType(turn, 'tool_use').find(({ id }) => !ids.includes(id));
      return call && (
        `${turn.at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately ` +
        `after: ${call.id}. Each \`tool_use\` block must have a corresponding \`tool_result\` ` +
        'block in the next message.'
      );
    },
  ),
  'a result without its call': rule(saying(user([result()])), 'turns', (turn, index, { turns }) => {
    const ids = ofType(turns[index - 1], 'tool_use').map(({ id }) => id);
    const stray = ofType(turn, 'tool_result').find((block) => !ids.includes(block.tool_use_id));
    return stray && (
      `${stray.at}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ` +
      `${stray.tool_use_id}. Each \`tool_result\` block must have a corresponding \`tool_use\` ` +
      'block in the previous message.'
    );
  }),
  'two results for one call': rule(round([use()], [result(), result()]), 'turns', (turn) => {
    const id = repeated(ofType(turn, 'tool_result').map((block) => block.tool_use_id));
    const found = `Found multiple \`tool_result\` blocks with id: ${id}`;
    return id && `${turn.at}: each tool_use must have a single result. ${found}`;
  }),
  'an error without content': blockRule(
    round([use()], [result({ content: '', is_error: true })]),
    'tool_result',
    ({ content, is_error: isError, at }) => {
      const message = `${at}.tool_result: content cannot be empty if \`is_error\` is true`;
      return isError && !content?.length && message;
    },
  ),
};

const attachmentRules = {
  'a URL that cannot be fetched': rule(
    saying(user([{ type: 'image', source: { type: 'url', url: `${GONE_URL}/a.png` } }])),
    'blocks',
    ({ opened }) => {
      return opened?.isGone && 'Unable to download the file. Please verify the URL and try again.';
    },
  ),
  'a file of another type': rule(attaching('image', 'image/heic', HEIC), 'blocks', (block) => {
    const { opened, type, at } = block;
    if (!opened || MEDIA_TYPES[type].includes(opened.declared)) return undefined;
    const types = MEDIA_TYPES[type].map((name) => `'${name}'`).join(', ');
    return `${at}.${type}.source.base64.media_type: Input should be ${types}`;
  }),
  'an image that cannot be decoded': blockRule(
    attaching('image', 'image/png', CORRUPT_PNG),
    'image',
    ({ opened }) => !opened?.isWhole && 'Could not process image',
  ),
  'an image that is not what it says': blockRule(
    attaching('image', 'image/jpeg', PNG),
    'image',
    ({ opened: { declared, type }, at }) => {
      const message = `Image does not match the provided media type ${declared}`;
      return declared !== type && `${at}.image.source.base64.data: ${message}`;
    },
  ),
  'a PDF that cannot be read': blockRule(
    attaching('document', 'application/pdf', CORRUPT_PDF),
    'document',
    ({ opened, at }) => {
      const message = `${at}.pdf.source.base64.data: The PDF specified was not valid.`;
      return opened && !opened.isWhole && message;
    },
  ),
};

const schemaRule = (schema, fault) => rule(offering(tool('look', schema)), 'tools', (each) => {
  const message = fault(each.schema ?? {}, each);
  return message && `${each.at}.input_schema${message}`;
});

const toolRules = {
  "a tool's name of another form": rule(offering(tool('ui.show')), 'tools', ({ name, at }) => {
    return !TOOL_NAME.test(name) && `${at}.name: String should match pattern '${TOOL_NAME.source}'`;
  }),
  "a tool's name twice": rule(offering(tool(), tool()), 'tools', ({ name }, index, { tools }) => {
    const earliest = tools.findIndex((each) => each.name === name);
    return earliest < index && 'tools: Tool names must be unique.';
  }),
  'a schema that is not of an object': schemaRule({}, ({ type }) => {
    return type !== 'object' && `.type: ${type ? "Input should be 'object'" : 'Field required'}`;
  }),
  'a choice at the top of a schema': schemaRule({ type: 'object', anyOf: [{}] }, (schema) => {
    const message = ': input_schema does not support oneOf, allOf, or anyOf at the top level';
    return (schema.oneOf ?? schema.allOf ?? schema.anyOf) && message;
  }),
  "a property's name with other characters": schemaRule(
    { type: 'object', properties: { 'filter[id]': {} } },
    ({ properties = {} }) => {
      const message = `.properties: Property keys should match pattern '${PROPERTY_NAME.source}'`;
      return Object.keys(properties).some((name) => !PROPERTY_NAME.test(name)) && message;
    },
  ),
  'a list as items': schemaRule(LISTED_ITEMS, (_, each) => {
    const message = ': JSON schema is invalid. It must match JSON Schema draft 2020-12.';
    return inSchemas([each], listsItems) && message;
  }),
};

const rules = {
  ...messageRules,
  ...callRules,
  ...attachmentRules,
  ...toolRules,
  ...windowRule((value) => saying(user(value)), (tokens, limit) => {
    return refuse(`prompt is too long: ${tokens} tokens > ${limit} maximum`);
  }),
};

// The newer models always think, and tie that thinking to what preceded it.
const thinkingRules = {
  'a forced tool': {
    example: { tool_choice: { type: 'tool', name: 'look' } },
    check: ({ body }) => {
      const message = 'tool_choice: type "tool" and "any" are not supported for this model.';
      return ['tool', 'any'].includes(body.tool_choice?.type) && refuse(message);
    },
  },
  'thinking from before the system prompt or the tools changed': blockRule(
    round([thinking(sign(VENDOR, 'other')), use()]),
    'thinking',
    ({ signature, at }, { prefix }) => signature !== sign(VENDOR, prefix) && (
      `${at}: Invalid \`signature\` in \`thinking\` block. ` +
      'The block is bound to a different conversation.'
    ),
  ),
};

const valid = { model: 'm', max_tokens: 9, stream: true, ...round([use()]), ...offering(tool()) };

const anthropic = (name, model) => ({
  ...{ name, rules, vendor: VENDOR },
  model: { api: 'anthropic', url: '/v1', name: model, key: 'test-key' },
  path: '/v1/messages',
  wire: { read, write, valid },
  unavailable: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
});

export const ANTHROPIC = anthropic('anthropic', 'claude-sonnet-4-6');

export const ANTHROPIC_THINKING = {
  ...anthropic('anthropic-thinking', 'claude-opus-5-5'),
  alwaysThinks: true,
  rules: { ...rules, ...thinkingRules },
};
