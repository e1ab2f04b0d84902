// The shell commands that the README and the docs show.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

import { DEADLINE_MS } from './wait.js';

/** The lines of each of the page's `sh` blocks. */
export function blocksOf(page) {
  const text = readFileSync(new URL(`../../../${page}`, import.meta.url), 'utf8');
  return [...text.matchAll(/^```sh\n(.*?)\n```/gms)].map(([, code]) => code.split('\n'));
}

/** Resolves with its output, and rejects if it fails. */
export async function runShell(line, cwd, env = {}) {
  const options = { cwd, env: { PATH: process.env.PATH, ...env }, timeout: DEADLINE_MS };
  return (await promisify(execFile)('sh', ['-c', line], options)).stdout;
}
