// What a kernel's element is read with.
import type { FileSystem } from '../../base/source.js';
import type { Frame } from '../instrument.js';
import type { Cell } from './cross-sections.js';

export interface KernelContext {
  files: FileSystem;
  /** The scatterer's file. */
  path: string;
  cell(): Promise<Cell>;
  /** In kelvins. */
  temperature(): number;
  /** Where the scatterer is registered in the assembly, unless that is at the origin and unturned. */
  frame?: Frame;
  /** The types of the laws that a program has added. */
  added: readonly string[];
}
