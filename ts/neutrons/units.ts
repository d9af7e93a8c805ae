// A ray has SI units. Wave numbers are in 1/Å, wavelengths in Å and energies in meV, with McStas's constants.

/** Speed per wave number. */
export const K2V = 629.622368;
/** Energy per squared speed. */
export const VS2E = 5.22703725e-6;
/** Energy per squared wave number. */
export const KS2E = VS2E * K2V * K2V;
/** The speed at which absorption cross sections are tabulated. */
export const THERMAL_SPEED = 2200;
/** A cross section in barns per volume in Å³, times this, is an attenuation per metre. */
export const PER_METRE = 100;
/** A Gaussian's full width at half maximum per standard deviation. */
export const FULL_WIDTH = 2.3548200450309493;
/** In daltons. */
export const NEUTRON_MASS = 1.008664916;
/** Energy per kelvin. */
export const BOLTZMANN = 0.08617333262;
/** Energy per terahertz. */
export const TERAHERTZ = 4.135667696;
/** In m/s². */
export const GRAVITY = 9.81;

export const TURN = 2 * Math.PI;
export const ARCMINUTE = Math.PI / 10800;
