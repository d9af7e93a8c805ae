// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': '91294ac9c392500abaa8c7ffb53069cad36a8b5b89a0e19a9d12166da289fcec',
  'structure.atomFactors': 'e85291b1c9594ddeb04b443dc3272a4c6fcdc2f5173c2df2579427548d6e700e',
  'structure.mask': 'a63844aa41f657528e7469016a01f3d1d99bc384763092e24041ad3f441cfce7',
  'structure.maskFactors': 'c7bca6d0f92ad8ae1d750fde8cbea51b96b9225779f13dd8f379e42a3840a727',
  'structure.fitScales': 'a4e0d245f11b649bfc316167d0e0494c41b027adc6c937d49555a8247e71890c',
  'structure.applyScale': '266ddfa681781996cef4590baee43a4ce0e401450d7f585903fe69a691b04857',
  'structure.map': 'ad61ab89e4678a72c2ada7c2bd3d09c2b8c99985385235f4101792f9c6fa9855',
  'structure.molecularTransform': '439c3444f474fa40af9aa49d52ca74c9a7d0f96388ebaf031986ea9219b34d12',
  'structure.normaliseTransform': '3663ea520d24703036681a7bb420ec18d033fcfcdeba4b0471ad65616a51d73a',
  'structure.refinePoses': '5945691e53bc79446f9cdb635ca3cdce834617712dfdd66a25d34bc04d787ef4',
  'structure.bodyFactors': 'ed26523e72cf5b176f2d793276619df7cbb86e7999cd0fdd34a02a68dd82437c',
  'structure.rotationFunction': '9aed923b43eb253d9105bcc1cffa71b8b6d4d251fb0fcfd8846deba723060939',
  'structure.translationFunction': 'd7566de945739511666e5f4c9415fd407088a2abf90484ef626ae505643a8e66',
  'structure.clashes': 'd2472e4b796ed23e5b6d02f33eb524adc786619ceb23721676cf787381cb831f',
};
