// Written by `make digests`.
// prettier-ignore
export default {
  'neutrons.trace': 'a5cc6e8be7ca492174e6d1af748f11261d1e02cf70a0c81c99b85d6ed02a4be2',
};
