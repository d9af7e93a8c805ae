// McStas's Union components: processes make materials, materials fill bodies, and a master traces them together.
import { multiply, transpose } from '../../numeric/vec3.js';
import { type ComponentContext, type ComponentType, defineComponent, type Neighbour } from '../component.js';
import { into } from '../instrument.js';
import type { Material } from '../samples/law.js';
import { anyDirection } from '../samples/laws/draws.js';
import { mixture } from '../samples/mixtures.js';
import type { Body } from '../samples/shape.js';
import {
  any,
  demand,
  demandBuiltIn,
  fixed,
  flag,
  fraction,
  notNegative,
  type ParameterTable,
  positive,
  type Settings,
  text,
} from '../settings.js';
import { PER_METRE } from '../units.js';
import { incoherentMaterial, POWDER, powderOf } from './materials.js';
import { sampleOf } from './samples.js';

interface Process {
  process: Material;
  /** The share of collisions that is spent on it, or below 0 for an equal one. */
  share: number;
}

interface Filled {
  body: Body;
  material?: Material;
  priority: number;
}

const INIT = { init: text('init') };
const PROCESS = { ...INIT, packing_factor: positive(1), interact_fraction: any(-1) };

function partNamed<Part>(name: string, key: string, { neighbours }: ComponentContext): Part {
  const part = neighbours.find((neighbour) => neighbour.name === name.trim())?.component?.part;
  demand(
    part && key in (part as object) && !('body' in (part as object)),
    `no earlier component is a ${key} named "${name}"`,
  );
  return part as Part;
}

/** The components between the last one of this type and the current one. */
function since(type: string, { neighbours, index }: ComponentContext): Neighbour[] {
  const earlier = neighbours.slice(0, index);
  return earlier.slice(earlier.map((neighbour) => neighbour.type).lastIndexOf(type) + 1);
}

const markers = ['Union_init', 'Union_stop'].map((type) => defineComponent({ type, parameters: {}, make: () => ({}) }));

const incoherentProcess = defineComponent({
  type: 'Incoherent_process',
  parameters: {
    ...PROCESS,
    sigma: notNegative(5.08),
    unit_cell_volume: positive(13.8),
    f_QE: fraction(0),
    gamma: notNegative(0),
  },
  make(settings) {
    const scattering = (PER_METRE * settings.packing_factor * settings.sigma) / settings.unit_cell_volume;
    return {
      part: {
        process: incoherentMaterial(scattering, 0, settings),
        share: settings.interact_fraction,
      } satisfies Process,
    };
  },
});

const powderProcess = defineComponent({
  type: 'Powder_process',
  parameters: { ...PROCESS, ...POWDER, ...fixed({ d_phi: 0 }) },
  async make(settings, context) {
    const { coherent } = await powderOf({ ...settings, sigma_abs: 0, sigma_inc: 0 }, context);
    const { scattering } = coherent as Material & { scattering: Exclude<Material['scattering'], number> };
    const process: Material = {
      ...coherent,
      scattering: (ray, speed) => scattering(ray, speed).mul(ray.number(settings.packing_factor)),
    };
    return { part: { process, share: settings.interact_fraction } satisfies Process };
  },
});

const makeMaterial = defineComponent({
  type: 'Union_make_material',
  parameters: {
    ...{ ...INIT, process_string: text(''), my_absorption: notNegative(), absorber: flag() },
    ...fixed({ refraction_density: 0, refraction_sigma_coh: 0, refraction_weight: 0, refraction_SLD: -1500 }),
  },
  make({ process_string, my_absorption, absorber }, context) {
    if (absorber)
      return {
        part: { material: { absorption: my_absorption, scattering: 0, scatter: anyDirection } satisfies Material },
      };
    // Without a list, it takes the processes since the last material.
    const recent = since('Union_make_material', context).filter(({ type }) => type.endsWith('_process'));
    const names = process_string ? process_string.split(',') : recent.map(({ name }) => name);
    demand(names.length > 0, 'give process_string, or absorber=1');
    const parts = names.map((name) => partNamed<Process>(name, 'process', context));
    const weights = parts.map(({ share }) => (parts.every((part) => part.share > 0) ? share : 1));
    return {
      part: {
        material: mixture(
          parts.map(({ process }) => process),
          weights,
          my_absorption,
        ),
      },
    };
  },
});

const GEOMETRY = {
  // p_interact only steers McStas's sampling.
  ...{ ...INIT, material_string: text(), priority: any(), visualize: any(1), p_interact: fraction(0) },
  ...fixed({
    target_index: 0,
    target_x: 0,
    target_y: 0,
    target_z: 0,
    focus_aw: 0,
    focus_ah: 0,
    focus_xw: 0,
    focus_xh: 0,
    focus_r: 0,
  }),
  ...fixed({ mask_string: '', mask_setting: '', number_of_activations: 1 }),
};

const geometry = <Table extends ParameterTable>(
  type: string,
  sizes: Table,
  bodyOf: (sizes: Settings<Table>) => Body,
): ComponentType =>
  defineComponent({
    type,
    parameters: { ...GEOMETRY, ...sizes } as typeof GEOMETRY,
    make(settings, context) {
      const { material_string: name, priority } = settings;
      demandBuiltIn(!/^exit$/i.test(name), 'the material Exit is not supported');
      demand(
        context.neighbours.slice(context.index).some(({ type }) => type === 'Union_master'),
        'no Union_master follows it',
      );
      const material = /^vacuum$/i.test(name)
        ? undefined
        : partNamed<{ material: Material }>(name, 'material', context).material;
      return { part: { body: bodyOf(settings as Settings<Table>), material, priority } satisfies Filled };
    },
  });

const bodies = [
  geometry('Union_sphere', { radius: positive() }, ({ radius }) => ({ kind: 'sphere', radius })),
  geometry('Union_cylinder', { radius: positive(), yheight: positive() }, ({ radius, yheight }) => ({
    kind: 'cylinder',
    radius,
    height: yheight,
  })),
  geometry(
    'Union_box',
    { xwidth: positive(), yheight: positive(), zdepth: positive(), ...fixed({ xwidth2: -1, yheight2: -1 }) },
    ({ xwidth, yheight, zdepth }) => ({ kind: 'block', width: xwidth, height: yheight, thickness: zdepth }),
  ),
];

/** It takes the bodies since the last master. Where they overlap, the highest priority holds. */
const master = defineComponent({
  type: 'Union_master',
  parameters: {
    ...INIT,
    verbal: any(0),
    history_limit: any(0),
    list_verbal: any(0),
    finally_verbal: any(0),
    allow_inside_start: any(0),
    ...fixed({ enable_tagging: 0 }),
  },
  make(_, context) {
    const own = context.neighbours[context.index].placement;
    const filled = since('Union_master', context)
      .filter(({ type }) => bodies.some((body) => body.type === type))
      .map(({ placement, component }) => ({ placement, ...(component!.part as Filled) }))
      .sort((a, b) => b.priority - a.priority);
    demand(
      new Set(filled.map(({ priority }) => priority)).size === filled.length,
      'two of its bodies have the same priority',
    );
    const regions = filled.map(({ placement, body, material }) => {
      const frame = { origin: into(own, placement.origin), axes: multiply(transpose(own.axes), placement.axes) };
      return {
        solid: { body, frame, moved: true, turned: placement.orientation !== own.orientation },
        material,
        packing: 1,
      };
    });
    return sampleOf(regions, {
      order: Infinity,
      // It takes every ray that crosses a body, even one of vacuum, and leaves it at the last surface.
      lastFlight(ray, exits) {
        ray.if(exits.bodies.gt(0), () => ray.take());
        return exits.bodies;
      },
    });
  },
});

export const UNION = [...markers, incoherentProcess, powderProcess, makeMaterial, ...bodies, master];
