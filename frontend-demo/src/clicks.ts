import type { MouseEvent } from 'react';

/** For `onClickCapture`, where the first of two clicks brings another button under the pointer. */
export function ignoreSecondClick(event: MouseEvent) {
  if (event.detail > 1) event.stopPropagation();
}
