// What OpenAI's two APIs share. Sources: the request types in openai-python, and the API's errors
// as its users quote them in public bug reports.
import { first } from './provider.js';
import { inSchemas, lacksItems, LISTED_ITEMS, listsItems, withProperty } from './schemas.js';

const NAME = /^[a-zA-Z0-9_-]+$/;
const NOT_AT_THE_TOP = ['oneOf', 'anyOf', 'allOf', 'enum', 'const', 'not'];

export const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];

export const UNAVAILABLE = {
  error: { message: 'The engine is currently overloaded.', type: 'server_error', code: null },
};

export function refuse(message, param = null, code = null) {
  return { status: 400, body: { error: { message, type: 'invalid_request_error', param, code } } };
}

export function unknownParameter(path) {
  return refuse(`Unknown parameter: '${path}'.`, path, 'unknown_parameter');
}

export function badName(name, path) {
  const expected = `Expected a string that matches the pattern '${NAME.source}'.`;
  const message = `Invalid '${path}': string does not match pattern. ${expected}`;
  return !NAME.test(name) && refuse(message, path, 'invalid_value');
}

export function tooLong(value, limit, path) {
  const [kind, a] = Array.isArray(value) ? ['array', 'an array'] : ['string', 'a string'];
  const message =
    `Invalid '${path}': ${kind} too long. Expected ${a} with maximum length ${limit}, ` +
    `but got ${a} with length ${value.length} instead.`;
  return value.length > limit && refuse(message, path, `${kind}_above_max_length`);
}

export function empty(value, path) {
  const [kind, a] = Array.isArray(value) ? ['array', 'an array'] : ['string', 'a string'];
  const message =
    `Invalid '${path}': empty ${kind}. Expected ${a} with minimum length 1, ` +
    `but got an empty ${kind} instead.`;
  return value?.length === 0 && refuse(message, path, `empty_${kind}`);
}

export function badFileType({ declared }, expected, path) {
  const message =
    `Invalid file data: '${path}'. Expected a base64-encoded data URL with ${expected}, ` +
    `but got unsupported MIME type '${declared}'.`;
  return refuse(message, path, 'invalid_value');
}

export function corruptPdf({ declared, isWhole }) {
  const message =
    'The file you uploaded is badly formatted or corrupted. Please fix the file and try again.';
  return declared === 'application/pdf' && !isWhole && refuse(message, null, 'invalid_file');
}

function badSchema({ name, at }, reason) {
  const message = `Invalid schema for function '${name}': ${reason}`;
  return refuse(message, `${at}.parameters`, 'invalid_function_parameters');
}

/** `offering(name, schema)` gives the members of a request with that tool. */
export function toolRules(offering) {
  const forEach = (check) => ({ tools }) => first(tools, check);
  const forSchemas = (check) => forEach((tool) => tool.schema && check(tool.schema, tool));
  return {
    "a tool's name with other characters": {
      example: offering('ui.show chart'),
      check: forEach(({ name, at }) => badName(name, `${at}.name`)),
    },
    "a tool's name above 64 characters": {
      example: offering('a'.repeat(65)),
      check: forEach(({ name, at }) => tooLong(name, 64, `${at}.name`)),
    },
    'a schema that is not of an object': {
      example: offering('look', { anyOf: [{ type: 'object' }] }),
      check: forSchemas(({ type = 'None' }, tool) => {
        const reason = `schema must be a JSON Schema of 'type: "object"', got 'type: "${type}"'.`;
        return type !== 'object' && badSchema(tool, reason);
      }),
    },
    'a choice at the top of a schema': {
      example: offering('look', { type: 'object', properties: {}, anyOf: [{ required: ['a'] }] }),
      check: forSchemas((schema, tool) => {
        const names = NOT_AT_THE_TOP.map((name) => `'${name}'`).join('/');
        const reason = `schema must have type 'object' and not have ${names} at the top level.`;
        return NOT_AT_THE_TOP.some((name) => name in schema) && badSchema(tool, reason);
      }),
    },
    'a schema without properties': {
      example: offering('look', { type: 'object' }),
      check: forSchemas(({ properties }, tool) => {
        return !properties && badSchema(tool, 'In context=(), object schema missing properties.');
      }),
    },
    'an array without items': {
      example: offering('look', withProperty({ type: 'array', prefixItems: [{}] })),
      check: ({ tools }) => inSchemas(tools, (schema, path, tool) => {
        const context = path.map((step) => `'${step}'`).join(', ');
        const reason = `In context=(${context}), array schema missing items.`;
        return lacksItems(schema) && badSchema(tool, reason);
      }),
    },
    'a list as items': {
      example: offering('look', LISTED_ITEMS),
      check: ({ tools }) => inSchemas(tools, (schema, path, tool) => {
        if (!listsItems(schema)) return undefined;
        const items = JSON.stringify(schema.items).replaceAll('"', "'");
        return badSchema(tool, `${items} is not of type 'object', 'boolean'.`);
      }),
    },
  };
}
