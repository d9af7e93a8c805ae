// Written by `make digests`.
// prettier-ignore
export default {
  'fitting.project': '65b3e1a7585f9c1e2837216f4d1156db15a9ae862d1bcd28d6c2b404d44088f4',
  'fitting.likelihood': 'a7d4163027f970ea3c0d20102fe7a8dd7be1e4c3d31cc1bcc75860eac79d3d68',
  'fitting.grid': 'e46fa45bd5a15ea76685338c8fde359dcc4fce08a0c02eb56de2cf30303ce9fb',
};
