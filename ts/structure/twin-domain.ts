// One of a twin's domains, beside the first.
import type { Mat3 } from '../numeric/vec3.js';

export interface TwinDomain {
  /** On Miller indices. */
  law: Mat3;
  /** Its share of the crystal. */
  fraction: number;
}
