// Written by `make digests`.
// prettier-ignore
export default {
  'indexing.knownCell': '49d64a02a6db6818586d1da0ec59675c11886e1c05f9e757afb27f7659c63848',
  'indexing.reciprocal': '5cec7e68402b9ad91ef2e728c1b8941ffb207a900eec391672f6824227d16f33',
  'indexing.search': '1e2fc3e1dd6ff7ade930da11d2f0f36c4c8d8ef6d0e559bd1cd42f2e55ff8a7e',
  'indexing.sharpen': 'e73acec9370bb36cad02d1d1ea5d1ce12e62526d66bf24776e101ced1e0baaec',
  'indexing.assign': '7ae5f12bf5fa03765c9e4961cd6ca12b821267a56eb0d3ae42b0f879ce3b5e74',
  'indexing.normalEquations': '9199507f9f97bd7cbc0a34535145cd759e3373ee37e0a795f0032ac079f09d4d',
  'prediction.rotation': 'd3babe1bc1d6ea1b2c2c277fa0481405c630b344078d0cc1a8b177b3a0829985',
  'prediction.stills': 'c0dec6b0d3f5490efb54222ed9fdd089d39f1ba734d079d574ed9e72c40078c3',
  'prediction.label': 'c24f3fbe1290f7d9b71b2fa59cdbe7525c76ebc9be5ecc343c06808ae7430061',
  'integration.layout': '60f1c7ba5f190b172b2dcd18310ed059c5aea48560cf6343198282fcc4f9ebca',
  'integration.survey': '7d3bf928fff56ea50a01c4cea392f8bf4c7f3e86a98fe83efdaa6142c412dcc9',
  'integration.profiles': 'd224ace1772a07f39dc91e7731e248be107fe0274c36c47d8dea4212559f44a8',
  'integration.integrate': 'a8a819a9379c3a55e57d135b03fe16a3786182b9ea617e6851a036aec7ca5019',
  'simulation.intensities': '8411a527c41b3d2f49c36a50e887db7dab891606eda1bd38bd7d0034b15d9c9b',
  'simulation.scatter': '97ad91482ec94673ae01a741839a5013fc71fd93110aa66035d8d94213e1ff6a',
  'simulation.photons': '53e8f17a4f9103c13f422a2ef41139a5c91f9f95bf52007cb37f59af3ecda6d8',
  'simulation.render': '382ec5d1eca88833ab4bcd37311683d4db1e70b11acccc34d5fb1e79c261032a',
};
