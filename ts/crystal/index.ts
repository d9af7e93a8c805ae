export { bravaisLattices, type BravaisLattice } from './bravais.js';
export type { LatticeSymbol } from './conventional.js';
export { basisOfCell, cellOfBasis, cellVolume, type UnitCell } from './unit-cell.js';
