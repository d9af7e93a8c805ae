// Written by `make digests`.
// prettier-ignore
export default {
  'indexing.reciprocal': 'a39b301546da25d95226f6a90677e10329640c54d20f3c541280a96ee157e5ed',
  'indexing.search': '1e2fc3e1dd6ff7ade930da11d2f0f36c4c8d8ef6d0e559bd1cd42f2e55ff8a7e',
  'indexing.sharpen': 'b6b9d39037ff4fe507bf330cebce556e18411a5d78a769a5836f79409f4acb53',
  'indexing.assign': 'c9b1e24be7300d9c86a6564067a63ae41b522209ceeb6ad10f083ec5fd79e471',
  'indexing.normalEquations': 'c344d79068dc88157fa17d2c86626d0214bca37989d498291483fac09c0469d8',
  'indexing.knownCell': 'a4a1b57e89501f5c2a3e255f41cd7e181b34e1036e678b2a3076a06c9c212b8d',
  'prediction.rotation': 'f7cb1f372706601d2a0286140bff1c02af8cc68926e560276f29d2d86368688f',
  'prediction.stills': 'd44c9ef333457c3cdacf7001b07b29ea024968e554d1bd9d24fe009ea6050e62',
  'prediction.label': 'c24f3fbe1290f7d9b71b2fa59cdbe7525c76ebc9be5ecc343c06808ae7430061',
  'integration.layout': 'eb09e4f60408d4f4f8282159a36c1908e07f432574e0bd8c008a0616d41da2d6',
  'integration.wanted': '8169b12ebd8dd5764343dfcc14dfd62109c5abc63fe5dbd9fcdfc0828fa3bc7d',
  'integration.survey': '3304b3755287a110f2ae36769014f07f43f03dcc78205937f6c69e982e0b61ce',
  'integration.profiles': '0aef75e7c446ea9dac35b754226604baf2da55fd7a7964cd7a5ff847cf37de0f',
  'integration.smoothProfiles': '6e1fdd90676db9dabdcbd49ce270ab22d52c6d55f91ec6bfe0acd1a5d12ced7b',
  'integration.fitRocking': 'e711a18be75b3b65be67273657fa31321dac703f4892aff551c0a4ded1acdf17',
  'integration.integrate': '4f2bc10846e549bb657a0ef038f3839fd4af31a6e3cd532154f58c70da61c548',
  'simulation.intensities': '8411a527c41b3d2f49c36a50e887db7dab891606eda1bd38bd7d0034b15d9c9b',
  'simulation.scatter': '97ad91482ec94673ae01a741839a5013fc71fd93110aa66035d8d94213e1ff6a',
  'simulation.photons': '5782bcef1a2ba936c6125ad3573c04b976fca5022f06338aaf367a730bc76726',
  'simulation.render': 'f26a1cbc2b3ccb68190e67c751998b6a4668219eedd2935f8afe24da319386cd',
};
