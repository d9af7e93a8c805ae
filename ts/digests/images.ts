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
};
