// Over HTTP/1.1 a browser opens six connections to a host, for all of its tabs together. So only
// four streams stay open, and a hidden tab keeps only a run's. The others take turns, so a Stop
// gets through.
import { pause } from './retry.js';

const SEATS = ['1', '2', '3', '4'].map((number) => `agui-gateway.stream.${number}`);
export const TURN_MS = 1000;
const REST_MS = 2000;

/** Ends a stream that works, to free its connection. Its reader rests, and opens it again. */
export class GaveWay extends Error {}

export interface Turn {
  /** Without this call, the turn begins at the first event. */
  begin(): void;
  /** For readEvents(). A turn lasts until its event is whole, or a large one would never be. */
  onMidEvent(isMidEvent: boolean): void;
}

export const ENDLESS_TURN: Turn = { begin() {}, onMidEvent() {} };

/** Resolves with whether it got the lock, which it then holds until `freed` settles. */
function tryLock(name: string, freed: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const hold = (lock: Lock | null) => {
      resolve(lock !== null);
      return lock && freed;
    };
    navigator.locks.request(name, { ifAvailable: true }, hold).catch(reject);
  });
}

async function takeSeat(freed: Promise<unknown>): Promise<boolean> {
  try {
    for (const name of SEATS) if (await tryLock(name, freed)) return true;
    return false;
  } catch {
    // A page that is no secure context has no locks, so there only hidden tabs give way.
    return true;
  }
}

/** Reads a stream that can be rejoined. */
export async function* sharing<T>(
  read: (signal: AbortSignal, turn: Turn) => AsyncGenerator<T>,
  outer: AbortSignal,
  { isRun = false, turnMs = TURN_MS }: { isRun?: boolean; turnMs?: number } = {},
): AsyncGenerator<T> {
  if (typeof document === 'undefined') return yield* read(outer, ENDLESS_TURN);
  outer.throwIfAborted();
  const controller = new AbortController();
  const abort = () => controller.abort(outer.reason);
  const freed = new Promise((resolve) => controller.signal.addEventListener('abort', resolve));
  let isSeated = false;
  let isMidEvent = false;
  // A client tool may be running, which a replay would start again.
  let isRunHeldUp = false;
  let timer: ReturnType<typeof setInterval> | undefined;

  async function keepOrGiveWay() {
    const mayStay = (isRun || !document.hidden) && (isSeated ||= await takeSeat(freed));
    if (!mayStay && !isMidEvent && !isRunHeldUp) controller.abort(new GaveWay());
  }

  const turn: Turn = {
    begin: () => void (timer ??= setInterval(keepOrGiveWay, turnMs)),
    onMidEvent: (value) => void (isMidEvent = value),
  };
  outer.addEventListener('abort', abort);
  try {
    for await (const each of read(controller.signal, turn)) {
      turn.begin();
      isRunHeldUp = isRun;
      yield each;
      isRunHeldUp = false;
    }
  } finally {
    clearInterval(timer);
    outer.removeEventListener('abort', abort);
    controller.abort();
  }
}

/** Streams that gave way together return apart. Rejects with the signal's reason. */
export function rest(signal: AbortSignal): Promise<void> {
  return pause(REST_MS * (0.75 + Math.random() / 2), signal);
}
