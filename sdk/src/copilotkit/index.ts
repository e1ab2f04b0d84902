'use client';

export { DurableConnection, type DurableConnectionProps } from './DurableConnection.js';
export { exactPayload } from './exact.js';
export type { DurableStatus } from './link.js';
export { type DurableOptions, useDurableConnection } from './useDurableConnection.js';
