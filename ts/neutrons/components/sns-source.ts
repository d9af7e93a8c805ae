// SNS_source: a moderator of the Spallation Neutron Source, from its file of a spectrum and pulse shapes.
import { InputError } from '../../base/errors.js';
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import { range } from '../../numeric/linalg.js';
import { defineComponent } from '../component.js';
import { countUpTo, type Ray } from '../ray.js';
import { interpolated, isRising } from '../samples/laws/tables.js';
import { demand, demandOrder, positive, text } from '../settings.js';
import { parseTable } from '../text/table.js';
import { VS2E } from '../units.js';
import { times } from '../vector.js';
import { centred, outlineOf } from './aperture.js';

/** In m². A file's intensities are those of this much of the moderator's face. */
const FACE = 0.1 * 0.12;
/** In µs. McStas draws only from the listed times between these. */
const EARLIEST = 0.1;
const LATEST = 1800;

/** A density that is straight between its points. */
interface Curve {
  xs: number[];
  ys: number[];
}

interface ModeratorFile {
  /** Neutrons a pulse, steradian and eV, against eV. */
  spectrum: Curve;
  /** Against µs, on the same times for each energy. */
  pulses: (Curve & { energy: number })[];
}

/** Two tables under comments: rows of energy, wavelength and flux, and then rows of time, energy and brightness. */
export function parseModerator(content: string, path: string): ModeratorFile {
  const lines = content.split(/\r\n?|\n/);
  const isRow = (line: string): boolean => /^\s*[^#\s]/.test(line);
  const first = lines.findIndex(isRow);
  const between = lines.findIndex((line, i) => i > first && /^\s*#/.test(line));
  if (first < 0 || between < 0) throw new InputError(`${path}: expected a spectrum, a comment, and then pulse shapes`);
  const [spectrum, shapes] = [lines.slice(0, between), lines.map((line, i) => (i < between ? '' : line))].map((part) =>
    parseTable(part.join('\n'), path).rows.map(({ values }) => values),
  );
  const pulses: ModeratorFile['pulses'] = [];
  for (const [time, energy, brightness] of shapes.filter(([time]) => time > EARLIEST && time <= LATEST)) {
    if (pulses.at(-1)?.energy !== energy) pulses.push({ energy, xs: [], ys: [] });
    pulses.at(-1)!.xs.push(time);
    pulses.at(-1)!.ys.push(brightness);
  }
  const file = { spectrum: { xs: spectrum.map((row) => row[0]), ys: spectrum.map((row) => row[2]) }, pulses };
  const isSound = ({ xs, ys }: Curve): boolean => isRising(xs) && ys.every((y) => y >= 0);
  if (!isSound(file.spectrum))
    throw new InputError(`${path}: the spectrum needs rising energies, with a flux in the third column`);
  if (
    !isRising(pulses.map(({ energy }) => energy)) ||
    !pulses.every((pulse) => isSound(pulse) && `${pulse.xs}` === `${pulses[0].xs}`)
  )
    throw new InputError(`${path}: the pulse shapes need the same rising times for each of their rising energies`);
  return file;
}

function between({ xs, ys }: Curve, low: number, high: number): Curve {
  const at = (x: number): number => {
    const i = Math.max(
      xs.findIndex((other) => other >= x),
      1,
    );
    return ys[i - 1] + ((x - xs[i - 1]) / (xs[i] - xs[i - 1])) * (ys[i] - ys[i - 1]);
  };
  const kept = [low, ...xs.filter((x) => x > low && x < high), high];
  return { xs: kept, ys: kept.map(at) };
}

/** Up to each point. */
function areasOf({ xs, ys }: Curve): number[] {
  const areas = [0];
  for (let i = 1; i < xs.length; i++) areas.push(areas[i - 1] + ((xs[i] - xs[i - 1]) * (ys[i] + ys[i - 1])) / 2);
  return areas;
}

/** A draw from the curve numbered `which`, of some that share their xs. */
function drawFrom(ray: Ray, curves: readonly Curve[]): (which: Expr) => Expr {
  const { length } = curves[0].xs;
  const [xs, ys, areas] = [curves[0].xs, curves.flatMap((curve) => curve.ys), curves.flatMap(areasOf)].map((values) =>
    ray.table(values),
  );
  return (which) => {
    const start = which.mul(length);
    const area = areas(start.add(length - 1)).mul(ray.uniform());
    const i = countUpTo((k) => areas(start.add(k)), length - 1, area).sub(1);
    const [rest, y] = [area.sub(areas(start.add(i))), ys(start.add(i))];
    const slope = f`(${ys(start.add(i).add(1))} - ${y}) / (${xs(i.add(1))} - ${xs(i)})`;
    return xs(i).add(f`2 * ${rest} / (${y} + sqrt(max(${y}^2 + 2 * ${slope} * ${rest}, 0)))`);
  };
}

export const snsSource = defineComponent({
  type: 'SNS_source',
  parameters: {
    ...{ filename: text(), xwidth: positive(0.1), yheight: positive(0.12), dist: positive() },
    ...{ focus_xw: positive(), focus_yh: positive(), Emin: positive(), Emax: positive() },
  },
  async make(settings, { files, locate }) {
    demandOrder(settings, 'Emin', 'Emax');
    const { xwidth, yheight, dist, focus_xw, focus_yh } = settings;
    const path = await locate(settings.filename);
    const file = parseModerator(await readText(files, path), path);
    const [low, high] = [settings.Emin / 1000, settings.Emax / 1000];
    const [least, most] = [file.spectrum.xs[0], file.spectrum.xs.at(-1)!];
    demand(low >= least && high <= most, `${path} covers only ${1000 * least} to ${1000 * most} meV`);
    const spectrum = between(file.spectrum, low, high);
    const pulses = file.pulses.filter(({ ys }) => ys.some(Boolean));
    demand(pulses.length > 1, `${path} needs pulse shapes for two or more energies`);
    const intensity = areasOf(spectrum).at(-1)! * ((xwidth * yheight) / FACE) * ((focus_xw * focus_yh) / (dist * dist));
    return {
      source: { intensity },
      outline: [outlineOf(centred(xwidth, yheight))],
      trace(ray, { rays }) {
        const start = [xwidth, yheight].map((size) => ray.uniform().sub(0.5).mul(ray.number(size)));
        // McStas draws the two angles evenly between the focus's edges, and gives every ray the same weight.
        const [across, up] = [focus_xw, focus_yh].map((size, i) => {
          const [from, to] = [-size, size].map(
            (edge) => f`atan((${ray.number(edge / 2)} - ${start[i]}) / ${ray.number(dist)})`,
          );
          return from.add(to.sub(from).mul(ray.uniform()));
        });
        const energy = drawFrom(ray, [spectrum])(real(0));
        // Between two listed energies, the pulse is a mixture of their shapes.
        const place = interpolated(
          ray,
          pulses.map((pulse) => pulse.energy),
          range(pulses.length),
          energy,
        );
        const pulse = place.floor().add(select(ray.uniform().lt(place.sub(place.floor())), 1, 0));
        ray.position = [...start, 0];
        ray.velocity = times(
          [up.cos().mul(across.sin()), up.sin(), up.cos().mul(across.cos())],
          energy.mul(1000 / VS2E).sqrt(),
        );
        ray.time = drawFrom(ray, pulses)(pulse).mul(1e-6);
        ray.weight = ray.number(intensity).div(rays);
      },
    };
  },
});
