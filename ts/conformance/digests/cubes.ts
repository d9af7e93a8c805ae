// Written by `make digests`.
// prettier-ignore
export default {
  'cubes.decode': '571975ca1cb1099acdf5c300cc5d604a3cc57bf5e918d9d926a7d9ad02eb3ce9',
  'cubes.store': '3486d7fd6e28c66cc5252b16fcc051ef78e86faa82da40a87b4d362ae80eee78',
  'cubes.fetch': '6f9ffb32de0523293d2a15584b9562d0f59b53507784622620f224fdb0d20576',
  'cubes.weigh': 'e417bb32631311d9c02c96827e83446037016ab793e56f4d230745da73de3ce7',
  'cubes.tileMoments': '38784961a84ce67c2779c722a4cb172f2609fd45254f79ac9965abddfb1d2404',
  'cubes.noiseLevels': 'e24158cc7ba7771f97b1fdec941e40ac3e3f00bdd4f3e26d9972ee96da8a24bf',
  'cubes.standardise': 'f1ea8530080d2f3d7a5874cffb483e09f60d10d0adcc6d27619e4e69c927085a',
  'cubes.filter': '9e9368ff84baea911bdb0ead870d02fe2a95da00a567e51e4c2fe5f746b79704',
  'cubes.score': 'a2fa6c3fe0b2d523e8246be4d670b3d0f0bcf749a52a3d4e5db448004bda43d4',
  'cubes.candidates': '83d4f3ab9571c0a9aa41413d483d4100f0a97072a9bee4c9797e9a68c18cb1ce',
  'cubes.negativeNoise': '4625df447aaa2e0dcad829a5ebe2c8a1993f3cb42e11aa1dac519020324f4ad1',
  'cubes.runs': 'da6a3636ab3f87bf7a63bc9cb9dfa64c316907b44adf97767a1abf8f980ff869',
  'cubes.whiteNoise': 'b60ce6a2e9396c29bf70b8efeb7dce5ba0a17c176e382c64fa755680e801728e',
  'cubes.scaleNoise': 'e63f226f71c93512f2d7c0befa33fb4f741d86c4160044b3c2a413f1ede17220',
};
