// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': '91294ac9c392500abaa8c7ffb53069cad36a8b5b89a0e19a9d12166da289fcec',
  'structure.atomFactors': 'e85291b1c9594ddeb04b443dc3272a4c6fcdc2f5173c2df2579427548d6e700e',
  'structure.mask': 'a63844aa41f657528e7469016a01f3d1d99bc384763092e24041ad3f441cfce7',
  'structure.maskFactors': 'c7bca6d0f92ad8ae1d750fde8cbea51b96b9225779f13dd8f379e42a3840a727',
  'structure.fitScales': 'a4e0d245f11b649bfc316167d0e0494c41b027adc6c937d49555a8247e71890c',
  'structure.applyScale': '266ddfa681781996cef4590baee43a4ce0e401450d7f585903fe69a691b04857',
  'structure.mapCoefficients': '6c67a957eed67930fbbd2719b4cb38680e5226c1f8fdbe07185ba4da1e8876b5',
  'structure.map': '3fcbe012378c38ad30f5ee7858fb1322e1d5663ea65a4ded7d81ce3dea39fdf5',
  'structure.molecularTransform': '631ae3b8e0b79329c22ee4d4b36b30bd6b7d42a3f10dfd312934c12ee6b54c72',
  'structure.normaliseTransform': '3663ea520d24703036681a7bb420ec18d033fcfcdeba4b0471ad65616a51d73a',
  'structure.refinePoses': '8d950c6a30eaa1ead977b56dacafd9d458f4db57b72c3dd0d3050a2f6e93e06c',
  'structure.bodyFactors': '95c8f204d8361d517c342043c6e0f062505bab7d67360524413bcda97abd460c',
  'structure.rotationFunction': '774c5be6dd5be5e4f54cf8820d7526870740063d707807fe96b33f93e5e6a121',
  'structure.translationFunction': '126bf5632e7352899ad969442b5d99db503fc94a67fff2356b7d11857407cc9a',
  'structure.clashes': 'd2472e4b796ed23e5b6d02f33eb524adc786619ceb23721676cf787381cb831f',
};
