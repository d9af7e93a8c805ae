// Written by `make digests`.
// prettier-ignore
export default {
  'neutrons.trace': 'c5f593d1909e3bd44dfd1e406baf083fb73eba7ca9089cfd177176fbca257501',
};
