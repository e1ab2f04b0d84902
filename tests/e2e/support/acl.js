// The rules for a Redis user that docs/deployment.md gives.
import { readFileSync } from 'node:fs';

const page = readFileSync(new URL('../../../docs/deployment.md', import.meta.url), 'utf8');

/** The words of each ACL SETUSER after the user's name, less the password. */
export const [RULES, CLUSTER_RULES] = [...page.matchAll(/ACL SETUSER gateway ([^`]+)```/g)].map(
  ([, text]) => text.replace(/['\\]/g, '').trim().split(/\s+/).filter((word) => word[0] !== '>'),
);
