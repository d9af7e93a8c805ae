// Written by `make digests`.
// prettier-ignore
export default {
  'images.decodeRaw': '9e8ebcd000b6846b001753843403e7bcd503feef64afe08397c414f43f6d0142',
  'images.decodeByteOffset': '6dfaaa78c8953195ff7c8dcd7b69078cd062a7267563bcead78fbdc9290004e8',
  'images.decodeBitshuffle': '382ef8ac75a5d84f50aceb5bb4a5e9c9d8df1c380e65b30f5402b37ead1d12c2',
  'images.encodeByteOffset': 'f2d6d1a5d163cc6d197e7357ec377b05660a2c077b8e360802a2e3e6647a8965',
  'images.encodeBitshuffle': '8cdb41e7dd2f32b2943c3e70238275640cf42a4d206fb58c84ca53ac27050a03',
  'images.strongPixels': '661084fa03287c93b170d751e7fbcc24415688466ac5b70279d34c57ef8f8187',
  'images.extractSpots': 'ee307937ad69e82481445d503dbc2b7c5c67db16ff2a063802c1e4d6f0b031a1',
  'images.gatherSquares': '0214165b3786dfaeda27545455ae9dda2c83f57ef6f5c331d36affcab92efc89',
  'images.preview': '22abea430c1a4ca14d8a0f68de43a1bf5afc533b22af561b52493237cd041924',
  'images.pixelBins': '90ff9da90655cda5e9118a39dcd5531b8c097778a4792107cc114948704dd917',
  'images.azimuthalSums': 'dfb0095a1b90f9df7c4618fa73055ead04fb60e87a8c07aee58da0c0df85c351',
  'images.regionMap': '857f5751fc6026d9a4f36e1eff884c0a956dcbd0e26e92ea2f35bd6a2ae27bee',
  'images.regionSums': '5c45ad10a11b45ca45888440d1b9e19194bac8b488c1ff04500fdb3310d04d65',
  'images.ringBackground': '1906e5787bb8c8948fa36ed28b0f0406c202ca42fb44d23c9cc729344a831f20',
  'images.keepAboveRings': '0a759e52feaedca8d385969c608263c0e1b9dd6a61567e74488e6c44cc9c6098',
  'images.projectFrames': '859eccdccba1a94ee9b6ca4fdee4a4fba90106d770bc28c63a28ad07f7c13c59',
  'images.hotPixels': 'bd31dff2b1b6e81178d4ecb90e728639dbdf43081a1669c133012c9531c324a9',
  'images.backgroundImage': '866831334eb9a15e06133b38c5334a0b4d3ea48eaa151c9964f9cbd93e307f5d',
  'images.shadowMask': '67dbf541d5dcfc32ccd404f3ac083cb9cfb58cc9f7f53f5bd856f4e36a3ff7a9',
  'images.symmetryCentres': 'ef11073360748436707a4a96a12bef5d6684c1f983fd67151eb3beae38f8de9a',
};
