import assert from 'node:assert/strict';

/** Checks each value of `cases` in turn, on servers that they share, and names all that fail. */
export async function checkEach(cases, check) {
  const entries = Object.entries(cases);
  assert.ok(entries.length > 0, 'There are no cases.');
  const failures = [];
  for (const [name, value] of entries) {
    try {
      await check(value, name);
    } catch (error) {
      failures.push(`${name}: ${error.message}`);
    }
  }
  assert.ok(failures.length === 0, failures.join('\n'));
}
