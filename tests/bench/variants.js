// The other ways in which a token reaches the gateway or leaves it, each beside nginx.
import { certify } from '../e2e/support/certificates.js';
import { compare, formatNumber, formatTable } from './compare.js';
import { STANDARD } from './measure.js';
import { startNginx, startOurs } from './systems.js';

const ROUNDS = 3;
// One more nginx, which stands for the provider's TLS, must find room on two cores.
const LOAD = { streams: STANDARD.streams / 2 };

function startUpstream(t, source, path, settings) {
  const upstream = { url: source.url + path, ...settings };
  return startOurs(t, source, 'variant', { variant: { upstream } });
}

async function startChat(t, source) {
  const makeInput = (id, text) => {
    return { id, messages: [{ id: 'question', role: 'user', parts: [{ type: 'text', text }] }] };
  };
  return { ...(await startOurs(t, source)), path: '/agent/model/chat', makeInput };
}

const overTls = (start) => async (t, source) => {
  const authority = await certify(t, 'authority');
  const files = await certify(t, 'source', authority, 'IP:127.0.0.1');
  const { port } = await startNginx(t, source, files);
  return start(t, { url: `https://127.0.0.1:${port}` }, authority.cert);
};

/** The first of each group is what the others are compared with. */
export const VARIANTS = [
  {
    nginx: startNginx,
    'Own model loop': startOurs,
    'The same for `useChat`': startChat,
    'An upstream agent with timestamps': (t, source) => startUpstream(t, source, '/dated'),
    'One that resumes': (t, source) => startUpstream(t, source, '/numbered', { resume: true }),
  },
  {
    'nginx, with TLS to the source': overTls((t, source) => startNginx(t, source)),
    'Own model loop, with TLS': overTls((t, source, ca) => {
      return startOurs(t, source, 'model', {}, { ca });
    }),
  },
];

export async function formatVariants(source) {
  const lines = [];
  for (const systems of VARIANTS) {
    const rows = await compare(systems, source, ROUNDS, LOAD);
    lines.push(...rows.map(({ name, cpuUs, peakBytes, whole, streams }) => [
      name,
      formatNumber(cpuUs),
      (cpuUs / rows[0].cpuUs).toFixed(2),
      formatNumber(peakBytes / 1e6),
      (peakBytes / rows[0].peakBytes).toFixed(2),
      `${whole} of ${streams}`,
    ]));
  }
  const costs = ['CPU µs per token', '× nginx', 'Peak MB, Redis aside', '× nginx'];
  return formatTable(['System', ...costs, 'Whole streams'], lines);
}
