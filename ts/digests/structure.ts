// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': 'b8b2716f441bc7c9056e7931788f28d2722b775439a39df809264aea311d19b9',
  'structure.atomFactors': 'b0204af0aa58c0eb6ccd33465b0c79efa3fb4f888acebc8822ad8cf1f418796c',
  'structure.mask': 'a63844aa41f657528e7469016a01f3d1d99bc384763092e24041ad3f441cfce7',
  'structure.maskFactors': 'aa731b122c5ec6ca748f543d57f721ebd999aaba982c0e1a83aaa6e84b424a64',
  'structure.fitScales': 'a4e0d245f11b649bfc316167d0e0494c41b027adc6c937d49555a8247e71890c',
  'structure.applyScale': '266ddfa681781996cef4590baee43a4ce0e401450d7f585903fe69a691b04857',
  'structure.mapCoefficients': '9fa03cce507ef00338afe40e1568548e259e76f76d9794f2405564c5269b31c0',
  'structure.map': '161a7bce6d2f0f3e22cfecb6666209a205fc55d665b8c1169e4a44d907ab1b1e',
  'structure.molecularTransform': '31cea22688a7413961f13d8317400808d548b76b29ea60afa6a96b424f9c589d',
  'structure.normaliseTransform': '3663ea520d24703036681a7bb420ec18d033fcfcdeba4b0471ad65616a51d73a',
  'structure.refinePoses': 'f9242511ebe7a32d442a4237a9cca97b543fc0491da808622b0ec576c0bd8c43',
  'structure.bodyFactors': '95c8f204d8361d517c342043c6e0f062505bab7d67360524413bcda97abd460c',
  'structure.rotationFunction': '774c5be6dd5be5e4f54cf8820d7526870740063d707807fe96b33f93e5e6a121',
  'structure.translationFunction': 'b51f593a3b898c8dd950945268138ff9a357f24e8282647f3780cc07d2b6775a',
  'structure.clashes': 'd2472e4b796ed23e5b6d02f33eb524adc786619ceb23721676cf787381cb831f',
};
