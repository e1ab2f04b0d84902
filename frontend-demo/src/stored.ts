// What a user has typed and the gateway does not have yet. Each value belongs to one tab, so no tab
// overwrites or sends another's. A page that loads takes over what closed pages have left.
import { randomUUID } from '@copilotkit/react-core/v2';
import { useSyncExternalStore } from 'react';

const KEY = /^order-desk\.(?<page>[^.]+)\.(?<name>[^.]+)\.(?<threadId>.+)$/s;
const LAST_PAGE_KEY = 'order-desk.page';
/** New at each load, since a duplicated tab has a copy of its original's sessionStorage. */
const PAGE = randomUUID();

const stores = new Map<string, Pick<Stored<unknown>, 'adopt' | 'set'>>();
const listeners = new Set<() => void>();

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

function parseKey(key: string) {
  return KEY.exec(key)?.groups as Record<'page' | 'name' | 'threadId', string> | undefined;
}

/** One value for each thread. */
export class Stored<T> {
  private readonly values = new Map<string, T>();

  /** Without `join`, a closed page's value stays in storage while this page has its own. */
  constructor(
    private readonly name: string,
    private readonly empty: T,
    private readonly join?: (own: T, left: T) => T,
  ) {
    stores.set(name, this);
  }

  entries(): [threadId: string, value: T][] {
    return [...this.values];
  }

  get(threadId: string): T {
    return this.values.get(threadId) ?? this.empty;
  }

  /** Returns whether the value will outlast the page. */
  set(threadId: string, value: T = this.empty): boolean {
    const key = `order-desk.${PAGE}.${this.name}.${threadId}`;
    const text = JSON.stringify(value);
    const isEmpty = text === JSON.stringify(this.empty);
    if (isEmpty) this.values.delete(threadId);
    else this.values.set(threadId, value);
    listeners.forEach((listener) => listener());
    try {
      if (isEmpty) localStorage.removeItem(key);
      else localStorage.setItem(key, text);
      return true;
    } catch (error) {
      console.warn('This lasts only until a reload.', error);
      return false;
    }
  }

  update(threadId: string, change: (value: T) => T) {
    this.set(threadId, change(this.get(threadId)));
  }

  /** Returns whether a closed page's value is now stored as this one's. */
  adopt(threadId: string, left: T): boolean {
    if (!this.values.has(threadId)) return this.set(threadId, left);
    return this.join !== undefined && this.set(threadId, this.join(this.get(threadId), left));
  }
}

export function useStored<T>(stored: Stored<T>, threadId: string): T {
  return useSyncExternalStore(subscribe, () => stored.get(threadId));
}

/** Resolves with whether no open page has this lock. This one then has it until it closes. */
function claim(page: string): Promise<boolean> {
  // There are no locks without HTTPS or localhost. The newest page takes everything then.
  if (!navigator.locks) return Promise.resolve(true);
  return new Promise((resolve, reject) => {
    const hold = (lock: Lock | null) => {
      resolve(lock !== null);
      return lock && new Promise(() => {});
    };
    navigator.locks.request(`order-desk.${page}`, { ifAvailable: true }, hold).catch(reject);
  });
}

function adoptValuesOf(page: string) {
  for (const [key, text] of Object.entries<string>(localStorage)) {
    const parts = parseKey(key);
    if (parts?.page !== page) continue;
    const isAdopted = stores.get(parts.name)?.adopt(parts.threadId, JSON.parse(text));
    if (isAdopted) localStorage.removeItem(key);
  }
}

/** Call it once, before anything is shown. */
export async function restoreStored() {
  // What another page has taken over is no longer this one's to send.
  addEventListener('storage', ({ key, newValue }) => {
    const parts = parseKey(key ?? '');
    if (parts?.page === PAGE && newValue === null) stores.get(parts.name)?.set(parts.threadId);
  });
  try {
    await claim(PAGE);
    // After a reload, this tab's own values come first.
    const others = Object.keys(localStorage).map((key) => parseKey(key)?.page);
    const pages = new Set([sessionStorage.getItem(LAST_PAGE_KEY), ...others]);
    for (const page of pages) if (page && (await claim(page))) adoptValuesOf(page);
    sessionStorage.setItem(LAST_PAGE_KEY, PAGE);
  } catch (error) {
    console.warn('Nothing could be read from storage.', error);
  }
}
