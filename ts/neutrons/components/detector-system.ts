// Detector_system: packs of upright ³He tubes, which give events of pixel and time of flight.
import { concatenate } from '../../base/bytes.js';
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import { range } from '../../numeric/linalg.js';
import { transpose, type Vec3 } from '../../numeric/vec3.js';
import { type ComponentContext, defineComponent, type RayFile } from '../component.js';
import { type Frame, outOf, turned } from '../instrument.js';
import { RAY_LENGTH } from '../mcpl.js';
import type { Ray } from '../ray.js';
import { spanOfBody } from '../samples/crossing.js';
import { isNumbers } from '../samples/laws/tables.js';
import { count, data, demand, notNegative, positive, type Settings, text } from '../settings.js';
import { parseTable } from '../text/table.js';
import { THERMAL_SPEED } from '../units.js';
import { minus, rotated, vectorOf } from '../vector.js';
import { centred, outlineOf } from './aperture.js';

/** Of ³He at 2200 m/s, in m². */
const ABSORPTION = 5333e-28;
/** Atoms a cubic metre, at one atmosphere and 300 K. */
const DENSITY = 101_325 / (1.380649e-23 * 300);

const PARAMETERS = {
  ...{ packs: data([[0, 0, 0, 0, 0, 0]]), tubes: count(8), pixels: count(128), filename: text('') },
  ...{ radius: positive(0.0127), length: positive(1), gap: notNegative(0.002), pressure: positive(10) },
};
type Tubes = Settings<typeof PARAMETERS>;

/** Each row is a pack's centre in metres, and then its turn as in ROTATED. They are given as a list, or in a file. */
async function packsOf(given: unknown, { files, locate }: ComponentContext): Promise<Frame[]> {
  const path = typeof given === 'string' ? await locate(given) : undefined;
  const rows = path ? parseTable(await readText(files, path), path).rows.map(({ values }) => values) : given;
  demand(
    Array.isArray(rows) && rows.length > 0 && rows.every((row) => isNumbers(row) && row.length === 6),
    `${path ?? 'packs'} must have a row of x, y, z and three angles for each pack`,
  );
  return rows.map(([x, y, z, a, b, c]) => ({ origin: [x, y, z], axes: turned([a, b, c]) }));
}

const pitchOf = ({ radius, gap }: Tubes): number => 2 * radius + gap;
const widthOf = (tubes: Tubes): number => tubes.tubes * pitchOf(tubes);

/** Pixels are numbered from the bottom of a tube, tubes along the pack's x, and packs as they are listed. */
function centresOf(packs: readonly Frame[], settings: Tubes): Vec3[] {
  const { tubes, pixels, length } = settings;
  const centre = (tube: number, pixel: number): Vec3 => [
    (tube - (tubes - 1) / 2) * pitchOf(settings),
    ((pixel + 0.5) / pixels - 0.5) * length,
    0,
  ];
  return packs.flatMap((pack) =>
    range(tubes * pixels).map((i) => outOf(pack, centre(Math.floor(i / pixels), i % pixels))),
  );
}

/**
 * Each tube on the ray's line draws its own free path, and the earliest capture holds. That gives the true chances in any
 * order of the tubes. The time is infinite for a ray that gets through.
 */
function capture(ray: Ray, packs: readonly Frame[], settings: Tubes): Record<'time' | 'tube' | 'height', Expr> {
  const rows = packs.map(({ origin, axes }) => [...origin, ...transpose(axes)]);
  const read = ray.table(rows.flat());
  const { radius, length } = settings;
  const [tubes, pitch] = [settings.tubes, pitchOf(settings)].map((value) => ray.number(value));
  // Absorption goes as 1/v per metre, which is a steady rate.
  const lifetime = ray.number(1 / (settings.pressure * DENSITY * ABSORPTION * THERMAL_SPEED));
  const [time, tube, height] = [Infinity, 0, 0].map((value) => ray.variable(value));
  const number = (value: number): Expr => ray.number(value);
  ray.loop(ray.number(packs.length), (pack) => {
    const [origin, ...axes] = range(4).map((part) => vectorOf((i) => read(pack.mul(rows[0].length).add(3 * part + i))));
    const [r, v] = [minus(ray.position, origin), ray.velocity].map((vector) => rotated({ rows: axes }, vector));
    const box = { kind: 'block', width: widthOf(settings), height: length, thickness: 2 * radius } as const;
    const span = spanOfBody(box, r, v, number);
    ray.if(span[0].lt(span[1]).and(span[1].gt(0)), () => {
      const [a, b] = span.map(
        (end) => f`min(max(floor((${r[0]} + ${v[0]} * ${end}) / ${pitch} + ${tubes} / 2), 0), ${tubes} - 1)`,
      );
      ray.loop(a.sub(b).abs().add(1), (step) => {
        const i = a.min(b).add(step);
        const x = f`${r[0]} - (${i} - (${tubes} - 1) / 2) * ${pitch}`;
        const [enters, leaves] = spanOfBody({ kind: 'cylinder', radius, height: length }, [x, r[1], r[2]], v, number);
        const caught = enters.max(0).sub(lifetime.mul(ray.uniform().log()));
        const isFirst = caught.lt(leaves.min(time.value));
        tube.value = select(isFirst, tubes.mul(pack).add(i), tube.value);
        height.value = select(isFirst, r[1].add(v[1].mul(caught)), height.value);
        time.value = select(isFirst, caught, time.value);
      });
    });
  });
  return { time: time.value, tube: tube.value, height: height.value };
}

/** Of a saved event: its pixel, its time in seconds, and its weight. */
const EVENT_LENGTH = 3;

function eventFile(filename: string, centres: () => Vec3[]): RayFile {
  return {
    filename,
    pack: (saved) => new Uint8Array(saved.filter((_, i) => i % RAY_LENGTH < EVENT_LENGTH).buffer),
    async file(parts, { instrument }, name) {
      const { group, nexusFile } = await import('../../io/hdf5/nexus-writer.js');
      const events = new Float64Array(concatenate(parts).buffer);
      const [pixels, seconds, weights] = range(EVENT_LENGTH).map((column) =>
        events.filter((_, i) => i % EVENT_LENGTH === column),
      );
      const points = centres();
      const offsets = (axis: number): [Float64Array, string] => [
        Float64Array.from(points, (point) => point[axis]),
        'm',
      ];
      return nexusFile((root) => {
        const entry = group(root, 'entry', 'NXentry', { title: instrument });
        group(entry, `${name}_events`, 'NXevent_data', {
          event_id: Int32Array.from(pixels),
          event_time_offset: [seconds.map((time) => time * 1e6), 'microsecond'],
          event_weight: [weights, '1/s'],
          event_time_zero: [Float64Array.of(0), 'second'],
          event_index: Int32Array.of(0),
        });
        group(group(entry, 'instrument', 'NXinstrument', { name: instrument }), name, 'NXdetector', {
          detector_number: Int32Array.from(points.keys()),
          x_pixel_offset: offsets(0),
          y_pixel_offset: offsets(1),
          z_pixel_offset: offsets(2),
        });
      });
    },
  };
}

export const detectorSystem = defineComponent({
  type: 'Detector_system',
  parameters: PARAMETERS,
  async make(settings, context) {
    const packs = await packsOf(settings.packs, context);
    const [tubes, { pixels }] = [packs.length * settings.tubes, settings];
    const axis = (
      label: string,
      bins: number,
    ): { label: string; symbol: string; min: number; max: number; bins: number } => ({
      ...{ label, symbol: label.toLowerCase(), min: -0.5, max: bins - 0.5, bins },
    });
    const face = outlineOf(centred(widthOf(settings), settings.length));
    return {
      monitor: { title: 'Detector system', axes: [axis('Tube', tubes), axis('Pixel', pixels)] },
      output: eventFile(`${(settings.filename || context.name).replace(/\.nxs$/, '')}.nxs`, () =>
        centresOf(packs, settings),
      ),
      outline: packs.map((pack) => face.map((point) => outOf(pack, point))),
      trace(ray, { record, save }) {
        const { time, tube, height } = capture(ray, packs, settings);
        const [length, perTube] = [settings.length, pixels].map((value) => ray.number(value));
        const pixel = f`min(max(floor((${height} / ${length} + 0.5) * ${perTube}), 0), ${perTube} - 1)`;
        ray.if(time.lt(Infinity), () => {
          record([tube, pixel]);
          save([tube.mul(perTube).add(pixel), ray.time.add(time), ray.weight]);
          ray.absorb();
        });
      },
    };
  },
});
