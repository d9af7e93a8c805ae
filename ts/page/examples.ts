// An example for each field: inputs from a simulator, and the command that is run on them.
import { EXAMPLE_FILES } from './catalogue.js';
import type { Options } from './options-form.js';

export interface Example {
  title: string;
  about: string;
  /** A simulator's run, or else files as they are. */
  inputs: { command: string; options: Options } | { folder: string; files: Record<string, string> };
  command: string;
  /** `folder` holds the inputs. */
  options(folder: string): Options;
}

const PEAK = { pdf: 'add(f, gaussian(x, mean, sigma), exponential(x, c))', range: ['x=0:10'] };

export const EXAMPLES: Example[] = [
  {
    title: 'Diffraction',
    about: 'Frames of a rotating crystal, to merged intensities',
    inputs: { command: 'simulate sweep', options: { frames: 45, oscillation: 2, size: [320, 320] } },
    command: 'process',
    options: (folder) => ({ images: [`${folder}/images`], dMin: 2.9 }),
  },
  {
    title: 'Structure',
    about: "A protein's rough model, refined against its data",
    inputs: { command: 'simulate crystal', options: { residues: 60 } },
    command: 'refine',
    options: (folder) => ({ model: `${folder}/start.pdb`, data: `${folder}/data.mtz`, monlib: `${folder}/monomers` }),
  },
  {
    title: 'Likelihood fit',
    about: 'A peak on a background, in 100,000 events',
    inputs: { command: 'simulate events', options: {} },
    command: 'fit',
    options: (folder) => ({
      data: `${folder}/events.csv`,
      ...PEAK,
      param: ['f=0.5:0:1', 'mean=4.5:0:10', 'sigma=1:0.01:5', 'c=-0.1'],
    }),
  },
  {
    title: 'Radio cube',
    about: 'Galaxies in a noisy HI cube, found and measured',
    inputs: { command: 'simulate cube', options: { size: [96, 96, 128], galaxies: 10, snr: [8, 40], widths: [4, 25] } },
    command: 'find-sources',
    options: (folder) => ({ cube: `${folder}/cube.fits`, weights: `${folder}/weights.fits` }),
  },
  {
    title: 'Neutrons',
    about: 'Rays through a spectrometer and its sample',
    inputs: {
      folder: 'examples',
      files: Object.fromEntries(
        Object.entries(EXAMPLE_FILES).map(([path, text]) => [path.replace('examples/', ''), text]),
      ),
    },
    command: 'trace',
    options: (folder) => ({ instrument: `${folder}/neutrons/spectrometer.instr`, rays: 2e6 }),
  },
];
