// MCViNE's sampleassembly.xml, with the NAME-scatterer.xml of each sample in it.
import { type FileSystem, sibling } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { Scatterer } from '../samples/law.js';
import { posed, type Shape } from '../samples/shape.js';
import { type Cell, parseXyz } from './cross-sections.js';
import { lawOf } from './kernels.js';
import { bodyIn } from './shapes.js';
import { readXml, type XmlNode } from './xml.js';

export interface AssemblyPart extends Scatterer {
  name: string;
  /** The chances that single scattering gives to absorbing, scattering and transmitting. */
  weights: number[];
  /** The highest order of multiple scattering. */
  order: number;
  leastWeight: number;
}

const [X, Y, Z]: Vec3[] = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];

function registered(shape: Shape, name: string, root: XmlNode): Shape {
  const geometer = root.child('LocalGeometer');
  const system = geometer.attributes['registry-coordinate-system'] ?? 'InstrumentScientist';
  if (system !== 'McStas' && system !== 'InstrumentScientist')
    throw geometer.fault(`the coordinate system ${system} is not supported`);
  const found = geometer.children.filter((child) => child.attributes.name === name);
  if (found.length !== 1) throw geometer.fault(`it must hold one <Register> of ${name}, not ${found.length}`);
  found[0].only('name', 'position', 'orientation');
  const [a, b, c] = found[0].values('position', 'a position', 3);
  const [first, second, third] = found[0].values('orientation', 'an angle', 3);
  // McStas turns about moving axes. The instrument scientist's are fixed, with X along the beam and Z up.
  return system === 'McStas'
    ? posed(
        shape,
        [
          [Z, third],
          [Y, second],
          [X, first],
        ],
        [a, b, c],
      )
    : posed(
        shape,
        [
          [Z, first],
          [X, second],
          [Y, third],
        ],
        [b, c, a],
      );
}

/** `added` names the laws that a program has defined, which may stand as kernels. */
export async function readAssembly(
  files: FileSystem,
  given: string,
  added: readonly string[] = [],
): Promise<AssemblyPart[]> {
  const path = (await files.isFolder(given)) ? `${given}/sampleassembly.xml` : given;
  const root = await readXml(files, path);
  if (root.name !== 'SampleAssembly') throw root.fault('expected <SampleAssembly>');
  const parts: AssemblyPart[] = [];
  for (const sample of root.children.filter(({ name }) => !/^(LocalGeometer|[Ee]nvironment)$/.test(name))) {
    if (sample.name !== 'PowderSample') throw sample.fault('this element is not supported');
    const name = sample.attribute('name');
    if (/[/\\]/.test(name) || parts.some((part) => part.name === name))
      throw sample.fault(`the name "${name}" is taken, or is a path`);
    const shape = registered(bodyIn(sample.child('Shape')), name, root);
    const cell = async (): Promise<Cell> => {
      const file = sibling(path, sample.child('Phase').child('xyzfile').text);
      return parseXyz(await readText(files, file), file);
    };
    const file = sibling(path, `${name}-scatterer.xml`);
    const scatterer = await readXml(files, file);
    if (scatterer.name !== 'homogeneous_scatterer') throw scatterer.fault('expected <homogeneous_scatterer>');
    scatterer.only('mcweights', 'packing_factor', 'max_multiplescattering_loops', 'min_neutron_probability');
    // Of several kernels outside a container, MCViNE keeps the last.
    const kernel = scatterer.children.at(-1);
    if (!kernel) throw scatterer.fault('it has no kernel');
    const weights = scatterer.has('mcweights') ? scatterer.values('mcweights', 'a number', 3) : [0, 1, 0.05];
    if (weights.some((weight) => weight < 0) || weights[1] + weights[2] === 0)
      throw scatterer.fault('mcweights must not be negative, and must let rays scatter or pass');
    const order = scatterer.value('max_multiplescattering_loops', 'a number', Infinity);
    if (order < 1 || order !== Math.floor(order))
      throw scatterer.fault('max_multiplescattering_loops must be a whole number from 1');
    const packing = scatterer.value('packing_factor', 'a number', 1);
    if (packing <= 0) throw scatterer.fault('packing_factor must be above 0');
    const leastWeight = Math.max(
      ...[root, scatterer].map((node) => node.value('min_neutron_probability', 'a number', 0)),
    );
    const law = await lawOf(kernel, { files, path: file, cell, added });
    parts.push({ name, shape, law, packing, weights, order, leastWeight });
  }
  if (parts.length === 0) throw root.fault('it has no <PowderSample>');
  return parts;
}
