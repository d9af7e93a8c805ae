// Written by `make digests`.
// prettier-ignore
export default {
  'fitting.project': '65b3e1a7585f9c1e2837216f4d1156db15a9ae862d1bcd28d6c2b404d44088f4',
  'fitting.likelihood': 'c8845864b49393cdf2764eb6ced4ec6aa4fa8b53acc5f7625f5dfd6fac14e155',
  'fitting.grid': 'e46fa45bd5a15ea76685338c8fde359dcc4fce08a0c02eb56de2cf30303ce9fb',
  'tables.rows': 'c0bd67b2edbb6fd563112645306f9ae2f24968f21fd6dc1664f6132a8d52ce6a',
  'tables.writeRows': '8f9a73012d9aec9ec0f2746d689c5d6f2a5cc3365ff335274cc30f966b76056b',
};
