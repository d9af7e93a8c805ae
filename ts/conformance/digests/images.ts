// Written by `make digests`.
// prettier-ignore
export default {
  'images.decodeRaw': '9e8ebcd000b6846b001753843403e7bcd503feef64afe08397c414f43f6d0142',
  'images.decodeByteOffset': '6dfaaa78c8953195ff7c8dcd7b69078cd062a7267563bcead78fbdc9290004e8',
  'images.decodeBitshuffle': '382ef8ac75a5d84f50aceb5bb4a5e9c9d8df1c380e65b30f5402b37ead1d12c2',
  'images.encodeByteOffset': 'f2d6d1a5d163cc6d197e7357ec377b05660a2c077b8e360802a2e3e6647a8965',
  'images.encodeBitshuffle': '8cdb41e7dd2f32b2943c3e70238275640cf42a4d206fb58c84ca53ac27050a03',
  'images.strongPixels': '661084fa03287c93b170d751e7fbcc24415688466ac5b70279d34c57ef8f8187',
  'images.extractSpots': 'a3ef8ffb7bce96bc8577b1b00d792697e95331488c02434cb77d0f3f634bea3e',
  'images.gatherSquares': '83a86728a5b538dbc681f66fe316e55423bad184ef77613a5d0c323fc5b039b1',
  'images.preview': '22abea430c1a4ca14d8a0f68de43a1bf5afc533b22af561b52493237cd041924',
  'images.pixelBins': '8ae37314f2b95a4366ed810b4f182173ab9768aad97daaa9d5f51b94937faea2',
  'images.azimuthalSums': 'be9c4dabad73dd0a29aa6a48eb47ac542f1f530ba2f60272629bc4c710949c77',
  'images.regionMap': 'f4808455319d173b480807d91b75edf0f961438bbd5d6f4206b1d0ceb442b938',
  'images.regionSums': 'ed6b89bae1acbe6906d71db5f7898dfefa93c3ca6f0060e5e5591786a5aa8faa',
  'images.ringBackground': 'd28b631ca43fac48e7a5c83e25bb965e9b3f001b4881ec7b266a3f00ed086f80',
  'images.keepAboveRings': '1d260e5838987563430f0482338cd91b7ddc64e51f5930bb16efb0d85b48967f',
  'images.projectFrames': '0864029f19b8c2222c0f126a223d938ad836649963f0783284c91ed576164115',
  'images.hotPixels': 'bd31dff2b1b6e81178d4ecb90e728639dbdf43081a1669c133012c9531c324a9',
  'images.backgroundImage': 'ee4d33da2bdb1b31706d8a4f07dc94ffc8c1956b71285ff7b1aedc0c2a80b4d7',
  'images.shadowMask': '0cdd2c465dc363fcb8474446360a6c4ccabff9a7e2efca23a563a442007a0594',
  'images.symmetryCentres': 'ef11073360748436707a4a96a12bef5d6684c1f983fd67151eb3beae38f8de9a',
};
