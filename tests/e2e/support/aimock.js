import { createRequire } from 'node:module';

// Its ES module imports zlib.crc32, which Node 18 lacks. The CommonJS build loads without it, and
// the OpenAI routes never call it.
const { LLMock } = createRequire(import.meta.url)('@copilotkit/aimock');

/** An OpenAI-compatible server from another project, streaming a few characters at a time. */
export async function startAimock(t) {
  const aimock = new LLMock({ host: '127.0.0.1', port: 0, chunkSize: 4, logLevel: 'silent' });
  await aimock.start();
  t.defer(() => aimock.stop());
  return aimock;
}
