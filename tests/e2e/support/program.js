// The servers of the tests, for a program that is not one of node:test's or for a part of a test.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** Gives `body` a scope like a test's, but no deadline. Resolves with a report of any failures. */
export async function runInScope(body) {
  const cleanups = [];
  const explanations = [];
  const failures = [];
  const scope = {
    defer: (cleanup) => cleanups.push(cleanup),
    onFailure: (explain) => explanations.push(explain),
    directory() {
      const path = mkdtempSync(join(tmpdir(), 'agui-'));
      scope.defer(() => rmSync(path, { recursive: true, force: true }));
      return path;
    },
  };

  for (let action = () => body(scope); action; action = cleanups.pop()) {
    await Promise.resolve().then(action).catch((error) => failures.push(`${error.stack}\n`));
  }
  if (failures.length === 0) return null;
  return [...failures, ...explanations.map((explain) => explain())].join('');
}

/** Any failure is printed, and sets the exit status. */
export async function runProgram(body) {
  const report = await runInScope(body);
  if (report === null) return;
  process.stderr.write(report);
  process.exitCode = 1;
}
