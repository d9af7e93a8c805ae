// Written by `make digests`.
// prettier-ignore
export default {
  'neutrons.trace': '6bfd1c7926dc067739f128aeb95b15b11ae5430d65a2541d6e1868358e520587',
};
