import { BUILD } from './build.js';

/** The package's version. A test holds it equal to package.json's. */
export const VERSION = '0.2.0';

/** What a record says of the isobit that wrote it. */
export const THIS_ISOBIT = { isobit: VERSION, build: BUILD };
