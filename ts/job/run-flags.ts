// The options that every analysis takes, as schemas for those who describe them. options.ts checks them.
import * as z from 'zod/mini';
import { numbers, oneOf, option, text, wholeBetween } from './option-schemas.js';
import { BACKEND_CHOICES, MAX_DEVICES, MAX_THREADS } from './options.js';

export const RUN_FLAGS = {
  out: option('dir', text, 'the folder for the results; without it they are only returned'),
  backend: option('name', oneOf(BACKEND_CHOICES), 'where the engines run (default: auto)'),
  devices: option(
    'list',
    z.union([numbers(wholeBetween(0, 1e6), 1, MAX_DEVICES), z.literal('all')]),
    'spread the job over cards: all, or numbers from 0 among those visible',
  ),
  threads: option('n', wholeBetween(1, MAX_THREADS), 'CPU threads (default: every core)'),
  seed: option('n', wholeBetween(0, 0xffffffff), 'the seed of all random numbers (default: 0)'),
};
