// What reading a model ends with in either format: its frame, its unwritten copies and its checks.
import { basisOfCell, isUnitCell } from '../../diffraction/crystal/unit-cell.js';
import { InputError } from '../../runtime/errors.js';
import { IDENTITY, apply, multiply, norm, transpose } from '../../runtime/vec3.js';
import { isMetal } from '../elements.js';
import { assemble, findAtoms, joinModels, transformModel } from '../model.js';
import type { AtomRecord, Model, Transform } from '../model.js';

export interface ModelParts extends Pick<Model, 'name' | 'spaceGroup' | 'links' | 'cisPeptides'> {
  cell?: number[];
  records: AtomRecord[];
  /** How many models the file has. `records` are the first's. */
  models: number;
  /** From the file's Cartesian frame to fractional coordinates. */
  fractional?: Transform;
  /** Non-crystallographic operators whose copies the file does not list. */
  copies: Transform[];
}

const differs = ({ rotation, translation }: Transform): boolean =>
  rotation.some((value, i) => Math.abs(value - IDENTITY[i]) > 2e-3) || norm(translation) > 0.01;

export function finishModel(parts: ModelParts): Model {
  const { name, records, links, cisPeptides, fractional } = parts;
  if (!records.length) throw new InputError(`${name}: no atoms. A model is a PDB or mmCIF file.`);
  // A cube of 1 Å is the PDB's way to say that there is no crystal.
  const cell = parts.cell && isUnitCell(parts.cell) && parts.cell[0] !== 1 ? parts.cell : undefined;
  const notes = parts.models > 1 ? [`${name} holds ${parts.models} models; only the first is used`] : [];
  let model: Model = {
    name,
    cell,
    spaceGroup: cell && parts.spaceGroup,
    ...assemble(records),
    links,
    cisPeptides,
    notes,
  };
  for (const link of links)
    if (link.ends.some((end) => findAtoms(model, end).some((i) => isMetal(model.atoms.element[i]))))
      link.kind = 'metal';

  const copies = parts.copies.filter(differs);
  if (copies.length) {
    model = joinModels([model, ...copies.map((copy) => transformModel(model, copy))]);
    notes.push(`${name}: ${copies.length} more copies were made from its non-crystallographic operators`);
  }
  if (cell && fractional) {
    const toCartesian = transpose(basisOfCell(cell));
    const rotation = multiply(toCartesian, fractional.rotation);
    const change = { rotation, translation: apply(toCartesian, fractional.translation) };
    const rigid = !differs({ rotation: multiply(rotation, transpose(rotation)), translation: [0, 0, 0] });
    // A matrix that is not a rotation of the cell's own is left over from another cell.
    if (rigid && differs(change)) {
      model = transformModel(model, change);
      notes.push(`${name}: its own SCALE matrix was applied, to put a along x and b in the xy plane`);
    }
  }
  return model;
}

/** `toFixed` without a negative zero. */
export function fixed(value: number, decimals: number): string {
  const text = value.toFixed(decimals);
  return text[0] === '-' && Number(text) === 0 ? text.slice(1) : text;
}
