// Written by `make digests`.
// prettier-ignore
export default {
  'indexing.reciprocal': '5cec7e68402b9ad91ef2e728c1b8941ffb207a900eec391672f6824227d16f33',
  'indexing.search': '1e2fc3e1dd6ff7ade930da11d2f0f36c4c8d8ef6d0e559bd1cd42f2e55ff8a7e',
  'indexing.sharpen': 'b6b9d39037ff4fe507bf330cebce556e18411a5d78a769a5836f79409f4acb53',
  'indexing.assign': '7ae5f12bf5fa03765c9e4961cd6ca12b821267a56eb0d3ae42b0f879ce3b5e74',
  'indexing.normalEquations': '9da59a1088a5a748b5ac49982ed71556d897f18c54f66a400a4aa8a001adefff',
  'indexing.knownCell': 'a4a1b57e89501f5c2a3e255f41cd7e181b34e1036e678b2a3076a06c9c212b8d',
  'prediction.rotation': 'd3babe1bc1d6ea1b2c2c277fa0481405c630b344078d0cc1a8b177b3a0829985',
  'prediction.stills': '068c137ca09f6931af12879efdea29e48aad86f84d0cd4c172536bda73b1c7ef',
  'prediction.label': 'c24f3fbe1290f7d9b71b2fa59cdbe7525c76ebc9be5ecc343c06808ae7430061',
  'integration.layout': 'eb09e4f60408d4f4f8282159a36c1908e07f432574e0bd8c008a0616d41da2d6',
  'integration.survey': 'e89e81bd5e6da31f68668f0c8be9fd3e88e4d62088f4317e7d57d922608cece3',
  'integration.profiles': '426e5df3d464c9289249e4ffbaeea076e10285c4e872c3fdc6aef8d6ea4e997d',
  'integration.integrate': '8f40e958e2e776086a038d7bd58fe8ab8188da368b845885e299491d6d6f5fa9',
  'simulation.intensities': '8411a527c41b3d2f49c36a50e887db7dab891606eda1bd38bd7d0034b15d9c9b',
  'simulation.scatter': '97ad91482ec94673ae01a741839a5013fc71fd93110aa66035d8d94213e1ff6a',
  'simulation.photons': '5782bcef1a2ba936c6125ad3573c04b976fca5022f06338aaf367a730bc76726',
  'simulation.render': 'fb1c0dcd715d6bcd9ed8e7d5e3643f459ef76cd407eebbcfb078b290dde555b7',
};
