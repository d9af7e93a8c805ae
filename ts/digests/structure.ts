// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': 'b8b2716f441bc7c9056e7931788f28d2722b775439a39df809264aea311d19b9',
  'structure.atomFactors': 'a3290bf41d8f9768592ad7c14a9379a75fc4853487645ae53541730bdc196c8c',
  'structure.mask': 'a63844aa41f657528e7469016a01f3d1d99bc384763092e24041ad3f441cfce7',
  'structure.maskFactors': 'd123bdffa0f367ac5185059d4229918c62ed2af4b27f41096c669178d7642519',
  'structure.fitScales': 'a4e0d245f11b649bfc316167d0e0494c41b027adc6c937d49555a8247e71890c',
  'structure.applyScale': '266ddfa681781996cef4590baee43a4ce0e401450d7f585903fe69a691b04857',
  'structure.mapCoefficients': '9fa03cce507ef00338afe40e1568548e259e76f76d9794f2405564c5269b31c0',
  'structure.map': '9a3078531e4d9e3a2e79d6366e36b687dbba2d8ea157c4e772f329530f530ceb',
  'structure.molecularTransform': 'c1a59750044aa4501f4c7f5ce3edc1f1ba34fba57376066537281a63d3b86050',
  'structure.normaliseTransform': '3663ea520d24703036681a7bb420ec18d033fcfcdeba4b0471ad65616a51d73a',
  'structure.refinePoses': 'f9242511ebe7a32d442a4237a9cca97b543fc0491da808622b0ec576c0bd8c43',
  'structure.bodyFactors': '95c8f204d8361d517c342043c6e0f062505bab7d67360524413bcda97abd460c',
  'structure.rotationFunction': '774c5be6dd5be5e4f54cf8820d7526870740063d707807fe96b33f93e5e6a121',
  'structure.translationFunction': '17f38a9c1cf9f16c9da3a0aad88a162d4b6ff0f466bc220ffe851666b2bf4e9b',
  'structure.clashes': 'd2472e4b796ed23e5b6d02f33eb524adc786619ceb23721676cf787381cb831f',
};
