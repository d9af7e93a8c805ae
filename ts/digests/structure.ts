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
};
