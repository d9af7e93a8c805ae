// Written by `make digests`.
// prettier-ignore
export default {
  'cubes.decode': '571975ca1cb1099acdf5c300cc5d604a3cc57bf5e918d9d926a7d9ad02eb3ce9',
  'cubes.store': '3486d7fd6e28c66cc5252b16fcc051ef78e86faa82da40a87b4d362ae80eee78',
  'cubes.fetch': '6f9ffb32de0523293d2a15584b9562d0f59b53507784622620f224fdb0d20576',
  'cubes.weigh': '9b2d473d63fff98b949c9734908722fb0c1a77913529a8e82136907eb6573c5e',
  'cubes.tileMoments': '38784961a84ce67c2779c722a4cb172f2609fd45254f79ac9965abddfb1d2404',
  'cubes.noiseLevels': 'e24158cc7ba7771f97b1fdec941e40ac3e3f00bdd4f3e26d9972ee96da8a24bf',
  'cubes.standardise': 'b11fb160a10e175c213ff07c62aa347e1d0ef5da3af8122d4a4300539113d6dd',
  'cubes.filter': '039caa3085a2d0ccbfe6e7e1180ac3372d80965e788965d0781c3d90ec43f6a3',
  'cubes.score': '48550bcc2bf155961c3f164dd5a27b56ac52b40671d1b177d2c44c1aaac84327',
  'cubes.candidates': '4410651d9922797a28db4ad35afc6407b71dd666ad4a48d229b4f2640da69c15',
  'cubes.negativeNoise': '4625df447aaa2e0dcad829a5ebe2c8a1993f3cb42e11aa1dac519020324f4ad1',
  'cubes.runs': 'da6a3636ab3f87bf7a63bc9cb9dfa64c316907b44adf97767a1abf8f980ff869',
  'cubes.whiteNoise': 'b60ce6a2e9396c29bf70b8efeb7dce5ba0a17c176e382c64fa755680e801728e',
  'cubes.scaleNoise': '5c7a7a64e85024bc55a92f32ccb31f0b060ce3575a181fed07bcad58eddbcc00',
};
