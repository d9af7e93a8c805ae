// Written by `make digests`.
// prettier-ignore
export default {
  'restraints.place': '0b18e1303dfc70ca4778f568d52d6e93298b29f8fba2e6ac19eea12e71c28495',
  'restraints.contacts': '07c0ad548469fc784a2c9bd857545776aa18ce4d825190a9aa4aa3ba945ecd90',
  'restraints.evaluate': '930aea9d65cc07813957208f76c4b3028c1d214619c5b95a742798761f940575',
  'restraints.collect': '644b66d463ff018eceb43e847d33bd9df6e587cbb97b05dae355341ceca052da',
  'restraints.precondition': '379e716d83b55f939d657e90054e66331bd597bbf00eb2321c38560c2c2598df',
  'refinement.likelihood': '58fc2f31d6a251455d3eb52977a39064b1ebd3a0d2293765b5c4a14b9f94918c',
  'refinement.twinnedLikelihood': 'da16da5e51c8ee2dd0d0aa81f4fc9a3f79ca64a0723836892fef5e029e5ab6ae',
  'refinement.placeEllipsoids': '1d6c6e5f03b9d80d0acdeb2c2bbfc2c20c24dc05f90798d776a593986653254d',
  'refinement.collectEllipsoids': '973de7bd4c8a2fe8c2639543f84ddf534fbcb8ad0b5bbed1266fcde7df48289d',
  'refinement.placeTls': 'e918f54a3c0a19f7fe7a83cf3a02ff50e96d9792c8a4d80e4c3f5eb65037a34a',
  'refinement.collectTls': '02feb97c85a2102dfa4177a26447988d9ffaa4050865a4436f54c42782ebab7b',
  'refinement.adjoint': '7004149d1075c8fec8b936fb3a678bff4d355d95d180bb1fb5ddb73b6c1356de',
  'building.fitLigand': '75d57d8c0d49b23f4703fb843103388694015e161d092dcf16d2d89f21e36db1',
  'building.densityFit': 'fc381cc419f74c96d55c200d023fa69d822dbc0a8c8ce419cab1cb220ab496f5',
};
