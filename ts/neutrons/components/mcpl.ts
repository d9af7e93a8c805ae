// Rays from and to MCPL files.
import type { FileSystem } from '../../base/source.js';
import { f } from '../../formula/formula.js';
import { DEGREE } from '../../numeric/vec3.js';
import { defineComponent } from '../component.js';
import { type McplFile, mcplFile, type McplFormat, packRays, openMcpl, RAY_LENGTH, readRays } from '../mcpl.js';
import { any, count, demand, demandOrder, fixed, flag, fraction, notNegative, text } from '../settings.js';
import { VS2E } from '../units.js';
import { deflected, dot, plus, times, unit, vectorOf } from '../vector.js';

/** The particles that are read at a time in search of a typical weight. */
const SAMPLED = 1 << 16;

/** The points of a scan share a file, which may have been inflated in memory. */
const opened = new WeakMap<FileSystem, Map<string, Promise<McplFile>>>();

function openOnce(files: FileSystem, path: string): Promise<McplFile> {
  const known = opened.get(files) ?? new Map<string, Promise<McplFile>>();
  opened.set(files, known.set(path, known.get(path) ?? openMcpl(files, path)));
  return known.get(path)!;
}

const mcplInput = defineComponent({
  type: 'MCPL_input',
  parameters: {
    ...{
      filename: text(),
      polarisationuse: flag(1),
      Emin: notNegative(0),
      Emax: notNegative(Infinity),
      repeat_count: count(1, 0),
    },
    ...{
      v_smear: fraction(0),
      pos_smear: notNegative(0),
      dir_smear: { usual: 0, least: 0, most: 90 },
      verbose: any(1),
      preload: any(0),
    },
  },
  async make(settings, context) {
    demandOrder(settings, 'Emin', 'Emax');
    const { filename, v_smear, pos_smear, dir_smear } = settings;
    // MCPL_output adds ".gz" to the name that it is given.
    const paths = await Promise.all(
      ['', '.gz', '.mcpl', '.mcpl.gz'].map((suffix) => context.locate(filename + suffix)),
    );
    const present = await Promise.all(paths.map((path) => context.files.isFile(path)));
    const file = await openOnce(context.files, paths[Math.max(present.indexOf(true), 0)]);
    let heaviest = 0;
    for (let first = 0; first < file.particles && heaviest === 0; first += SAMPLED) {
      const rays = await readRays(file, first, Math.min(SAMPLED, file.particles - first));
      for (let i = RAY_LENGTH - 1; i < rays.length; i += RAY_LENGTH) heaviest = Math.max(heaviest, rays[i]);
    }
    demand(heaviest > 0, `${file.source.name} holds no neutrons`);
    const repeats = settings.repeat_count || 1;
    return {
      source: {
        intensity: heaviest * file.particles,
        list: { particles: file.particles, repeats, read: (first, length) => readRays(file, first, length) },
      },
      trace(ray, { listed }) {
        const { values, isFirst } = listed();
        const numbers = ray.numbers({ ...settings, repeats });
        ray.all = values;
        if (!settings.polarisationuse) ray.spin = [0, 0, 0];
        const energy = dot(ray.velocity, ray.velocity).mul(VS2E);
        ray.absorb(energy.le(numbers.Emin).or(energy.gt(numbers.Emax)));
        ray.weight = ray.weight.div(numbers.repeats);
        ray.take();
        ray.if(isFirst.not().and(ray.number(v_smear + pos_smear + dir_smear).gt(0)), () => {
          const anywhere = deflected(
            vectorOf((i) => Number(i === 2)),
            f`2 * ${ray.uniform()} - 1`,
            ray.uniform(),
          );
          // As in McStas, each coordinate of the shift has its own random length, and the cone's tangent is a sine.
          const shift = vectorOf((i) => anywhere[i].mul(ray.uniform()).mul(numbers.pos_smear));
          ray.position = plus(ray.position, shift);
          const cosine = f`1 - ${ray.uniform()} * (1 - 1 / hypot(1, sin(${numbers.dir_smear} * ${DEGREE})))`;
          const speed = f`${ray.speed} * (1 + ${numbers.v_smear} * (2 * ${ray.uniform()} - 1))`;
          ray.velocity = times(deflected(unit(ray.velocity), cosine, ray.uniform()), speed);
        });
      },
    };
  },
});

const mcplOutput = defineComponent({
  type: 'MCPL_output',
  parameters: {
    ...{
      filename: text(''),
      weight_mode: { usual: -1, least: -1, most: 2, whole: true },
      polarisationuse: flag(),
      doubleprec: flag(),
    },
    ...{ verbose: any(0), buffermax: any(0), ...fixed({ userflag: '', userflagcomment: '' }) },
  },
  make({ filename, weight_mode, polarisationuse, doubleprec }, { name }) {
    const formatOf = (rays: number): McplFormat => ({
      polarised: polarisationuse === 1,
      single: doubleprec === 0,
      launched: weight_mode === 1 ? rays : undefined,
    });
    return {
      output: {
        filename: `${(filename || name).replace(/(\.mcpl)?(\.gz)?$/, '')}.mcpl.gz`,
        pack: (saved, rays) => packRays(saved, formatOf(rays)),
        async file(parts, { instrument, rays }) {
          const { gzipSync } = await import('fflate');
          const bytes = mcplFile(parts, formatOf(rays), `isobit ${instrument}`, `Output by COMPONENT: ${name}`);
          return gzipSync(bytes, { level: 1, mtime: 0 });
        },
      },
      trace(ray, { save }) {
        save();
        ray.take();
      },
    };
  },
});

export const MCPL_COMPONENTS = [mcplInput, mcplOutput];
