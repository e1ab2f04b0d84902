// Test data from other projects, read in place from $AGUI_CORPUS_DIR.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test as nodeTest } from 'node:test';

import { test } from './test.js';

const ROOT = process.env.AGUI_CORPUS_DIR;

export function corpusTest(name, body) {
  if (ROOT) test(name, body);
  else nodeTest(name, { skip: 'AGUI_CORPUS_DIR is not set' }, () => {});
}

/** The names of a folder's JSON files, without the extension. */
export function corpusNames(folder) {
  const files = readdirSync(join(ROOT, folder)).filter((file) => file.endsWith('.json'));
  assert.ok(files.length > 0, `The corpus has nothing in ${folder}.`);
  return files.map((file) => file.replace(/\.json$/, '')).sort();
}

export function readCorpus(folder, name) {
  return JSON.parse(readFileSync(join(ROOT, folder, `${name}.json`), 'utf8'));
}
