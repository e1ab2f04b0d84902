// What providers look for in a tool's JSON Schema.
import { first } from './provider.js';

export const NO_ARGUMENTS = { type: 'object', properties: {} };

export const withProperty = (schema) => ({ type: 'object', properties: { value: schema } });

/** Draft 7's form of a tuple, which draft 2020-12 does not allow. */
export const LISTED_ITEMS = withProperty({ type: 'array', items: [{ type: 'number' }] });

const NAMED = ['properties', '$defs', 'definitions'];
const NESTED = ['items', 'prefixItems', 'additionalProperties', 'anyOf', 'oneOf', 'allOf', 'not'];

/** Yields `{schema, path}` for a schema and for all within it. */
function* subschemas(schema, path = []) {
  if (typeof schema !== 'object' || schema === null) return;
  yield { schema, path };
  for (const keyword of [...NAMED, ...NESTED].filter((name) => schema[name])) {
    const value = schema[keyword];
    if (NAMED.includes(keyword) || Array.isArray(value)) {
      for (const [name, each] of Object.entries(value)) {
        yield* subschemas(each, [...path, keyword, name]);
      }
    } else {
      yield* subschemas(value, [...path, keyword]);
    }
  }
}

/** The first refusal that `check(schema, path, tool)` gives for any part of any tool's schema. */
export function inSchemas(tools, check) {
  return first(tools, (tool) => {
    return first(subschemas(tool.schema), ({ schema, path }) => check(schema, path, tool));
  });
}

export const lacksItems = ({ type, items }) => [type].flat().includes('array') && !items;

export const listsItems = (schema) => Array.isArray(schema.items);
