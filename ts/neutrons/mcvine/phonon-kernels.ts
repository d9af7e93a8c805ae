// MCViNE's phonon kernels, as descriptions of isobit's laws.
import { sibling } from '../../base/source.js';
import { sum } from '../../numeric/linalg.js';
import type { Law } from '../samples/law.js';
import { PER_METRE } from '../units.js';
import type { KernelContext } from './context.js';
import { readIdfDensity, readIdfModes } from './idf.js';
import { densityOf } from './tables.js';
import { ENERGY, WAVE_NUMBER, type XmlNode } from './xml.js';

type Reader = (node: XmlNode, context: KernelContext) => Promise<Law>;

const COMMON = ['weight', 'orientation'];
/** Of the whole cell. */
const CROSS_SECTIONS = ['scattering_xs', 'absorption_xs'];
const USUAL_PHONONS = 8;

/** `kinds` are the atoms' cross sections that the kernel scatters by, unless it gives its own. */
async function coefficientsOf(
  node: XmlNode,
  context: KernelContext,
  ...kinds: ('coherent' | 'incoherent')[]
): Promise<Record<'scattering' | 'absorption', number>> {
  const { atoms, volume } = await context.cell();
  const [scattering, absorption] = CROSS_SECTIONS.map((name) => node.value(name, 'a cross section, as in 5*barn', 0));
  return {
    scattering: (PER_METRE * (scattering || sum(atoms.flatMap((atom) => kinds.map((kind) => atom[kind]))))) / volume,
    absorption: (PER_METRE * (absorption || sum(atoms.map((atom) => atom.absorption)))) / volume,
  };
}

async function incoherentPhonons(node: XmlNode, context: KernelContext, ...attributes: string[]): Promise<Law> {
  node.only(...COMMON, ...CROSS_SECTIONS, 'average_mass', ...attributes);
  const { atoms } = await context.cell();
  return {
    type: 'IncoherentPhonons',
    ...(await coefficientsOf(node, context, 'incoherent')),
    ...(await densityOf(node.child('LinearlyInterpolatedDOS'), context)),
    mass: node.value('average_mass', 'a mass, as in 58.7*u', sum(atoms.map(({ mass }) => mass)) / atoms.length),
    temperature: context.temperature(),
  };
}

const coherentPhonons =
  (powder: number): Reader =>
  async (node, context) => {
    // These only tell MCViNE where to draw Q.
    node.only(...COMMON, 'Ei', 'max-omega', 'max-Q', 'nMCsteps_to_calc_RARV');
    const dispersion = node.child('LinearlyInterpolatedDispersion');
    dispersion.only('idf-data-path');
    const folder = sibling(context.path, dispersion.attribute('idf-data-path'));
    return {
      type: 'CoherentPhonons',
      ...(await coefficientsOf(node, context, 'coherent')),
      ...(await readIdfDensity(context.files, `${folder}/DOS`)),
      modes: await readIdfModes(context.files, folder),
      atoms: (await context.cell()).atoms,
      temperature: context.temperature(),
      powder,
    };
  };

export const PHONON_KERNELS: Record<string, Reader> = {
  async Phonon_IncoherentElastic_Kernel(node, context) {
    node.only(...COMMON, ...CROSS_SECTIONS, 'dw_core');
    const core = node.value('dw_core', 'an area, as in 0.01*angstrom**2');
    return { type: 'IncoherentElastic', ...(await coefficientsOf(node, context, 'incoherent')), core };
  },
  Phonon_IncoherentInelastic_Kernel: (node, context) => incoherentPhonons(node, context),
  Phonon_IncoherentInelastic_EnergyFocusing_Kernel: async (node, context) => ({
    ...(await incoherentPhonons(node, context, 'Ef', 'dEf')),
    Ef: node.value('Ef', ENERGY),
    dEf: node.value('dEf', ENERGY),
  }),
  MultiPhonon_Kernel: async (node, context) => ({
    ...(await incoherentPhonons(node, context, 'Qmax', 'dQ', 'Emax', 'Nmax')),
    ...(await coefficientsOf(node, context, 'coherent', 'incoherent')),
    ...(node.has('Qmax') && { Qmax: node.value('Qmax', WAVE_NUMBER) }),
    ...(node.has('Emax') && { Emax: node.value('Emax', ENERGY) }),
    first: 2,
    last: node.value('Nmax', 'a number', USUAL_PHONONS),
  }),
  Phonon_CoherentInelastic_PolyXtal_Kernel: coherentPhonons(1),
  Phonon_CoherentInelastic_SingleXtal_Kernel: coherentPhonons(0),
};
