// The tables that MCViNE's kernels name: histograms, densities of states and images.
import { sibling } from '../../base/source.js';
import { openContent, readText } from '../../io/compression.js';
import { range, sum } from '../../numeric/linalg.js';
import { parseTable } from '../text/table.js';
import { TERAHERTZ } from '../units.js';
import type { KernelContext } from './context.js';
import { type DensityOfStates, readIdfDensity, readIdfGrid } from './idf.js';
import type { XmlNode } from './xml.js';

/** The last axis runs fastest. */
interface Histogram {
  edges: number[][];
  table: number[];
}

/** A histogram of MCViNE's, named as "file/entry", or as a file that has one entry. */
export async function histogramOf(
  node: XmlNode,
  attribute: string,
  axes: string[],
  { files, path }: KernelContext,
): Promise<Histogram> {
  const given = node.attribute(attribute);
  const isFile = await files.isFile(sibling(path, given));
  const [, file = given, named] = (!isFile && /^(.*)\/([^/]+)$/.exec(given)) || [];
  const { Hdf5Object } = await import('../../io/hdf5/object.js');
  const root = await Hdf5Object.open(files, await openContent(files, sibling(path, file)));
  const entries = named ? [named] : [...(await root.links()).keys()];
  if (entries.length !== 1)
    throw node.fault(`${attribute} must be "file/entry", as ${file} has ${entries.length} entries`);
  const [entry] = entries;
  const read = async (name: string): Promise<number[]> => {
    const found = await root.get(`${entry}/${name}`);
    if (!found) throw node.fault(`${file} has no ${entry}/${name}`);
    return (await found.values()).map(Number);
  };
  // Older histograms keep their values one level down.
  const data = (await root.get(`${entry}/data/storage`)) ? 'data/storage' : 'data';
  const edges: number[][] = [];
  for (const axis of axes) edges.push(await read(`grid/${axis}/bin boundaries`));
  const table = await read(data);
  if (`${await (await root.get(`${entry}/${data}`))!.shape()}` !== `${edges.map(({ length }) => length - 1)}`)
    throw node.fault(`the table in ${file} must have a row for each ${axes.join(' and a column for each ')}`);
  return { edges, table };
}

/** A <GridSQE>. */
export async function gridOf(node: XmlNode, context: KernelContext): Promise<Record<string, number[]>> {
  node.only('histogram-hdf-path', 'idf-data-path', 'auto-normalization');
  const { edges, table } = node.has('idf-data-path')
    ? await readIdfGrid(context.files, sibling(context.path, node.attribute('idf-data-path')))
    : await histogramOf(node, 'histogram-hdf-path', ['Q', 'energy'], context);
  const [Q_edges, E_edges] = edges;
  const centre = (row: number): number => (Q_edges[row] + Q_edges[row + 1]) / 2;
  const mean = sum(table.map((value, i) => value * centre(Math.floor(i / (E_edges.length - 1))))) / table.length;
  const divisor = node.isOn('auto-normalization') && Math.abs(mean - 1) > 0.2 ? mean : 1;
  return { Q_edges, E_edges, table: table.map((value) => value / divisor) };
}

/** A <LinearlyInterpolatedDOS>. A text file names its unit in the first word of a comment, as in "# Energy(meV) DOS". */
export async function densityOf(node: XmlNode, context: KernelContext): Promise<DensityOfStates> {
  const { files, path } = context;
  node.only('idf-data-path', 'histogram-path', 'ascii-path');
  if (node.has('idf-data-path')) return readIdfDensity(files, sibling(path, node.attribute('idf-data-path')));
  if (node.has('histogram-path')) {
    const { edges, table } = await histogramOf(node, 'histogram-path', ['energy'], context);
    return { energies: table.map((_, i) => Math.max((edges[0][i] + edges[0][i + 1]) / 2, 0)), density: table };
  }
  const file = sibling(path, node.attribute('ascii-path'));
  const text = await readText(files, file);
  const unit = /^\s*#\s*\S*(meV|TeraHz)/m.exec(text)?.[1];
  if (!unit) throw node.fault(`${file} must name its unit, as in "# Energy(meV) DOS" or "# Frequency(TeraHz) DOS"`);
  const { rows } = parseTable(text, file);
  return {
    energies: rows.map(({ values }) => values[0] * (unit === 'meV' ? 1 : TERAHERTZ)),
    density: rows.map(({ values }) => values[1]),
  };
}

/** The rows of a NumPy array of two dimensions. */
export async function imageOf(node: XmlNode, attribute: string, { files, path }: KernelContext): Promise<number[][]> {
  const [{ isNpy, readNpyHeader }, { numberReaderOf }] = await Promise.all([
    import('../../io/table/npy-header.js'),
    import('../../io/table/npy.js'),
  ]);
  const source = await openContent(files, sibling(path, node.attribute(attribute)));
  const bytes = await source.read(0, source.size);
  const header = isNpy(bytes) ? await readNpyHeader(source) : undefined;
  const read = header?.fields.length === 1 ? numberReaderOf(header.fields[0].type) : undefined;
  if (!header || !read || header.shape.length !== 2)
    throw node.fault(`${source.name} must be a .npy array of two dimensions`);
  const { start, itemSize, fortranOrder, shape } = header;
  if (bytes.length < start + itemSize * shape[0] * shape[1]) throw node.fault(`${source.name} is cut short`);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const indexOf = (i: number, j: number): number => (fortranOrder ? j * shape[0] + i : i * shape[1] + j);
  return range(shape[0]).map((i) => range(shape[1]).map((j) => read(view, start + itemSize * indexOf(i, j))));
}
