// Written by `make digests`.
// prettier-ignore
export default {
  'fitting.likelihood': '1c6222339e923af5cc29b51ae46a8c4f63000759a8349820816ddeb7b98d243d',
  'fitting.grid': 'e46fa45bd5a15ea76685338c8fde359dcc4fce08a0c02eb56de2cf30303ce9fb',
  'fitting.project': '65b3e1a7585f9c1e2837216f4d1156db15a9ae862d1bcd28d6c2b404d44088f4',
  'fitting.binnedLikelihood': '3b4482ba11156bb62419e1fb0cd51e3b379e53b1a7bc6c9da249bff64edd1c60',
  'fitting.binnedFits': '3c1db269f26c4ccc52377a138dedbe016c9137124364d6c613daf1050e9c32e7',
  'fitting.binnedToys': '9f5dfef5a9d8452adf25982a7b7d5cd38442d29084605650854e4e8e44ad53af',
  'tables.rows': '6c28b3df87c43bafe0c67ee8ecad678c81fed8d5505d2e557d47d2787de3b297',
  'tables.writeRows': '5755c78362aad2415a83d2685eb03a4ab6ece4b55733d13338e44ea29234be46',
};
