// MCViNE's scattering kernels, as descriptions of isobit's laws.
import { sibling } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import type { Law } from '../samples/law.js';
import { parsePowderFile } from '../samples/powder-lines.js';
import { parseTable } from '../text/table.js';
import { PER_METRE } from '../units.js';
import type { KernelContext } from './context.js';
import { parsePeaks } from './peaks.js';
import { PHONON_KERNELS } from './phonon-kernels.js';
import { gridOf, histogramOf, imageOf } from './tables.js';
import { ENERGY, WAVE_NUMBER, type XmlNode } from './xml.js';

const COMMON = ['weight', 'orientation'];
const COEFFICIENTS = ['absorption_coefficient', 'scattering_coefficient'];
const ATTENUATION = 'an attenuation, as in 10/m';
const LENGTH = 'a length, as in 2*cm';
const TIME = 'a time, as in 3*millisecond';
const ANGSTROM = 1e-10;
/** The laws that depend on how their scatterer is turned. */
const DIRECTED =
  /^(ConstantvQEKernel|E_vQ_Kernel|SvQkernel|DGSSXResKernel|Phonon_CoherentInelastic_SingleXtal_Kernel)$/;

async function coefficientsOf(
  node: XmlNode,
  { cell }: KernelContext,
): Promise<Record<'absorption' | 'scattering', number>> {
  if (COEFFICIENTS.every((name) => node.has(name))) {
    const [absorption, scattering] = COEFFICIENTS.map((name) => node.value(name, ATTENUATION));
    return { absorption, scattering };
  }
  const { absorption, scattering } = await cell();
  return { absorption, scattering };
}

async function powderOf(node: XmlNode, context: KernelContext): Promise<Law> {
  node.only(...COMMON, 'Dd_over_d', 'DebyeWaller_factor', 'laz-path', 'peaks-py-path');
  const isLaz = node.has('laz-path');
  if (isLaz === node.has('peaks-py-path')) throw node.fault('give either laz-path or peaks-py-path');
  const path = sibling(context.path, node.attribute(isLaz ? 'laz-path' : 'peaks-py-path'));
  const file = (isLaz ? parsePowderFile : parsePeaks)(await readText(context.files, path), path);
  const volume = file.cellVolume ?? file.volume ?? (await context.cell()).volume;
  const absorption =
    file.absorption === undefined || file.units === undefined
      ? (await context.cell()).absorption
      : (PER_METRE * file.absorption * file.units) / volume;
  const lines = file.lines.map(({ debyeWaller = 1, strain = 0, ...line }) => ({
    ...line,
    q: line.q * (1 - 1e-6 * strain),
    strength: line.strength * debyeWaller,
  }));
  return { type: 'Powder', lines, volume, absorption };
}

function spheresOf(node: XmlNode): Law {
  node.only(...COMMON, 'R', 'phi', 'delta_rho', 'max_angle', 'abs_coeff');
  return {
    type: 'Spheres',
    radius: node.value('R', LENGTH) / ANGSTROM,
    fraction: node.value('phi', 'a number'),
    contrast: node.value('delta_rho', 'a contrast, as in 0.6*fm/angstrom**3'),
    widest: node.value('max_angle', 'an angle, as in 3*deg'),
    absorption: node.value('abs_coeff', ATTENUATION, 0),
  };
}

function dispersionOf(node: XmlNode): Law {
  const [Qmin, Qmax] = [node.value('Qmin', WAVE_NUMBER), node.value('Qmax', WAVE_NUMBER)];
  return { type: 'E_Q', E: node.attribute('E_Q'), S: node.attributes.S_Q ?? '1', Qmin, Qmax };
}

const holds = (node: XmlNode, child: string): boolean => node.children.some(({ name }) => name === child);

/** The kernels that take their coefficients from two attributes or from the cell: their other attributes, and their law. */
const KERNELS: Record<string, [string[], (node: XmlNode, context: KernelContext) => Law | Promise<Law>]> = {
  IsotropicKernel: [[], () => ({ type: 'Isotropic' })],
  ConstantEnergyTransferKernel: [
    ['energy-transfer'],
    (node) => ({ type: 'ConstantE', E: node.value('energy-transfer', ENERGY) }),
  ],
  ConstantQEKernel: [
    ['momentum-transfer', 'energy-transfer'],
    (node) => ({
      type: 'ConstantQE',
      Q: node.value('momentum-transfer', WAVE_NUMBER),
      E: node.value('energy-transfer', ENERGY),
    }),
  ],
  ConstantvQEKernel: [
    ['momentum-transfer', 'energy-transfer', 'dE'],
    (node) => ({
      type: 'ConstantvQE',
      Q: node.values('momentum-transfer', 'a number', 3),
      E: node.value('energy-transfer', ENERGY),
      dE: node.value('dE', ENERGY),
    }),
  ],
  E_Q_Kernel: [['E_Q', 'S_Q', 'Qmin', 'Qmax'], dispersionOf],
  Broadened_E_Q_Kernel: [
    ['E_Q', 'S_Q', 'Qmin', 'Qmax', 'sigma_Q'],
    (node) => ({ ...dispersionOf(node), sigma: node.attribute('sigma_Q') }),
  ],
  LorentzianBroadened_E_Q_Kernel: [
    ['E_Q', 'S_Q', 'Qmin', 'Qmax', 'gamma_Q'],
    (node) => ({ ...dispersionOf(node), gamma: node.attribute('gamma_Q') }),
  ],
  E_vQ_Kernel: [
    ['E_Q', 'S_Q', 'Emax'],
    (node) => ({
      type: 'E_vQ',
      E: node.attribute('E_Q'),
      S: node.attributes.S_Q ?? '1',
      Emax: node.value('Emax', ENERGY),
    }),
  ],
  SQkernel: [
    ['Q-range'],
    async (node, context) => {
      const [Qmin, Qmax] = node.values('Q-range', WAVE_NUMBER, 2);
      if (!holds(node, 'GridSQ'))
        return { type: 'SQ', Qmin, Qmax, S: node.child('SQ_fromexpression').attribute('expression') };
      const { edges, table } = await histogramOf(node.child('GridSQ'), 'histogram-hdf-path', ['Q'], context);
      return { type: 'SQ', Qmin, Qmax, Q_edges: edges[0], table };
    },
  ],
  SvQkernel: [
    [],
    async (node, context) => {
      const axes = ['Qx', 'Qy', 'Qz'];
      const { edges, table } = await histogramOf(node.child('GridSvQ'), 'histogram-hdf-path', axes, context);
      return { type: 'SvQ', Qx_edges: edges[0], Qy_edges: edges[1], Qz_edges: edges[2], table };
    },
  ],
  SQEkernel: [
    ['Q-range', 'energy-range'],
    async (node, context) => {
      const [Qmin, Qmax] = node.values('Q-range', WAVE_NUMBER, 2);
      const [Emin, Emax] = node.values('energy-range', ENERGY, 2);
      const values = holds(node, 'GridSQE')
        ? await gridOf(node.child('GridSQE'), context)
        : { S: node.child('SQE_fromexpression').attribute('expression') };
      return { type: 'SQE', Qmin, Qmax, Emin, Emax, ...values };
    },
  ],
  DGSSXResKernel: [
    ['target-position', 'target-radius', 'tof-at-target', 'dtof'],
    (node) => ({
      type: 'Resolution',
      target: node.values('target-position', LENGTH, 3),
      radius: node.value('target-radius', LENGTH),
      time: node.value('tof-at-target', TIME),
      duration: node.value('dtof', TIME),
    }),
  ],
  SANS2D_ongrid_Kernel: [
    ['S_QxQy', 'Qx_min', 'Qx_max', 'Qy_min', 'Qy_max'],
    async (node, context) => ({
      type: 'SANS2D',
      ...Object.fromEntries(['Qx_min', 'Qx_max', 'Qy_min', 'Qy_max'].map((key) => [key, node.value(key, WAVE_NUMBER)])),
      rows: await imageOf(node, 'S_QxQy', context),
    }),
  ],
};

async function ownPartOf(node: XmlNode, context: KernelContext): Promise<Law> {
  const shared = [...COMMON, ...COEFFICIENTS];
  if (Object.hasOwn(KERNELS, node.name)) {
    const [attributes, read] = KERNELS[node.name];
    node.only(...shared, ...attributes);
    return read(node, context);
  }
  if (!context.added.includes(node.name)) throw node.fault('this kernel is not supported');
  const own = Object.entries(node.attributes).filter(([name]) => !shared.includes(name));
  return {
    ...Object.fromEntries(own.map(([name, text]) => [name, Number.isNaN(Number(text)) ? text : Number(text)])),
    type: node.name,
  };
}

async function unturnedLawOf(node: XmlNode, context: KernelContext): Promise<Law> {
  if (Object.hasOwn(PHONON_KERNELS, node.name)) return PHONON_KERNELS[node.name](node, context);
  if (node.name === 'SimplePowderDiffractionKernel') return powderOf(node, context);
  if (node.name === 'SANSSpheresKernel') return spheresOf(node);
  if (node.name !== 'KernelContainer' && node.name !== 'compositekernel')
    return { ...(await ownPartOf(node, context)), ...(await coefficientsOf(node, context)) };
  node.only(...COMMON, 'average');
  const laws: Law[] = [];
  for (const child of node.children) laws.push(await lawOf(child, context));
  const weights = node.children.map((child) => child.value('weight', 'a number', 1));
  return { type: 'Composite', laws, weights, average: Number(node.isOn('average')) };
}

async function lawOf(node: XmlNode, context: KernelContext): Promise<Law> {
  const { place } = node;
  const law = { ...(await unturnedLawOf(node, context)), place };
  return node.has('orientation')
    ? { type: 'Turned', law, axes: node.values('orientation', 'a number', 9), place }
    : law;
}

async function absorptionOf(node: XmlNode, { files, path }: KernelContext): Promise<Record<string, unknown>> {
  if (node.name === 'InverseVelocityAbsorption') {
    node.only('mu_at_2200');
    return { absorption: node.value('mu_at_2200', ATTENUATION) };
  }
  node.only('ascii-path');
  const file = sibling(path, node.attribute('ascii-path'));
  const { rows } = parseTable(await readText(files, file), file);
  return { energies: rows.map(({ values }) => values[0]), coefficients: rows.map(({ values }) => values[1]) };
}

const isAbsorption = ({ name }: XmlNode): boolean =>
  name === 'InverseVelocityAbsorption' || name === 'InterpolateAbsorptionFromCurve';
const isDirected = (node: XmlNode): boolean => DIRECTED.test(node.name) || node.children.some(isDirected);

/** The law of a <homogeneous_scatterer>. Of several kernels outside a container, MCViNE keeps the last. */
export async function lawOfScatterer(scatterer: XmlNode, context: KernelContext): Promise<Law> {
  const kernel = scatterer.children.filter((child) => !isAbsorption(child)).at(-1);
  if (!kernel) throw scatterer.fault('it has no kernel');
  const own = await lawOf(kernel, context);
  const law = context.frame && isDirected(kernel) ? { type: 'Turned', law: own, ...context.frame } : own;
  const absorption = scatterer.children.filter(isAbsorption).at(-1);
  return absorption
    ? { type: 'Absorbing', law, ...(await absorptionOf(absorption, context)), place: absorption.place }
    : law;
}
