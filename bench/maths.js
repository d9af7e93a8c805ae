// The errors of the portable functions in ulps. Usage: tools/math-reference.py 10000 | node bench/maths.js
import { text } from 'node:stream/consumers';
import { largestErrors, largestSingleError } from '../test/support/ulps.js';

const errors = largestErrors(await text(process.stdin));
for (const name of ['expf', 'logf']) errors[name] = largestSingleError(name, 257);
for (const [name, error] of Object.entries(errors)) console.log(`${name.padEnd(6)} ${error.toFixed(2)}`);
