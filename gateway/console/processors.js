// The processors of a path, and the streams below it on which they fail.
import { create, drawLink, fill, page, showItems, streamLink } from './common.js';

/**
 * @typedef {{position: number, lag: number, unsent: number, failures?: number,
 *   error?: string}} Progress
 * @typedef {Progress & {slug: string, includeChildren: boolean, hasMoreFailingBelow?: boolean,
 *   failingBelow?: (Progress & {streamPath: string})[]}} Processor
 */

/** @type {(progress: Progress) => string} */
function failureOf({ failures, error = '' }) {
  return failures ? `Failed ${failures === 1 ? 'once' : `${failures} times`}: ${error}` : error;
}

/** @type {(processor: Processor) => HTMLElement} */
function drawProcessor(processor) {
  const { slug, position, includeChildren, failingBelow = [], hasMoreFailingBelow } = processor;
  const sum = (member) => failingBelow.reduce((total, it) => total + it[member], processor[member]);
  const count = `${hasMoreFailingBelow ? 'more than ' : ''}${failingBelow.length}`;
  const below = `Failing on ${count} below.`;
  const coverage = failingBelow.length
    ? 'Lag and unsent cover this stream and those listed.'
    : 'It fails on no stream below. The numbers cover only this stream.';
  const item = fill(create('processor'), {
    slug,
    position,
    lag: sum('lag'),
    unsent: sum('unsent'),
    error: `${failureOf(processor)} ${failingBelow.length ? below : ''}`.trim(),
    coverage: includeChildren ? coverage : '',
  });
  showItems(item.querySelector('ul'), failingBelow.map((it) => {
    return drawLink(`${it.streamPath}: lag ${it.lag}. ${failureOf(it)}`, streamLink(it.streamPath));
  }));
  return item;
}

/** @type {(processors: Processor[]) => void} */
export const showProcessors = (processors) =>
  showItems(page.processors, processors.map(drawProcessor));
