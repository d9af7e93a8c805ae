// Written by `make digests`.
// prettier-ignore
export default {
  'cubes.decode': '571975ca1cb1099acdf5c300cc5d604a3cc57bf5e918d9d926a7d9ad02eb3ce9',
  'cubes.store': '3486d7fd6e28c66cc5252b16fcc051ef78e86faa82da40a87b4d362ae80eee78',
  'cubes.fetch': '6f9ffb32de0523293d2a15584b9562d0f59b53507784622620f224fdb0d20576',
  'cubes.weigh': '84ff3e93bcf5e7d7f21393f6a39faa99b75d4642bfaa1400b6cf91e19fd377a2',
  'cubes.tileMoments': '5b31fa4988aed8389cb579e0abce9f1d729ace45142d95b4c578f36841537468',
  'cubes.subtract': 'e7b01c60f0cdc275ea21ac5cdbf4bdecbeb9bd19793b5c2f9007141a825e53e2',
  'cubes.addStamp': '67dd7c400aa1a85554e596156c548fc9432ac3e0333bc4542d68caf57ebc6e4a',
  'cubes.blockSums': '40cfb1fc1e6833a4e1564145d85f713135fac176e5fa68ea684487eb0682c99a',
  'cubes.pixelModel': '9e9e749c20b24a5c7e8298956637998efbc426012c31b6d6f5eb1e7f24f0e8ec',
  'cubes.standardise': '296eed1e26e6afce2c8a41049f087341c54a931135d66ce1f630ee04fc990c9f',
  'cubes.fillRuns': '856f4c20890836a421dca619fd1c006bf7e61a14a42220128f98cff6ea0914b0',
  'cubes.filter': '039caa3085a2d0ccbfe6e7e1180ac3372d80965e788965d0781c3d90ec43f6a3',
  'cubes.score': '48550bcc2bf155961c3f164dd5a27b56ac52b40671d1b177d2c44c1aaac84327',
  'cubes.candidates': '4410651d9922797a28db4ad35afc6407b71dd666ad4a48d229b4f2640da69c15',
  'cubes.negativeNoise': '8950afe66bc61fd1e2011c448f40b13ae9c32da3b7bbb3a8265914677328b730',
  'cubes.runs': 'da6a3636ab3f87bf7a63bc9cb9dfa64c316907b44adf97767a1abf8f980ff869',
  'cubes.whiteNoise': 'b60ce6a2e9396c29bf70b8efeb7dce5ba0a17c176e382c64fa755680e801728e',
  'cubes.scaleNoise': '5c7a7a64e85024bc55a92f32ccb31f0b060ce3575a181fed07bcad58eddbcc00',
};
