// JavaScript rounds an integer above 2^53, and CopilotKit copies a request before it is sent. So
// such a value travels as text, and is put into the request's body last.
import { randomUUID, type RunAgentInput } from '@ag-ui/client';

const MARK = 'agui-gateway.json';

/** Stands for the `payload` of an interrupt's answer, which is then sent as this very text. */
export function exactPayload(json: string): object {
  JSON.parse(json);
  return { [MARK]: json };
}

/** JSON.stringify() for a request that is, or holds, `input`. */
export function stringifyRequest(request: object, { resume }: Partial<RunAgentInput>): string {
  const payloads = new Set(resume?.map(({ payload }) => payload).filter((each) => each?.[MARK]));
  const texts: string[] = [];
  const gap = randomUUID();
  const json = JSON.stringify(request, (_, value) => {
    if (!payloads.has(value)) return value;
    texts.push(value[MARK]);
    return gap;
  });
  return json.replaceAll(`"${gap}"`, () => texts.shift()!);
}
