// Small instruments on which McStas does what one might not expect, and what McStas 3.7.25 gave for 10⁶ rays, as
// [intensity, error] of each monitor.
const beam = (side) =>
  `src = Source_simple(xwidth=${side}, yheight=${side}, dist=1, focus_xw=${side}, focus_yh=${side}, lambda0=3, dlambda=1, flux=1e4) AT (0,0,0) ABSOLUTE`;
const at = (z, x = 0) => `AT (${x},0,${z}) ABSOLUTE`;
const CAN = 'Incoherent(radius=0.015, yheight=0.05, thickness=0.003, p_interact=0.4)';
const POWDER = 'reflections="lines.laz", Vc=60, sigma_inc=2, sigma_abs=9';

export const LINES = '# column_j 1\n# column_d 2\n# column_F2 3\n8 2.4 9\n6 2.0 7\n12 1.4 5\n';

export const QUIRKS = [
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
