// MCViNE's scattering kernels, as descriptions of isobit's laws.
import { type FileSystem, sibling } from '../../base/source.js';
import { openContent, readText } from '../../io/compression.js';
import { sum } from '../../numeric/linalg.js';
import type { Law } from '../samples/law.js';
import { parsePowderFile } from '../samples/powder-lines.js';
import { PER_METRE } from '../units.js';
import type { Cell } from './cross-sections.js';
import { parsePeaks } from './peaks.js';
import type { XmlNode } from './xml.js';

export interface KernelContext {
  files: FileSystem;
  /** The scatterer's file. */
  path: string;
  cell(): Promise<Cell>;
  /** The types of the laws that a program has added. */
  added: readonly string[];
}

const COEFFICIENTS = ['absorption_coefficient', 'scattering_coefficient'];
const WAVE_NUMBER = 'a wave number, as in 3/angstrom';
const ENERGY = 'an energy, as in 30*meV';

function isOn(node: XmlNode, attribute: string): boolean {
  const text = node.has(attribute) ? node.attribute(attribute).trim() : '0';
  if (!/^(1|yes|true|on|0|no|false|off)$/i.test(text))
    throw node.fault(`${attribute} must be yes or no, not "${text}"`);
  return /^(1|yes|true|on)$/i.test(text);
}

async function coefficientsOf(node: XmlNode, { cell }: KernelContext): Promise<Omit<Cell, 'volume'>> {
  if (COEFFICIENTS.every((name) => node.has(name))) {
    const [absorption, scattering] = COEFFICIENTS.map((name) => node.value(name, 'an attenuation, as in 10/m'));
    return { absorption, scattering };
  }
  const { absorption, scattering } = await cell();
  return { absorption, scattering };
}

/** A histogram of MCViNE's, named as "file/entry". */
async function gridOf(node: XmlNode, { files, path }: KernelContext): Promise<Record<string, number[]>> {
  node.only('histogram-hdf-path', 'auto-normalization');
  const [, file, entry] = /^(.*)\/([^/]+)$/.exec(node.attribute('histogram-hdf-path')) ?? [];
  if (!file) throw node.fault('histogram-hdf-path must be "file/entry"');
  const { Hdf5Object } = await import('../../io/hdf5/object.js');
  const root = await Hdf5Object.open(files, await openContent(files, sibling(path, file)));
  const read = async (name: string): Promise<number[]> => {
    const found = await root.get(`${entry}/${name}`);
    if (!found) throw node.fault(`${file} has no ${entry}/${name}`);
    return (await found.values()).map(Number);
  };
  // Older histograms keep their values one level down.
  const data = (await root.get(`${entry}/data/storage`)) ? 'data/storage' : 'data';
  const Q_edges = await read('grid/Q/bin boundaries');
  const E_edges = await read('grid/energy/bin boundaries');
  const table = await read(data);
  const columns = E_edges.length - 1;
  if (`${await (await root.get(`${entry}/${data}`))!.shape()}` !== `${[Q_edges.length - 1, columns]}`)
    throw node.fault(`the table in ${file} must have a row for each Q and a column for each energy`);
  const centre = (row: number): number => (Q_edges[row] + Q_edges[row + 1]) / 2;
  const mean = sum(table.map((value, i) => value * centre(Math.floor(i / columns)))) / table.length;
  const divisor = isOn(node, 'auto-normalization') && Math.abs(mean - 1) > 0.2 ? mean : 1;
  return { Q_edges, E_edges, table: table.map((value) => value / divisor) };
}

async function powderOf(node: XmlNode, context: KernelContext): Promise<Law> {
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

async function ownPartOf(node: XmlNode, context: KernelContext): Promise<Law> {
  const only = (...attributes: string[]): void => node.only('weight', ...COEFFICIENTS, ...attributes);
  switch (node.name) {
    case 'IsotropicKernel':
      only();
      return { type: 'Isotropic' };
    case 'ConstantQEKernel':
      only('momentum-transfer', 'energy-transfer');
      return {
        type: 'ConstantQE',
        Q: node.value('momentum-transfer', WAVE_NUMBER),
        E: node.value('energy-transfer', ENERGY),
      };
    case 'E_Q_Kernel': {
      only('E_Q', 'S_Q', 'Qmin', 'Qmax');
      const [Qmin, Qmax] = [node.value('Qmin', WAVE_NUMBER), node.value('Qmax', WAVE_NUMBER)];
      return { type: 'E_Q', E: node.attribute('E_Q'), S: node.attributes.S_Q ?? '1', Qmin, Qmax };
    }
    case 'SQEkernel': {
      only('Q-range', 'energy-range');
      const [[Qmin, Qmax], [Emin, Emax]] = [
        node.values('Q-range', WAVE_NUMBER, 2),
        node.values('energy-range', ENERGY, 2),
      ];
      const isGrid = node.children.some(({ name }) => name === 'GridSQE');
      const values = isGrid
        ? await gridOf(node.child('GridSQE'), context)
        : { S: node.child('SQE_fromexpression').attribute('expression') };
      return { type: 'SQE', Qmin, Qmax, Emin, Emax, ...values };
    }
    default: {
      if (!context.added.includes(node.name)) throw node.fault('this kernel is not supported');
      const own = Object.entries(node.attributes).filter(([name]) => name !== 'weight' && !COEFFICIENTS.includes(name));
      return {
        ...Object.fromEntries(own.map(([name, text]) => [name, Number.isNaN(Number(text)) ? text : Number(text)])),
        type: node.name,
      };
    }
  }
}

export async function lawOf(node: XmlNode, context: KernelContext): Promise<Law> {
  const { place } = node;
  if (node.name === 'SimplePowderDiffractionKernel') {
    node.only('weight', 'Dd_over_d', 'DebyeWaller_factor', 'laz-path', 'peaks-py-path');
    return { ...(await powderOf(node, context)), place };
  }
  if (node.name !== 'KernelContainer' && node.name !== 'compositekernel')
    return { ...(await ownPartOf(node, context)), ...(await coefficientsOf(node, context)), place };
  node.only('weight', 'average');
  const laws: Law[] = [];
  for (const child of node.children) laws.push(await lawOf(child, context));
  const weights = node.children.map((child) => child.value('weight', 'a number', 1));
  return { type: 'Composite', laws, weights, average: Number(isOn(node, 'average')), place };
}
