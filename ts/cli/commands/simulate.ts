import type { Command } from 'commander';
import { CUBE_SIMULATION_FLAGS } from '../../cubes/options.js';
import { SIMULATION_FLAGS } from '../../diffraction/simulation/options.js';
import { CRYSTAL_SIMULATION_FLAGS } from '../../structure/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFittingFlags } from '../fitting-command.js';
import { withFlags } from '../flags.js';

export default (program: Command): void => {
  const simulate = program.command('simulate').description('write realistic inputs, with the truth behind them');
  const sweep = simulate.command('sweep').description('diffraction frames of a rotating crystal, or stills');
  analysisCommand(
    withFlags(sweep, 'The experiment:', SIMULATION_FLAGS),
    async () => (await import('../../diffraction/simulation/simulate-sweep.js')).simulateSweepAnalysis,
  );
  const crystal = simulate.command('crystal').description('merged data of a made-up protein, with models of it');
  analysisCommand(
    withFlags(crystal, 'The crystal:', CRYSTAL_SIMULATION_FLAGS),
    async () => (await import('../../structure/simulation/simulate-crystal.js')).simulateCrystalAnalysis,
  );
  const cube = simulate.command('cube').description('an HI cube with galaxies, and its weights');
  analysisCommand(
    withFlags(cube, 'The observation:', CUBE_SIMULATION_FLAGS),
    async () => (await import('../../cubes/simulate-cube.js')).simulateCubeAnalysis,
  );
  const events = simulate
    .command('events')
    .description('events from a density; without --pdf, a peak on a background')
    .argument('[data]', 'real events, for any column that the model is conditional on');
  analysisCommand(
    withFittingFlags(events, 'events'),
    async () => (await import('../../fitting/toys/simulate-events.js')).simulateEventsAnalysis,
  );
};
