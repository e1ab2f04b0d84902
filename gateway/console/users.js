// Export and erasure of what one user has.
import { encodeSegment, read, readAll, readPieces } from './api.js';
import { act, page, showResult } from './common.js';

/** @typedef {{user: string, tenant: string}} Party */

const result = page['user-result'];
/** @type {?Party} Whose erasure the result is about. */
let erasing = null;

/** @type {(party: Party) => string} */
const nameOf = ({ user, tenant }) => `${user} in ${tenant ? `tenant ${tenant}` : 'every tenant'}`;

/** @type {(party: Party, rest?: string) => string} */
const pathOf = ({ user, tenant }, rest = '') =>
  `/users/${encodeSegment(user)}${rest}?${new URLSearchParams(tenant ? { tenant } : {})}`;

/** @type {(party: Party) => Promise<string>} */
async function exportUser(party) {
  const pieces = [];
  for await (const piece of readPieces(pathOf(party, '/export'))) pieces.push(piece);
  const file = new Blob(pieces, { type: 'application/x-ndjson' });
  const end = (await file.slice(-200).text()).match(/\n(\{"type":"end".*)\n?$/);
  if (!end) throw new Error('The export was cut off.');
  const { threadCount, errorCount } = JSON.parse(end[1]);
  const link = page.download;
  URL.revokeObjectURL(link.href);
  Object.assign(link, { href: URL.createObjectURL(file), download: `${party.user}.ndjson` });
  link.click();
  return `Exported ${nameOf(party)}. Threads: ${threadCount}. Errors: ${errorCount}.`;
}

/** @type {(party: Party) => Promise<string>} */
async function eraseUser(party) {
  const { user: owner, tenant } = party;
  const query = { owner, ...(tenant && { tenant }), includeArchived: true, includeSidebars: true };
  const { length } = await readAll('/threads', 'threads', query);
  const question = `Erase ${nameOf(party)} for good? Threads: ${length}. Type the user's id.`;
  if (prompt(question) !== owner) return 'Nothing was erased: the id was not confirmed.';
  await read(pathOf(party), { method: 'DELETE' });
  erasing = party;
  return `The erasure of ${nameOf(party)} is under way…`;
}

page.users.addEventListener('submit', async (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  if (result.dataset.state === 'pending') return;
  const party = { user: page.users.user.value, tenant: page.users.tenant.value };
  const [doing, work] = event.submitter === page.erase
    ? ['Erasing', eraseUser]
    : ['Exporting', exportUser];
  erasing = null;
  await act(result, `${doing} ${nameOf(party)}`, () => work(party));
});

export class UsersView {
  closing = new AbortController();
  title = 'User data';
  link = '#view=users';
  panel = page.users;

  async refresh() {
    const party = erasing;
    if (!party) return;
    const { status } = await read(pathOf(party, '/erasure'));
    if (status !== 'done' || party !== erasing) return;
    erasing = null;
    showResult(result, 'done', `Erased ${nameOf(party)}.`);
  }
}
