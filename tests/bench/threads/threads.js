// What long and heavy threads cost, and what they do to other users of their node. A row is an
// async generator of `[load, result, rig]` that takes a scope and a scale, 1 or 10.
import { runInScope } from '../../e2e/support/program.js';
import { bounded } from '../../e2e/support/wait.js';
import { album, echoes, langGraph, patches, repeats } from './agents.js';
import { sideEffects } from './figures.js';
import { commands, replica } from './nodes.js';
import { crowd, followers, midAnswer, reload, resumes, stalls } from './readers.js';
import { TOKEN_INTERVAL_MS } from './rig.js';
import { imported, status, talked } from './turns.js';

const ROW_DEADLINE_MS = 600_000;

export const ROWS = {
  imported: { run: imported, target: '2 × a thread of two messages, apart from the prompt' },
  talked: { run: talked, target: '2 × a thread of two messages, apart from the prompt' },
  status: { run: status, target: 'As an empty thread, and nothing loaded for a stranger' },
  repeats: { run: repeats, target: '5 ×, events aside' },
  langGraph: { run: langGraph, target: 'Each photo once, and no `RAW` kept' },
  echoes: { run: echoes, target: 'Answered' },
  album: { run: album, target: 'Answered' },
  patches: { run: patches, target: '2 ×' },
  resumes: { run: resumes, target: 'No script above a few ms' },
  midAnswer: { run: midAnswer, target: 'No script above a few ms' },
  followers: { run: followers, target: 'One shared copy' },
  crowd: { run: crowd, target: 'One shared snapshot' },
  stalls: { run: stalls, target: 'One shared snapshot, and all dropped' },
  reload: { run: reload, target: 'All of them' },
  commands: { run: commands, target: '5; 5; 10 with ten readers' },
  replica: { run: replica, target: 'No effect' },
};

const TITLES = ['Row', 'Load', 'Result', 'Target', 'Pause (busy)', 'Lease', 'Script (command)'];
const LEGEND = `
A bystander on the same node gets a token every ${TOKEN_INTERVAL_MS} ms. Its longest pause should be
under 50 ms; "busy" is the most CPU time that the node's loop spent within one pause. The last
column has Redis's slowest script, and its slowest command of any kind, by the clock. CPU time is
the node's and Redis's together.
`;

const printCells = (cells) => console.log(`| ${cells.join(' | ')} |`);

/** A row that fails says so and lets the others run, since an earlier release fails several. */
async function printRow(name, scale) {
  const { run, target } = ROWS[name];
  const print = async (t) => {
    for await (const [load, result, rig] of run(t, scale)) {
      const effects = sideEffects(rig.observations.splice(0));
      printCells([`${name}:${scale}`, load, result, target, ...effects]);
    }
  };
  const failure = await runInScope((t) => bounded('the row', print(t), ROW_DEADLINE_MS));
  if (!failure) return;
  printCells([`${name}:${scale}`, '', `**Failed:** ${failure.split('\n')[0]}`, target, '', '', '']);
  console.error(failure.replace(/^.*"level":"info".*\n/gm, ''));
  process.exitCode = 1;
}

/** Each choice is `[row, scale]`, where what is left out means all. */
export async function printThreads(choices) {
  console.log(LEGEND);
  printCells(TITLES);
  printCells(TITLES.map(() => '---'));
  for (const [row, scale] of choices) {
    for (const name of row ? [row] : Object.keys(ROWS)) {
      for (const each of scale ? [Number(scale)] : [1, 10]) await printRow(name, each);
    }
  }
}
