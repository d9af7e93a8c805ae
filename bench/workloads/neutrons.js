import { fileURLToPath } from 'node:url';

const GUIDE = fileURLToPath(new URL('../../examples/neutrons/guide.instr', import.meta.url));

export default [
  {
    name: 'trace',
    size: (scale) => `${Math.round(10 * scale)} million rays through a guide`,
    args: (scale) => ['trace', GUIDE, '--rays', 1e6 * Math.round(10 * scale)],
    holds: ({ rays, monitors }) => monitors.spectrum.count > 0.1 * rays,
  },
];
