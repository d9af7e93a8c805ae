// A crystal's cell and symmetry as mmCIF categories.
import { cifNumber, cifPairs, type CifBlock, type CifValue } from '../io/cif.js';
import type { SpaceGroup } from './space-group.js';
import type { UnitCell } from './unit-cell.js';

const CELL_TAGS = ['length_a', 'length_b', 'length_c', 'angle_alpha', 'angle_beta', 'angle_gamma'];

/** NaN for what is missing. */
export const cifCell = (block: CifBlock): number[] => CELL_TAGS.map((tag) => cifNumber(block.value('cell', tag)));

/** A symbol or a number. */
export const cifSpaceGroup = (block: CifBlock): CifValue =>
  block.value('symmetry', 'space_group_name_H-M') ??
  block.value('space_group', 'name_H-M_alt') ??
  block.value('symmetry', 'Int_Tables_number') ??
  block.value('space_group', 'IT_number');

export const cellCategories = (entry: string, cell: UnitCell, symbol: string, number?: number): string =>
  cifPairs('cell', { entry_id: entry, ...Object.fromEntries(CELL_TAGS.map((tag, i) => [tag, cell[i].toFixed(4)])) }) +
  cifPairs('symmetry', {
    entry_id: entry,
    'space_group_name_H-M': symbol,
    ...(number && { Int_Tables_number: number }),
  });

/** Opens a block of reflections, with crystal 1, wavelength 1 and scale group 1 for its rows to name. */
export const reflectionBlock = (name: string, cell: UnitCell, group: SpaceGroup, wavelength?: number): string =>
  [
    `data_${name}\n#\n`,
    cifPairs('entry', { id: 'isobit' }),
    cellCategories('isobit', cell, group.mtzName, group.number),
    cifPairs('exptl_crystal', { id: 1 }),
    cifPairs('diffrn_radiation_wavelength', { id: 1, wavelength: wavelength ? cifReal(wavelength) : undefined }),
    cifPairs('reflns_scale', { group_code: 1 }),
  ].join('');

/** To the six figures of a float32. */
export const cifReal = (x: number): string => (Number.isFinite(x) ? String(Number(x.toPrecision(6))) : '?');
