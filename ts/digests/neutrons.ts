// Written by `make digests`.
// prettier-ignore
export default {
  'neutrons.trace': '6a5cba07de599225d3c93927ec22748135f0961c6f2e8366b20fe1079c132a36',
};
