// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': '126ebd5083e2edab0e49a5b7c21bc32abced5befda3870eab60b2673cbbf7232',
  'structure.atomFactors': 'b5a1d85380d71deab4770fe5db0c5ebe811b8da0b57f2288b15245b315f8265a',
  'structure.mask': 'a63844aa41f657528e7469016a01f3d1d99bc384763092e24041ad3f441cfce7',
  'structure.maskFactors': 'd123bdffa0f367ac5185059d4229918c62ed2af4b27f41096c669178d7642519',
  'structure.fitScales': 'a4e0d245f11b649bfc316167d0e0494c41b027adc6c937d49555a8247e71890c',
  'structure.applyScale': '266ddfa681781996cef4590baee43a4ce0e401450d7f585903fe69a691b04857',
  'structure.mapCoefficients': 'c2b4913df8c7f9e782e9da1265297ea2d77f70e60974ec123568cc7c369465d2',
  'structure.map': '9a3078531e4d9e3a2e79d6366e36b687dbba2d8ea157c4e772f329530f530ceb',
  'structure.molecularTransform': 'de709daa68be6c542e7fbcb1544e54800abfcc001a3c05d0c25024b83c0fd39e',
  'structure.normaliseTransform': '3663ea520d24703036681a7bb420ec18d033fcfcdeba4b0471ad65616a51d73a',
  'structure.refinePoses': 'f9242511ebe7a32d442a4237a9cca97b543fc0491da808622b0ec576c0bd8c43',
  'structure.bodyFactors': '95c8f204d8361d517c342043c6e0f062505bab7d67360524413bcda97abd460c',
  'structure.rotationFunction': '774c5be6dd5be5e4f54cf8820d7526870740063d707807fe96b33f93e5e6a121',
  'structure.translationFunction': '17f38a9c1cf9f16c9da3a0aad88a162d4b6ff0f466bc220ffe851666b2bf4e9b',
  'structure.clashes': 'd2472e4b796ed23e5b6d02f33eb524adc786619ceb23721676cf787381cb831f',
};
