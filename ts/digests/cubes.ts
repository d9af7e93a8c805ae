// Written by `make digests`.
// prettier-ignore
export default {
  'cubes.decode': '18e9af6934b972590df735500f5cdedb045afcafb928ebddb7e664ea29cc9ef0',
  'cubes.weigh': 'e417bb32631311d9c02c96827e83446037016ab793e56f4d230745da73de3ce7',
  'cubes.tileMoments': '38784961a84ce67c2779c722a4cb172f2609fd45254f79ac9965abddfb1d2404',
  'cubes.standardise': 'dd3360718101e6e3169e734519b498df9053e8dd522510fe23c768ca781378f4',
  'cubes.convolve': '77ed0eb27376e6fd0dcbbb9c5e79398abcdd906a1f8b64f857a268b4ed8f09b7',
  'cubes.normalise': '75779dd9f91e47e3d763724cb8e7a253435c8bccba132604478ccf1dbb579ae1',
  'cubes.negativeNoise': '5878fc9f678020327444be630c1748291806a85fb85c99fa303053185dfeb6c5',
  'cubes.threshold': '78a2e3ef751fdd436f395674fb3fee800c106e97daa94c8fa398f02bb0390ec7',
  'cubes.candidates': '9d71e6d808f82f57d109b03a057d98bfcda7a412b906327ee70ebf72c440ae79',
  'cubes.runs': 'e3915e4928e26bb2063c5ccf2cd6abc5088a654175bde11c8052a2fe0716982d',
  'cubes.whiteNoise': '48481202186061d315e477bff82fc90abdf181047565c79fa9f19bdde86e9de0',
};
