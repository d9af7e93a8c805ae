// MCViNE's sampleassembly.xml, with the NAME-scatterer.xml of each sample in it.
import { type FileSystem, sibling } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import { DEGREE, IDENTITY, multiply, rotation, type Vec3 } from '../../numeric/vec3.js';
import type { Frame } from '../instrument.js';
import type { Scatterer } from '../samples/law.js';
import { posed } from '../samples/shape.js';
import { type Cell, parseXyz } from './cross-sections.js';
import { lawOfScatterer } from './kernels.js';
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

const USUAL_KELVINS = 300;

/** Turns about fixed axes, in degrees and in their order, and then a shift. */
type Pose = [turns: [Vec3, number][], shift: Vec3];

function poseOf(name: string, root: XmlNode): Pose {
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
  if (system === 'McStas')
    return [
      [
        [Z, third],
        [Y, second],
        [X, first],
      ],
      [a, b, c],
    ];
  return [
    [
      [Z, first],
      [X, second],
      [Y, third],
    ],
    [b, c, a],
  ];
}

function frameOf([turns, origin]: Pose): Frame | undefined {
  if (!turns.some(([, angle]) => angle) && !origin.some(Boolean)) return undefined;
  return {
    origin,
    axes: turns.reduce((axes, [axis, angle]) => multiply(rotation(axis, angle * DEGREE), axes), IDENTITY),
  };
}

const isEnvironment = ({ name }: XmlNode): boolean => name.toLowerCase() === 'environment';

function temperatureOf(root: XmlNode): number {
  const kind = 'a temperature, as in 300*K';
  const environment = root.children.find(isEnvironment);
  if (!environment?.children.length) return environment?.value('temperature', kind, USUAL_KELVINS) ?? USUAL_KELVINS;
  return environment.child('temperature').values(undefined, kind, 1)[0];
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
  for (const sample of root.children.filter((child) => child.name !== 'LocalGeometer' && !isEnvironment(child))) {
    if (sample.name !== 'PowderSample') throw sample.fault('this element is not supported');
    const name = sample.attribute('name');
    if (/[/\\]/.test(name) || parts.some((part) => part.name === name))
      throw sample.fault(`the name "${name}" is taken, or is a path`);
    const body = bodyIn(sample.child('Shape'));
    const pose = poseOf(name, root);
    const shape = posed(body, ...pose);
    const cell = async (): Promise<Cell> => {
      const file = sibling(path, sample.child('Phase').child('xyzfile').text);
      return parseXyz(await readText(files, file), file);
    };
    const file = sibling(path, `${name}-scatterer.xml`);
    const scatterer = await readXml(files, file);
    if (scatterer.name !== 'homogeneous_scatterer') throw scatterer.fault('expected <homogeneous_scatterer>');
    scatterer.only('mcweights', 'packing_factor', 'max_multiplescattering_loops', 'min_neutron_probability');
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
    const law = await lawOfScatterer(scatterer, {
      files,
      path: file,
      cell,
      temperature: () => temperatureOf(root),
      frame: frameOf(pose),
      added,
    });
    parts.push({ name, shape, law, packing, weights, order, leastWeight });
  }
  if (parts.length === 0) throw root.fault('it has no <PowderSample>');
  return parts;
}
