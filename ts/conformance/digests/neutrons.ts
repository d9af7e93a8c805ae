// Written by `make digests`.
// prettier-ignore
export default {
  'neutrons.trace': '1d00174d7478c8374d1859c775521463c48075a527de48ecbf0a824704f093e5',
};
