// Lets the engines' module read files into its own memory, on any of its threads.
import { closeSync, openSync, readSync } from 'node:fs';
import type { RangeReader } from './instance.js';

export const readRanges: RangeReader = (path, ranges) => {
  const descriptor = openSync(path, 'r');
  try {
    for (const { offset, target } of ranges)
      for (let done = 0; done < target.length;) {
        const got = readSync(descriptor, target, done, target.length - done, offset + done);
        if (got === 0) throw new Error(`truncated: it ends before byte ${offset + done + 1}`);
        done += got;
      }
  } finally {
    closeSync(descriptor);
  }
};
