// Written by `make digests`.
// prettier-ignore
export default {
  'fitting.likelihood': 'c8845864b49393cdf2764eb6ced4ec6aa4fa8b53acc5f7625f5dfd6fac14e155',
  'fitting.grid': 'e46fa45bd5a15ea76685338c8fde359dcc4fce08a0c02eb56de2cf30303ce9fb',
  'fitting.project': '65b3e1a7585f9c1e2837216f4d1156db15a9ae862d1bcd28d6c2b404d44088f4',
  'tables.rows': '6c28b3df87c43bafe0c67ee8ecad678c81fed8d5505d2e557d47d2787de3b297',
  'tables.writeRows': '5755c78362aad2415a83d2685eb03a4ab6ece4b55733d13338e44ea29234be46',
};
