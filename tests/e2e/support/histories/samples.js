// What users attach, what clients offer and import, and what models get wrong.
import {
  CORRUPT_PDF, CORRUPT_PNG, GONE_URL, HEIC, PDF, PNG, PUBLIC_URL, SVG,
} from '../providers/files.js';
import { NO_ARGUMENTS, withProperty } from '../providers/schemas.js';

export const BIG_TEXT = 'A line of a long log file.\n'.repeat(2000);

const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
const binary = (text) => Buffer.from(text, 'latin1');

/** A file that ends in `mark`. A request that holds one of its `traces` has the file. */
const inline = (type, mimeType, start) => (mark) => {
  const value = Buffer.concat([start, Buffer.from(mark)]).toString('base64');
  return { part: { type, source: { type: 'data', mimeType, value } }, traces: [value, mark] };
};

const text = (mimeType, rest, encoding = 'utf8') => (mark) => {
  const start = `Zürich,${mark}`;
  const value = Buffer.from(`${start}\n${rest}`, encoding).toString('base64');
  const source = { type: 'data', mimeType, value };
  return { part: { type: 'document', source }, traces: [value, start] };
};

const linked = (type, mimeType, folder) => (mark) => {
  const value = `${folder}/${mark}.${mimeType.split('/')[1]}`;
  return { part: { type, source: { type: 'url', mimeType, value } }, traces: [value] };
};

/** These can be sent to any provider that has not shown otherwise. */
export const PLAIN_ATTACHMENTS = {
  'a PNG': inline('image', 'image/png', PNG),
  'a CSV': text('text/csv', 'Bern,2'),
  'a CSV labelled as Excel': text('application/vnd.ms-excel', 'Bern,2'),
  'Latin-1 text that says so': text('text/plain; charset=iso-8859-1', 'Genève', 'latin1'),
};

export const IMAGES = {
  'a PNG': PLAIN_ATTACHMENTS['a PNG'],
  'a corrupt PNG': inline('image', 'image/png', CORRUPT_PNG),
  'a PNG labelled as JPEG': inline('image', 'image/jpeg', PNG),
  'an SVG': inline('image', 'image/svg+xml', SVG),
  'a HEIC': inline('image', 'image/heic', HEIC),
  "an image's URL": linked('image', 'image/png', PUBLIC_URL),
  "an image's expired URL": linked('image', 'image/png', GONE_URL),
};

export const ATTACHMENTS = {
  ...PLAIN_ATTACHMENTS,
  ...IMAGES,
  'a PDF': inline('document', 'application/pdf', PDF),
  'a corrupt PDF': inline('document', 'application/pdf', CORRUPT_PDF),
  "a PDF's expired URL": linked('document', 'application/pdf', GONE_URL),
  'a docx': inline('document', DOCX, binary('PK\x03\x04\x14\0\xff\xfe')),
  'a video': inline('video', 'video/mp4', binary('\0\0\0\x18ftypmp42\xff')),
  'a WAV': inline('audio', 'audio/wav', binary('RIFF\xff\0\0\0WAVE')),
  'Latin-1 text that does not say so': text('text/plain', 'Genève', 'latin1'),
};

export const BIG_CSV = text('text/csv', 'Bern,2,3,4,5,6,7,8,\n'.repeat(20_000));

const NUMBER = { type: 'number' };
const PAIR = { type: 'array', minItems: 2, maxItems: 2 };
const BY_ID = { type: 'object', properties: { id: NUMBER }, required: ['id'] };
const BY_NAME = { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] };

/** Each is known by its description, since its name may be changed for a provider. */
export const CLIENT_TOOLS = [
  ['pick', NO_ARGUMENTS],
  ['ui.show chart', NO_ARGUMENTS],
  ['ui_show_chart', NO_ARGUMENTS],
  ['3d-view', NO_ARGUMENTS],
  ['größe_wählen', NO_ARGUMENTS],
  [`open_${'very_'.repeat(30)}long`, NO_ARGUMENTS],
  ['no_schema', undefined],
  ['empty_schema', {}],
  ['bare_object', { type: 'object' }],
  ['top_any_of', { anyOf: [BY_ID, BY_NAME] }, { id: 1 }],
  ['top_one_of', { type: 'object', oneOf: [BY_ID, BY_NAME] }, { name: 'a' }],
  ['bare_array', withProperty({ type: 'array' }), { value: [] }],
  ['zod_tuple', withProperty({ ...PAIR, items: [NUMBER, NUMBER] }), { value: [1, 2] }],
  [
    'pydantic_tuple',
    withProperty({ anyOf: [{ ...PAIR, prefixItems: [NUMBER, NUMBER] }, { type: 'null' }] }),
    { value: [1, 2] },
  ],
  [
    'pydantic_model',
    {
      ...withProperty({ $ref: '#/$defs/Point' }),
      $defs: { Point: withProperty({ ...PAIR, prefixItems: [NUMBER, NUMBER] }) },
    },
  ],
  ['odd_property', { type: 'object', properties: { 'filter[id]': NUMBER } }],
  ['undefined_property', { ...NO_ARGUMENTS, required: ['id'] }, { id: 1 }],
  ['wordy', NO_ARGUMENTS, {}, ' It has much to say.'.repeat(60)],
].map(([name, parameters, input = {}, more = ''], index) => ({
  declaration: { name, description: `Client tool ${index}.${more}`, parameters },
  known: `Client tool ${index}.`,
  input: JSON.stringify(input),
}));

export function fillerTools(count) {
  return Array.from({ length: count }, (_, index) => {
    return { name: `t${index}`, description: '', parameters: NO_ARGUMENTS };
  });
}

export const INVENTED_NAMES = ['functions.look', 'lookup<|call|>', 'look up', 'x'.repeat(210)];

export const BAD_ARGUMENTS = ['{"orderId":', '', '[1]', 'null', '"O-7"', '{"orderId":7}', '{}{}'];

const said = (role, content, more) => ({ role, content, ...more });
const result = (toolCallId, content = 'Done', more = {}) => {
  return said('tool', content, { toolCallId, ...more });
};
const calls = (ids, name = 'lookup', input = '{}') => ({
  role: 'assistant',
  toolCalls: ids.map((id) => ({ id, type: 'function', function: { name, arguments: input } })),
});
const round = (id, ...call) => [calls([id], ...call), result(id)];

/** Pieces of a conversation that was held elsewhere. `id` is new for each. */
export const IMPORTS = {
  'a question': () => [said('user', 'Where is O-7?')],
  'a named user': () => [said('user', 'Hi', { name: 'Order desk' })],
  'an empty question': () => [said('user', '')],
  'a question without parts': () => [said('user', [])],
  'an answer': () => [said('assistant', 'Hello')],
  'an empty answer': () => [said('assistant', ''), { role: 'assistant', toolCalls: [] }],
  'a blank answer': () => [said('assistant', ' \n')],
  'a sealed answer': () => [said('assistant', 'Hello', { encryptedValue: 'c2VhbGVk' })],
  'a system message': () => [said('system', 'Be brief.')],
  'an empty developer message': () => [said('developer', '')],
  reasoning: () => [said('reasoning', 'Let me think.', { encryptedValue: 'c2VhbGVk' })],
  'an activity': () => [said('activity', { done: 1 }, { activityType: 'progress' })],
  'a round': (id) => round(id),
  'a call without a result': (id) => [calls([id])],
  'a result without a call': (id) => [result(id)],
  'a late result': (id) => [calls([id]), said('user', 'Well?'), result(id)],
  'results out of order': (id) => [calls([id, `${id}b`]), result(`${id}b`), result(id)],
  'two results': (id) => [...round(id), result(id)],
  'one id in two rounds': (id) => [...round(id), ...round(id)],
  'one id twice in a round': (id) => [calls([id, id]), result(id), result(id)],
  'a long id': (id) => round(`${id}|fc_${'0'.repeat(80)}`),
  'an id with a dot': (id) => round(`functions.lookup:${id}`),
  'an odd name': (id) => round(id, 'ui.show chart'),
  'an empty name': (id) => round(id, ''),
  'broken arguments': (id) => round(id, 'lookup', '{"orderId":'),
  'an empty error': (id) => [calls([id]), result(id, '', { error: 'It failed.' })],
  'a corrupt image': (id) => [said('user', [IMAGES['a corrupt PNG'](id).part])],
};
