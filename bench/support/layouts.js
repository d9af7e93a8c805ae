// Random McStas instruments, each a function of its seed. They use every component that isobit shares with McStas.

/** Parts that touch stand this far apart, in metres. At no distance at all, McStas loses rays to rounding. */
const CONTACT = 1e-9;
const POWDERS = ['Al.laz', 'Ge.laz', 'Fe.laz', 'Ni.laz', 'Cu.laz', 'Nb.laz', 'Si.laz'];

class Dice {
  constructor(seed) {
    this.state = Math.imul(seed, 0x9e3779b1);
  }

  /** A Weyl sequence through MurmurHash3's finaliser. */
  next() {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  between = (low, high) => Number((low + (high - low) * this.next()).toPrecision(4));
  around = (half) => this.between(-half, half);
  whole = (low, high) => low + Math.floor((high - low + 1) * this.next());
  chance = (share) => this.next() < share;
  oneOf = (...choices) => choices[this.whole(0, choices.length - 1)];
  perhaps = (share, values) => (this.chance(share) ? values : {});
}

const opening = (d) => ({ xwidth: d.between(0.015, 0.08), yheight: d.between(0.015, 0.08) });
const edges = (d) => ({
  xmin: d.between(-0.04, -0.002),
  xmax: d.between(0.002, 0.04),
  ymin: d.between(-0.04, -0.002),
  ymax: d.between(0.002, 0.04),
});
const rectangle = (d) => d.oneOf(opening, opening, edges)(d);
const coating = (d) =>
  d.oneOf({}, { m: d.between(0.6, 4) }, { m: d.between(1, 4), alpha: 0, W: 0 }, { m: 3, R0: 0.9, alpha: 3 });
const channel = (d) => ({ w1: d.between(0.015, 0.06), h1: d.between(0.015, 0.06), l: d.between(0.3, 6) });
const taper = (d) => d.perhaps(0.5, { w2: d.between(0.01, 0.07), h2: d.between(0.01, 0.07) });

function band(d) {
  const spread = d.oneOf({ lambda0: 4, dlambda: d.between(0.1, 2.5) }, { E0: 12, dE: d.between(0.5, 8) });
  return { ...spread, ...d.perhaps(0.25, { gauss: 1 }) };
}

function focus(d) {
  const sizes = { focus_xw: d.between(0.01, 0.08), focus_yh: d.between(0.01, 0.08) };
  return { ...sizes, ...d.oneOf({ dist: d.between(1, 3) }, { dist: d.between(1, 3) }, { target_index: 1 }) };
}

const SOURCES = {
  Source_simple: (d) => ({ ...d.oneOf(opening(d), { radius: d.between(0.005, 0.04) }), ...focus(d), ...band(d) }),
  Source_div: (d) => ({ ...opening(d), focus_aw: d.oneOf(0.5, 2, 3), focus_ah: d.oneOf(0.5, 2, 30), ...band(d) }),
  Moderator: (d) => ({ radius: d.between(0.005, 0.04), Emin: 3, Emax: d.between(6, 30), ...focus(d) }),
  MCPL_input: (d) => ({
    filename: 'beam.mcpl.gz',
    ...d.perhaps(0.5, { repeat_count: 2, v_smear: 0.05, pos_smear: 0.01, dir_smear: 0.3 }),
    ...d.perhaps(0.3, { Emin: 5 }),
  }),
};

const OPTICS = {
  Slit: (d) => d.oneOf(rectangle(d), { radius: d.between(0.01, 0.04) }),
  Beamstop: (d) => d.oneOf({ xwidth: 0.01, yheight: d.between(0.005, 0.05) }, { radius: d.between(0.003, 0.012) }),
  Collimator_linear: (d) => ({
    ...rectangle(d),
    length: d.between(0.05, 0.4),
    divergence: d.oneOf(0, 40, 120),
    ...d.perhaps(0.3, { divergenceV: 90, transmission: 0.9 }),
  }),
  Guide: (d) => ({ ...channel(d), ...taper(d), ...coating(d) }),
  Guide_simple: (d) => ({ ...channel(d), ...taper(d), ...coating(d) }),
  Guide_gravity: (d) => ({
    ...channel(d),
    ...taper(d),
    ...coating(d),
    ...d.perhaps(0.3, { mleft: d.between(1, 4), mtop: d.oneOf(0, 2), aright: 2 }),
  }),
  Guide_tapering: (d) => ({
    ...channel(d),
    ...d.oneOf(
      { option: 'straight' },
      { option: 'elliptical', linw: 1.5, loutw: d.between(0.3, 2), linh: 2, louth: d.between(0.3, 2) },
      { option: 'parabolical', loutw: d.between(0.3, 2), linh: d.between(0.5, 2) },
    ),
    segno: d.whole(1, 12),
    mx: d.between(1, 4),
    my: d.oneOf(0, 1, 3),
  }),
  Guide_curved: (d) => ({ ...channel(d), ...coating(d), curvature: d.oneOf(150, 600, 2700) }),
  DiskChopper: (d) => ({
    radius: d.between(0.2, 0.5),
    yheight: d.between(0.03, 0.15),
    nu: d.oneOf(-1, 1) * d.between(100, 900),
    nslit: d.whole(1, 4),
    theta_0: d.between(40, 85),
    ...d.oneOf({}, { delay: 0.0007 }, { phase: d.around(90) }, { jitter: 5e-5 }, { isfirst: 1, n_pulse: 2 }),
    ...d.perhaps(0.2, { abs_out: 0 }),
  }),
  FermiChopper: (d) => ({
    radius: d.between(0.025, 0.05),
    yheight: d.between(0.02, 0.08),
    length: d.between(0.006, 0.02),
    w: 0.004,
    nslit: d.whole(5, 10),
    nu: d.oneOf(-1, 1) * d.between(200, 700),
    ...d.oneOf({}, { delay: 0.002 }, { phase: d.around(60) }),
    ...d.perhaps(0.5, { curvature: d.around(15) }),
  }),
  Arm: () => ({}),
  Progress_bar: () => ({}),
  MCPL_output: () => ({ weight_mode: 2 }),
};

const WAVELENGTHS = { Lmin: 1, Lmax: 6, nL: 6 };
const VARIABLES = [
  'x bins=6',
  'y bins=5',
  'lambda limits=[1 6] bins=5',
  'energy limits=[3 20] bins=1',
  'k bins=10',
  'v',
  't limits=[0 0.02] bins=8',
  'hdiv limits=[-2 2] bins=6',
  'vdiv bins=7',
];
const ANGLES = [
  'theta bins=9',
  'theta limits=[-30 150] bins=6',
  'phi bins=5',
  'y bins=4',
  'lambda limits=[1 6] bins=5',
];

function variables(d, names) {
  const chosen = new Set(Array.from({ length: d.oneOf(0, 1, 1, 2, 2) }, () => d.oneOf(...names)));
  return [...chosen].join(', ');
}

const FLAT_MONITORS = {
  Monitor: rectangle,
  PSD_monitor: (d) => ({ ...rectangle(d), nx: 6, ny: 5 }),
  L_monitor: (d) => ({ ...rectangle(d), ...WAVELENGTHS }),
  E_monitor: (d) => ({ ...rectangle(d), Emin: 3, Emax: 15, nE: 8 }),
  TOF_monitor: (d) => ({ ...rectangle(d), nt: 10, ...d.oneOf({ tmin: 500, tmax: 2e4 }, { tmin: 900, dt: 1500 }) }),
  TOFLambda_monitor: (d) => ({ ...rectangle(d), ...WAVELENGTHS, nt: 6, tmin: 0, tmax: 2e4 }),
  Divergence_monitor: (d) => ({ ...rectangle(d), nh: 5, nv: 6, maxdiv_h: 1 }),
  DivPos_monitor: (d) => ({ ...rectangle(d), nb: 5, ndiv: 6, vertical: d.oneOf(0, 1) }),
  DivLambda_monitor: (d) => ({ ...rectangle(d), ...WAVELENGTHS, nh: 5 }),
  Monitor_nD: (d) => ({
    ...rectangle(d),
    options: `${d.oneOf('square', 'square', 'disk')} ${variables(d, VARIABLES)}`,
  }),
};

const ROUND_MONITORS = {
  PSD_monitor_4PI: (d) => ({ radius: d.between(0.1, 1), nx: 8, ny: 5 }),
  Monitor_nD: (d) => ({
    ...d.oneOf({ radius: d.between(0.1, 1) }, { radius: d.between(0.1, 1) }, { xwidth: d.between(0.2, 1.5) }),
    yheight: d.between(0.1, 1),
    options: `${d.oneOf('banana', 'banana', 'sphere', 'disk')} ${variables(d, ANGLES)}`,
  }),
};

function body(d) {
  const radius = d.between(0.008, 0.025);
  const yheight = d.between(0.02, 0.06);
  const solid = d.oneOf({ radius }, { radius, yheight }, { xwidth: 2 * radius, yheight, zdepth: 0.02 });
  return { ...solid, ...d.perhaps(0.5, { thickness: d.between(0.001, 0.005) }) };
}

const SAMPLES = {
  Incoherent: (d) => ({
    ...body(d),
    p_interact: d.oneOf(0, 0.5, 0.8, 1),
    order: d.oneOf(0, 0, 1),
    ...d.perhaps(0.3, { sigma_abs: d.between(0, 20), pack: 0.7 }),
    ...d.oneOf({}, {}, { f_QE: 0.5, gamma: 1 }, { Etrans: 1, deltaE: 1 }),
    ...d.oneOf(
      {},
      {},
      { target_x: 0.3, target_z: 0.5, focus_r: 0.4 },
      { target_x: -0.2, target_y: 0.1, target_z: 0.6, focus_xw: 0.6, focus_yh: 0.2 },
      { target_x: 1, focus_aw: 140, focus_ah: 30 },
    ),
  }),
  PowderN: (d) => ({
    ...body(d),
    reflections: d.oneOf(...POWDERS),
    ...d.perhaps(0.4, { p_transmit: 0.3, p_inc: 0.2 }),
    ...d.perhaps(0.3, { delta_d_d: 0.02, DW: 0.8, pack: 0.6 }),
    ...d.oneOf({}, {}, { d_phi: d.between(10, 100) }, { d_phi: d.between(10, 100), tth_sign: d.oneOf(-1, 1) }),
  }),
};

const CONDITIONS = [
  'x > 0',
  'y < 0.004',
  'vx*vy > 0',
  'fabs(x) < 0.01 && fabs(y) < 0.01',
  'vz > 1100',
  'abs(100*x) < 1',
  'fmod(vz, 200) < 100',
  'z > -0.3',
  'on',
  '!on',
];

const written = (value) => (typeof value === 'string' ? `"${value}"` : value);

class Layout {
  lines = [];
  /** The frame that the beam follows, and how far along it the last part ends. */
  frame = 'origin';
  z = 0;

  constructor(seed) {
    this.dice = new Dice(seed);
  }

  add(type, parameters, { at = [0, 0, this.z], rotated, when, group, split } = {}) {
    const name = `c${this.lines.length}`;
    const isNamed = /monitor|Monitor_nD/.test(type);
    const values = Object.entries(isNamed ? { ...parameters, filename: `${name}.dat` } : parameters);
    const clauses = [
      split && `SPLIT ${split}`,
      `COMPONENT ${name} = ${type}(${values.map(([key, value]) => `${key}=${written(value)}`).join(', ')})`,
      when && `WHEN (${when})`,
      `AT (${at}) RELATIVE ${this.frame}`,
      rotated && `ROTATED (${rotated}) RELATIVE ${this.frame}`,
      group && `GROUP ${group}`,
    ];
    this.lines.push(clauses.filter(Boolean).join(' '));
    return name;
  }

  draw(table, except) {
    const type = this.dice.oneOf(...Object.keys(table).filter((name) => !except?.test(name)));
    const parameters = table[type](this.dice);
    if (/monitor/i.test(type) && this.dice.chance(0.5)) parameters.restore_neutron = 1;
    return { type, parameters };
  }

  /** A position and a tilt that may make rays miss, and perhaps a condition. */
  pose(x = 0) {
    const d = this.dice;
    return {
      at: [x + (d.chance(0.25) ? d.around(0.015) : 0), d.chance(0.15) ? d.around(0.015) : 0, this.z],
      ...d.perhaps(0.3, { rotated: [d.around(0.3), d.around(0.3), d.oneOf(0, d.around(90))] }),
      ...d.perhaps(0.2, { when: d.oneOf(...CONDITIONS) }),
    };
  }

  split() {
    const isFirst = !this.lines.some((line) => line.startsWith('SPLIT'));
    return this.dice.perhaps(isFirst ? 0.12 : 0.04, { split: this.dice.whole(2, 4) });
  }

  source() {
    const d = this.dice;
    const { type, parameters } = this.draw(SOURCES, d.chance(0.7) ? /MCPL/ : undefined);
    this.add(type, parameters, d.perhaps(0.3, { rotated: [d.around(0.3), d.around(0.3), d.around(90)] }));
    this.z = d.between(0.8, 2);
  }

  /** The next part stands apart, touches or overlaps. A part that overlaps loses no ray only if it can reach back. */
  advance(length) {
    const d = this.dice;
    const gap = d.chance(0.6) ? d.between(0.06, 0.5) : d.oneOf(CONTACT, CONTACT, CONTACT, -1e-6, -0.01);
    this.z += length + gap;
  }

  part() {
    const { type, parameters } = this.draw(this.dice.oneOf(OPTICS, OPTICS, FLAT_MONITORS));
    if (type === 'FermiChopper' && this.dice.chance(0.9)) this.z += 0.06;
    this.add(type, parameters, { ...this.pose(), ...this.split() });
    this.advance(lengthOf(type, parameters));
  }

  group() {
    const d = this.dice;
    const group = `g${this.lines.length}`;
    const offsets = d.oneOf([0.015, -0.015], [0.025, 0, -0.025], [0, 0]);
    this.z += d.oneOf(0, 0.06, 0.06);
    const lengths = offsets.map((x, i) => {
      const { type, parameters } = this.draw(d.oneOf(OPTICS, OPTICS, FLAT_MONITORS, SAMPLES), /Arm|Progress|MCPL/);
      this.add(type, parameters, { ...this.pose(x), ...(i === 0 && this.split()), group });
      return lengthOf(type, parameters);
    });
    this.advance(Math.max(...lengths));
  }

  /** One crystal or a group of two, and a turn of the beam toward their reflection of 4 Å. */
  monochromator() {
    const d = this.dice;
    const DM = d.oneOf(3.355, 5);
    const theta = d.oneOf(-1, 1) * Number(((Math.asin(2 / DM) * 180) / Math.PI).toFixed(2));
    const mosaich = d.between(60, 400);
    const crystal = { DM, mosaich, mosaicv: d.oneOf(mosaich, d.between(60, 400)), r0: 0.9, yheight: 0.04 };
    const heights = d.oneOf([0], [0.015, -0.015]);
    this.z += 0.1;
    const group = heights.length > 1 ? `g${this.lines.length}` : undefined;
    for (const y of heights)
      this.add('Monochromator_flat', crystal, { at: [0, y, this.z], rotated: [d.around(1), theta, 0], group });
    this.frame = this.add('Arm', {}, { rotated: [0, 2 * theta, 0] });
    this.z = 0.2;
  }

  union() {
    const d = this.dice;
    this.add('Union_init', {});
    this.lines.push(this.lines.pop().replace(/COMPONENT \w+/, 'COMPONENT init'));
    const processes = [
      this.add('Incoherent_process', { sigma: d.between(1, 6), ...d.perhaps(0.3, { f_QE: 0.5, gamma: 1 }) }),
    ];
    if (d.chance(0.5)) processes.push(this.add('Powder_process', { reflections: d.oneOf(...POWDERS) }));
    const material = this.add('Union_make_material', {
      my_absorption: d.between(0, 30),
      process_string: `${processes}`,
    });
    const bodies = {
      Union_sphere: () => ({ radius: d.between(0.006, 0.025) }),
      Union_cylinder: () => ({ radius: d.between(0.006, 0.025), yheight: d.between(0.02, 0.06) }),
      Union_box: () => ({ ...opening(d), zdepth: d.between(0.005, 0.03) }),
    };
    for (let priority = 1, count = d.whole(1, 3); priority <= count; priority++) {
      const { type, parameters } = this.draw(bodies);
      const material_string = priority > 1 && d.chance(0.5) ? 'Vacuum' : material;
      const at = [d.around(0.01), d.around(0.01), this.z + d.around(0.01)];
      this.add(type, { ...parameters, material_string, priority }, { at, rotated: [d.around(40), d.around(40), 0] });
    }
    this.add('Union_master', {}, this.split());
    this.add('Union_stop', {});
  }

  sample() {
    const d = this.dice;
    this.z += 0.1;
    if (d.chance(0.15)) this.union();
    else {
      const { type, parameters } = this.draw(SAMPLES);
      const pose = { ...this.pose(), ...d.perhaps(0.3, { rotated: [d.around(50), d.around(50), d.around(50)] }) };
      this.add(type, parameters, { ...pose, ...this.split() });
      // A second copy overlaps the first, as the halves of a can do. Turned copies in one place are left to rounding.
      const isTurned = pose.rotated || this.frame !== 'origin';
      if (d.chance(0.25)) {
        const shift = d.chance(0.5) && !isTurned ? 0 : 1e-4;
        this.add(type, parameters, { ...pose, at: [pose.at[0], pose.at[1], this.z + shift] });
      }
    }
    // This monitor cuts through the sample, so it sees where rays were left.
    const cut = { xwidth: 0.2, yheight: 0.2, options: 'x bins=8', restore_neutron: 1 };
    if (d.chance(0.5)) this.add('Monitor_nD', cut, { at: [0, 0, this.z + 0.004] });
    for (let count = d.whole(1, 3); count > 0; count--) {
      const { type, parameters } = this.draw(ROUND_MONITORS);
      this.add(type, parameters, {
        at: [0, 0, this.z + d.oneOf(0, 0, 0.6)],
        ...d.perhaps(0.3, { rotated: [20, 30, 0] }),
      });
    }
    this.z += 1.2;
  }

  /** The last monitors see where rays were left, where they arrive, and those that go any other way. */
  end() {
    const wide = { xwidth: 0.3, yheight: 0.3, restore_neutron: 1 };
    this.z += 0.1;
    this.add('PSD_monitor_4PI', { radius: 30, nx: 5, ny: 3, restore_neutron: 1 });
    this.add('PSD_monitor_4PI', { radius: 30, nx: 1, ny: 1, restore_neutron: 1 }, { when: 'z > -0.7 && x > 0.003' });
    this.add('Monitor_nD', { ...wide, options: 'x limits=[-0.06 0.06] bins=8, hdiv limits=[-2 2] bins=5' });
    this.add('Monitor_nD', { ...wide, options: 'y limits=[-0.06 0.06] bins=8, lambda limits=[1 7] bins=5' });
  }
}

function lengthOf(type, { l, length, radius }) {
  if (type === 'FermiChopper') return radius;
  if (type in SAMPLES) return 0.04;
  return l ?? length ?? 0;
}

/** The text of an .instr file. */
export function layoutOf(seed) {
  const layout = new Layout(seed);
  const d = layout.dice;
  layout.source();
  for (let count = d.whole(2, 5); count > 0; count--) {
    if (d.chance(0.2)) layout.group();
    else if (d.chance(0.08)) layout.monochromator();
    else layout.part();
  }
  if (d.chance(0.45)) layout.sample();
  layout.end();
  const start = [`DEFINE INSTRUMENT layout${seed}(int on=1)`, 'TRACE', 'COMPONENT origin = Arm() AT (0,0,0) ABSOLUTE'];
  return [...start, ...layout.lines, 'END', ''].join('\n');
}
