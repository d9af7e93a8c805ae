// Small instruments on which McStas does what one might not expect, and what McStas 3.7.25 gave for 10⁶ rays, as
// [intensity, error] of each monitor.
const beam = (side) =>
  `src = Source_simple(xwidth=${side}, yheight=${side}, dist=1, focus_xw=${side}, focus_yh=${side}, lambda0=3, dlambda=1, flux=1e4) AT (0,0,0) ABSOLUTE`;
const at = (z, x = 0) => `AT (${x},0,${z}) ABSOLUTE`;
const CAN = 'Incoherent(radius=0.015, yheight=0.05, thickness=0.003, p_interact=0.4)';
const POWDER = 'reflections="lines.laz", Vc=60, sigma_inc=2, sigma_abs=9';

const LINES = '# column_j 1\n# column_d 2\n# column_F2 3\n8 2.4 9\n6 2.0 7\n12 1.4 5\n';

const COLD =
  'src = Source_div(xwidth=0.02, yheight=0.02, focus_aw=2, focus_ah=0.5, lambda0=18, dlambda=2, flux=1e4) AT (0,0,0) ABSOLUTE';
const LOWER = 'Monitor(xmin=-0.1, xmax=0.1, ymin=-0.3, ymax=-0.006, restore_neutron=1)';

/** A funnel whose top is open on one side of a notch. */
const FUNNEL = `OFF
9 4 0
-2 -2 0\n2 -2 0\n2 2 0\n-2 2 0\n-1 -1 200\n1 -1 200\n1 1 200\n-1 1 200\n0 1.5 100
4 0 1 5 4\n4 1 2 6 5\n4 0 3 7 4\n5 3 2 6 7 8`;

/** A Maxwellian with a tail, whose pulses are shorter at higher energies. */
function moderator() {
  const energies = Array.from({ length: 101 }, (_, i) => 1e-4 * 10 ** (i / 25));
  const times = Array.from({ length: 90 }, (_, i) => 0.5 * (1.1 ** i - 1));
  const row = (...values) => values.map((value) => value.toExponential(4)).join(' ');
  const spectrum = energies.map((E) => row(E, 0, 1e17 * E * Math.exp(-E / 0.004) + 1e12, 0, 0, 0));
  const pulses = energies.flatMap((E) => times.map((t) => row(t, E, t * Math.exp(-t * Math.sqrt(E)), 0)));
  return ['# spectrum', ...spectrum, '', '# end', '# pulses', ...pulses, ''].join('\n');
}

export const FILES = { 'lines.laz': LINES, 'funnel.off': FUNNEL, 'moderator.dat': moderator() };

export const QUIRKS = [
  {
    name: 'rays fall in flight and in a tapered guide that is tilted and rolled',
    gravity: true,
    components: [
      COLD,
      `slit = Slit(xwidth=0.03, yheight=0.02) ${at(2)}`,
      `guide = Guide_gravity(w1=0.03, h1=0.03, w2=0.02, h2=0.04, l=12, m=2, mbottom=0.12) ${at(2.1)} ROTATED (0.1,0,20) ABSOLUTE`,
      `stop = Beamstop(radius=0.01) ${at(15, 0)}`,
      `low = ${LOWER} ${at(16)}`,
      `all = Monitor_nD(xwidth=0.3, yheight=0.3, options="y") ${at(16)}`,
    ],
    mcstas: { low: [12.529, 0.024], all: [12.649, 0.024] },
  },
  {
    name: 'G lets rays fall in one guide alone',
    components: [
      COLD,
      `guide = Guide_gravity(w1=0.03, h1=0.03, l=15, G=-9.81) ${at(1)}`,
      `low = ${LOWER} ${at(16.01)}`,
    ],
    mcstas: { low: [10.457, 0.022] },
  },
  ...[0, 1].map((transmit) => ({
    name: `Guide_anyshape is scaled and centred, with transmit=${transmit}`,
    components: [
      beam(0.03),
      `guide = Guide_anyshape(geometry="funnel.off", xwidth=0.04, zdepth=3, center=1, m=3, R0=0.8, transmit=${transmit}) ${at(2.2)}`,
      `exit = Monitor(xwidth=0.02, yheight=0.02, restore_neutron=1) ${at(3.71)}`,
      `all = Monitor(xwidth=1, yheight=1) ${at(3.71)}`,
    ],
    mcstas: [
      { exit: [21.042, 0.051], all: [44.669, 0.076] },
      { exit: [21.01, 0.058], all: [145.82, 0.15] },
    ][transmit],
  })),
  {
    name: 'SNS_source follows its spectrum and pulse shapes',
    components: [
      `src = SNS_source(filename="moderator.dat", xwidth=0.08, dist=2, focus_xw=0.05, focus_yh=0.07, Emin=2, Emax=30) ${at(0)}`,
      `early = TOF_monitor(xwidth=1, yheight=1, tmin=0, tmax=15, restore_neutron=1) ${at(1e-6)}`,
      `cold = E_monitor(xwidth=0.03, yheight=0.03, Emin=2, Emax=6, restore_neutron=1) ${at(2)}`,
      `all = Monitor(xwidth=0.1, yheight=0.1) ${at(2)}`,
    ],
    mcstas: { early: [391350000, 640000], cold: [101560000, 320000], all: [1034300000, 1000000] },
  },
  ...['Incoherent(p_interact=0.5', `PowderN(${POWDER}, p_transmit=0.5`].map((can, i) => ({
    name: `a concentric can, ${can.split('(')[0]}, surrounds a sample`,
    components: [
      beam(0.02),
      `front = ${can}, radius=0.015, yheight=0.05, thickness=0.003, concentric=1) ${at(1)}`,
      `stop = Beamstop(radius=0.004) ${at(1)}`,
      `back = ${can}, radius=0.015, yheight=0.05, thickness=0.003) ${at(1)}`,
      `all = PSD_monitor_4PI(radius=1, restore_neutron=1) ${at(1)}`,
      `bank = Monitor_nD(radius=1, yheight=0.5, options="banana theta limits=[10 170]") ${at(1)}`,
    ],
    mcstas: [
      { all: [18.263, 0.031], bank: [0.46204, 0.0021] },
      { all: [28.712, 0.066], bank: [0.88181, 0.0077] },
    ][i],
  })),
  {
    name: "a Fermi chopper's blades reflect",
    components: [
      `src = Moderator(radius=0.02, Emin=20, Emax=30, dist=5, focus_xw=0.03, focus_yh=0.03) ${at(0)}`,
      `chopper = FermiChopper(radius=0.05, yheight=0.05, length=0.02, w=0.0005, nslit=80, nu=200, delay=0.0023, m=2, R0=0.99) ${at(5)}`,
      `after = Monitor(xwidth=0.1, yheight=0.1) ${at(5.2)}`,
    ],
    mcstas: { after: [0.0001858, 8.9e-7] },
  },
  {
    name: 'Monitor_nD hands on the rays that miss it, and counts rays where they leave its shapes',
    components: [
      beam(0.02),
      `sample = Incoherent(radius=0.02) ${at(1)}`,
      `missed = Monitor_nD(xwidth=0.1, yheight=0.1, options="x") ${at(1.2)}`,
      `belt = Monitor_nD(radius=0.8, yheight=0.3, options="sphere", restore_neutron=1) ${at(1)}`,
      `aside = Monitor_nD(radius=0.3, yheight=0.8, options="banana theta limits=[-80 80]", restore_neutron=1) ${at(1.6)}`,
      `disk = Monitor_nD(xwidth=0.8, yheight=0.2, options="disk y", restore_neutron=1) ${at(1.5)}`,
      `ball = Monitor_nD(radius=0.5, options="disk lambda limits=[0 1] bins=1") ${at(1)}`,
    ],
    mcstas: {
      missed: [0.037549, 0.00067],
      belt: [0.94171, 0.0034],
      aside: [0.12074, 0.0011],
      disk: [0.0827, 0.00099],
      ball: [5.0051, 0.0077],
    },
  },
  {
    name: 'Guide_gravity passes on what misses it in a GROUP, starts a ray past its entrance, and ends at its exit',
    components: [
      beam(0.06),
      `left = Guide_gravity(w1=0.02, h1=0.04, l=3, m=3) ${at(1, 0.015)} GROUP pair`,
      `right = Guide_gravity(w1=0.02, h1=0.04, l=3, m=3) ${at(1, -0.015)} GROUP pair`,
      `joined = Guide_gravity(w1=0.02, h1=0.04, w2=0.012, l=2, m=3) ${at(4, -0.015)} ROTATED (0.1,0.1,0) ABSOLUTE`,
      `all = Monitor(restore_neutron=1) ${at(6.1)}`,
      `core = Monitor() WHEN (fabs(y) < 0.005) ${at(6.1)}`,
    ],
    mcstas: { all: [78.548, 0.41], core: [20.48, 0.21] },
  },
  {
    name: "a rolled source's focus stays upright, a FermiChopper lets misses pass, and its curved blades are two arcs",
    components: [
      'src = Moderator(radius=0.01, Emin=15, Emax=40, dist=3, focus_xw=0.16, focus_yh=0.02, flux=1e4) AT (0,0,0) ABSOLUTE ROTATED (0,0,70) ABSOLUTE',
      `drum = FermiChopper(radius=0.04, length=0.03, w=0.001, nslit=40, nu=150, delay=0.0013, curvature=-6) ${at(3)}`,
      `through = Monitor(xwidth=0.06, yheight=0.03, restore_neutron=1) ${at(3.1)}`,
      `beside = Monitor(xwidth=0.3, yheight=0.03) ${at(3.1)}`,
    ],
    mcstas: { through: [1.3927, 0.019], beside: [141, 0.2] },
  },
  {
    name: 'a second copy of a hollow sample meets the rays that passed the first',
    components: [
      beam(0.02),
      `front = ${CAN} ${at(1)}`,
      `back = ${CAN} ${at(1)}`,
      `bank = Monitor_nD(radius=1, yheight=0.6, options="banana theta limits=[15 165]") ${at(1)}`,
    ],
    mcstas: { bank: [0.7038, 0.0051] },
  },
  {
    name: 'PowderN leaves a ray where it scattered, and attenuates over its hollow',
    components: [
      beam(0.02),
      `can = PowderN(${POWDER}, radius=0.02, yheight=0.04, thickness=0.004, d_phi=100, tth_sign=1) ${at(1)}`,
      `inside = PSD_monitor_4PI(nx=1, ny=1, restore_neutron=1) WHEN (z < -0.01 && vx > 100) ${at(1)}`,
      `bank = Monitor_nD(radius=1, yheight=0.6, options="banana theta limits=[15 165]") ${at(1)}`,
    ],
    mcstas: { inside: [0.97387, 0.0019], bank: [0.36089, 0.0011] },
  },
  {
    name: 'WHEN on the first of a GROUP lets rays skip it, and abs drops the fraction',
    components: [
      beam(0.04),
      `slit = Slit(radius=0.1) ${at(0.5)}`,
      `first = Slit(radius=0.005) WHEN (x > 0) ${at(1)} GROUP slits`,
      `second = Slit(radius=0.01) ${at(1)} GROUP slits`,
      `after = TOF_monitor(tmin=500, dt=100, nt=9) WHEN (abs(100*y) == 0) ${at(1.1)}`,
    ],
    mcstas: { after: [149.66, 0.28] },
  },
  {
    name: 'a monochromator with unequal mosaics has its weights capped',
    components: [
      beam(0.01),
      `crystal = Monochromator_flat(DM=3, mosaich=100, mosaicv=500) ${at(1)} ROTATED (0,30,20) ABSOLUTE`,
      `reflected = PSD_monitor_4PI(nx=1, ny=1) WHEN (vx * vz > 0) ${at(1)}`,
    ],
    mcstas: { reflected: [1.0313, 0.0014] },
  },
];

export const instrOf = (components) =>
  `DEFINE INSTRUMENT quirk(dummy=0)\nTRACE\n${components.map((line) => `COMPONENT ${line}\n`).join('')}END\n`;
