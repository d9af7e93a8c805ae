// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': '126ebd5083e2edab0e49a5b7c21bc32abced5befda3870eab60b2673cbbf7232',
  'structure.atomFactors': 'c48d02b1c20bd0acbc7b370d44734df84a4f97940b5b5f976cc5769136b86bf1',
  'structure.mask': 'a63844aa41f657528e7469016a01f3d1d99bc384763092e24041ad3f441cfce7',
  'structure.maskFactors': 'aa731b122c5ec6ca748f543d57f721ebd999aaba982c0e1a83aaa6e84b424a64',
  'structure.fitScales': 'a4e0d245f11b649bfc316167d0e0494c41b027adc6c937d49555a8247e71890c',
  'structure.applyScale': '266ddfa681781996cef4590baee43a4ce0e401450d7f585903fe69a691b04857',
  'structure.mapCoefficients': 'c2b4913df8c7f9e782e9da1265297ea2d77f70e60974ec123568cc7c369465d2',
  'structure.map': '161a7bce6d2f0f3e22cfecb6666209a205fc55d665b8c1169e4a44d907ab1b1e',
  'structure.molecularTransform': 'f6d387d9d8d1c29623e1bb7fff2b39e5bc49120cff05b3088b07c81a49939ec9',
  'structure.normaliseTransform': '3663ea520d24703036681a7bb420ec18d033fcfcdeba4b0471ad65616a51d73a',
  'structure.refinePoses': 'f9242511ebe7a32d442a4237a9cca97b543fc0491da808622b0ec576c0bd8c43',
  'structure.bodyFactors': '95c8f204d8361d517c342043c6e0f062505bab7d67360524413bcda97abd460c',
  'structure.rotationFunction': '774c5be6dd5be5e4f54cf8820d7526870740063d707807fe96b33f93e5e6a121',
  'structure.translationFunction': 'b51f593a3b898c8dd950945268138ff9a357f24e8282647f3780cc07d2b6775a',
  'structure.clashes': 'd2472e4b796ed23e5b6d02f33eb524adc786619ceb23721676cf787381cb831f',
};
