// Gemini 3 behind Google's OpenAI-compatible endpoint. Sources: the Gemini API's page on thought
// signatures, and the endpoint's chunks and errors as Google's developer forum and its users'
// public bug reports quote them. The endpoint translates to the native API, so that API's reported
// errors about turns and declarations count too.
import {
  afterCall, assistant, attaching, calling, chatWire, file, hasUnevenRound, image, offering,
  offeringMany, result, rounds, saying, strayResult, tool, user,
} from './chat.js';
import { CORRUPT_PNG, dataUrl, GONE_URL, PDF, SVG } from './files.js';
import { MEMBERS } from './openai-chat.js';
import {
  first, hex, repeated, sign, signatureMark, unknownMember, windowRule, words,
} from './provider.js';
import { inSchemas, lacksItems, LISTED_ITEMS, listsItems, withProperty } from './schemas.js';

const VENDOR = 'Google';
const KNOWN = [...MEMBERS.filter((name) => name !== 'store'), 'extra_body'];
const MEDIA_TYPES = words('image/png image/jpeg image/webp image/heic image/heif application/pdf');
const TOOL_NAME = /^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$/;

/** What Google documents for calls that its model did not make. */
export const STAND_INS = [
  'skip_thought_signature_validator',
  'context_engineering_is_the_way_to_go',
];

const signed = (signature) => ({ extra_content: { google: { thought_signature: signature } } });
const signatureOf = (holder) => holder.extra_content?.google?.thought_signature;
const isSystem = ({ role }) => role === 'system' || role === 'developer';
const turnsOf = (messages) => rounds(messages.filter((message) => !isSystem(message)));

function refuse(message) {
  return { status: 400, body: [{ error: { code: 400, message, status: 'INVALID_ARGUMENT' } }] };
}

function badDeclaration({ index }, fault) {
  return refuse(`* GenerateContentRequest.tools[0].function_declarations[${index}].${fault}\n`);
}

function schemaPath(path) {
  return ['parameters', ...path].join('.').replace(/properties\.([^.]*)/g, 'properties[$1]');
}

const messageRules = {
  'an unknown member': {
    example: { store: false },
    check: ({ body }) => {
      const name = unknownMember(body, KNOWN);
      const message = `Invalid JSON payload received. Unknown name "${name}": Cannot find field.`;
      return name && refuse(message);
    },
  },
  'nothing but a system prompt': {
    example: saying({ role: 'system', content: 'Help.' }),
    check: ({ messages }) => {
      const message = '* GenerateContentRequest.contents: contents is not specified\n';
      return messages.every(isSystem) && refuse(message);
    },
  },
  'a result without its call': {
    example: saying(user(), result()),
    check: ({ messages }) => {
      const stray = strayResult(messages);
      const at = `GenerateContentRequest.contents[${stray?.index}].parts[0]`;
      return stray && refuse(`* ${at}.function_response.name: Name cannot be empty.\n`);
    },
  },
  'more or fewer results than calls': {
    example: saying(user(), calling(), user()),
    check: ({ messages }) => {
      const message =
        'Please ensure that the number of function response parts is equal to the number of ' +
        'function call parts of the function call turn.';
      return hasUnevenRound(messages) && refuse(message);
    },
  },
  'a call that follows neither the user nor a result': {
    example: saying(user(), assistant(), calling(), result(), user()),
    check: ({ messages }) => {
      const message =
        'Please ensure that function call turn comes immediately after a user turn or after a ' +
        'function response turn.';
      const mayPrecede = (turn) => turn?.role === 'user' || turn?.results.length > 0;
      const isMisplaced = ({ calls }, index, all) => calls.length && !mayPrecede(all[index - 1]);
      return turnsOf(messages).some(isMisplaced) && refuse(message);
    },
  },
  "a step since the user's last message whose first call has no signature": {
    example: afterCall({}),
    check: ({ messages }) => {
      const current = messages.slice(messages.findLastIndex(({ role }) => role === 'user') + 1);
      return first(current, ({ calls: [call], index }) => {
        const message =
          'Function call is missing a thought_signature in functionCall parts. This is required ' +
          'for tools to work correctly, and missing thought_signature may lead to degraded model ' +
          `performance. Additional data, function call \`default_api:${call?.name}\` , position ` +
          `${index + 1}. Please refer to ` +
          'https://ai.google.dev/gemini-api/docs/thought-signatures for more details.';
        return call && !signatureOf(call) && refuse(message);
      });
    },
  },
  "another's signature": {
    example: afterCall(signed(sign('Other', ''))),
    check: ({ messages, calls }) => first([...messages, ...calls].map(signatureOf), (signature) => {
      const isKnown = signature?.startsWith(signatureMark(VENDOR)) || STAND_INS.includes(signature);
      return signature && !isKnown && refuse('Corrupted thought signature.');
    }),
  },
};

const attachmentRules = {
  'a part of another kind': {
    example: attaching(file(dataUrl('application/pdf', PDF))),
    check: ({ parts }) => first(parts, ({ type }) => {
      const isTaken = ['text', 'image_url', 'input_audio'].includes(type);
      return !isTaken && refuse(`Invalid content part type: ${type}`);
    }),
  },
  'an image that cannot be fetched': {
    example: attaching(image(`${GONE_URL}/a.png`)),
    check: ({ images }) => first(images, ({ isGone }) => {
      return isGone && refuse('Cannot fetch content from the provided URL.');
    }),
  },
  'an image of another type': {
    example: attaching(image(dataUrl('image/svg+xml', SVG))),
    check: ({ images }) => first(images, ({ declared }) => {
      return !MEDIA_TYPES.includes(declared) && refuse(`Unsupported MIME type: ${declared}`);
    }),
  },
  'an image or a PDF that cannot be decoded': {
    example: attaching(image(dataUrl('image/png', CORRUPT_PNG))),
    check: ({ images }) => first(images, ({ declared, isWhole }) => {
      if (isWhole) return undefined;
      if (declared === 'application/pdf') return refuse('The document has no pages.');
      return refuse(
        'Unable to process input image. Please retry or report in ' +
          'https://developers.generativeai.google/guide/troubleshooting',
      );
    }),
  },
};

const toolRules = {
  "a tool's name of another form": {
    example: offering(tool('3d_view')),
    check: ({ tools }) => first(tools, (each) => {
      const fault =
        'name: Invalid function name. Must start with a letter or an underscore. Must be ' +
        'alphameric (a-z, A-Z, 0-9), underscores (_), dots (.), colons (:), or dashes (-), with ' +
        'a maximum length of 128.';
      return !TOOL_NAME.test(each.name) && badDeclaration(each, fault);
    }),
  },
  "a tool's name twice": {
    example: offering(tool(), tool()),
    check: ({ tools }) => {
      const name = repeated(tools.map((each) => each.name));
      return name && refuse(`Duplicate function declaration found: ${name}`);
    },
  },
  'more than 512 tools': {
    example: offeringMany(513),
    check: ({ tools }) => {
      const message =
        'The GenerateContentRequest proto is invalid:\n  * tools[0].function_declarations: ' +
        '[FIELD_INVALID] At most 512 function declarations can be specified.';
      return tools.length > 512 && refuse(message);
    },
  },
  'an array without items': {
    example: offering(tool('look', withProperty({ type: 'array' }))),
    check: ({ tools }) => inSchemas(tools, (schema, path, each) => {
      const fault = `${schemaPath(path)}.items: missing field.`;
      return lacksItems(schema) && badDeclaration(each, fault);
    }),
  },
  'a list as items': {
    example: offering(tool('look', LISTED_ITEMS)),
    check: ({ tools }) => inSchemas(tools, (schema, path, { index }) => {
      return listsItems(schema) && refuse(
        'Invalid JSON payload received. Unknown name "items" at \'tools[0].function_declarations' +
          `[${index}].${schemaPath(path)}': Proto field is not repeating, cannot start list.`,
      );
    }),
  },
  'a required property that is not defined': {
    example: offering(tool('look', { type: 'object', properties: {}, required: ['a'] })),
    check: ({ tools }) => inSchemas(tools, ({ required = [], properties }, path, each) => {
      const index = properties ? required.findIndex((name) => !(name in properties)) : -1;
      const fault = `${schemaPath(path)}.required[${index}]: property is not defined`;
      return index >= 0 && badDeclaration(each, fault);
    }),
  },
};

/** A call comes whole and without an index, and only the first of an answer is signed. */
function streamCall({ name, input }, index) {
  const call = { id: `function-call-${hex(19)}`, type: 'function' };
  const signature = index === 0 ? signed(sign(VENDOR, call.id)) : {};
  return [{ ...call, function: { name, arguments: input }, ...signature }];
}

export const GEMINI = {
  name: 'gemini',
  vendor: VENDOR,
  model: { api: 'openai-chat', url: '/v1beta/openai', name: 'gemini-3-flash-preview', key: 'key' },
  path: '/v1beta/openai/chat/completions',
  wire: chatWire({ streamCall, afterText: signed(sign(VENDOR, 'text')), callsReason: 'stop' }),
  unavailable: [
    { error: { code: 503, message: 'The model is overloaded.', status: 'UNAVAILABLE' } },
  ],
  rules: {
    ...messageRules,
    ...attachmentRules,
    ...toolRules,
    ...windowRule((text) => saying(user(text)), (tokens, limit) => refuse(
      `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${limit}).`,
    )),
  },
};
