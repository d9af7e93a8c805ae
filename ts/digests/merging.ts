// Written by `make digests`.
// prettier-ignore
export default {
  'merging.survey': 'f151480aab3a68cb47e96afd3dae4c3cfc68662a30fbfb21780ba94ea02fc301',
  'merging.census': 'f847cf8ef08183f7a01fee77c1659b77fd7796dfa20e7e800c2d9a467a24f4fa',
  'merging.select': 'eefd0481a9f76b899c55f35e517763efb12cce88432b18f0e107e2c356acb01a',
  'merging.sort': '1b581a9b3a5a74643c52d443899ca4bb1f640818c52b00b432c563296305f5e3',
  'merging.possible': 'b4d8ee15c696c6449e6e72a92452a4d73bbe18dffa297e73cacf3a369b2a98bd',
  'merging.scaleSums': '550051242ca8791314fb108cb24d11ea93c28f2b62d265606365ea7e0ef18c67',
  'merging.frameSums': 'db7a317ea2b6197e6f3ee784a496040960c705c766ed22779bd21c1733caddd7',
  'merging.operatorSums': 'd14d9abd9c15313f425053925b6c553244e6930f4be3ebbde4981486ad1d57d4',
  'merging.deviationSums': 'df4aa0c68ec4f015554444aba3514d06e111687ac12825162e831e2aad24760b',
  'merging.bijvoetSums': '5d6fd88b2588d6c83236abb0362f5dc663a18875a06fc5e4f43e8a803312b76b',
  'merging.reject': '26a5415b62cb86021a2bf63221745d1273ff5938a9f44d8257adc9d14ab4e240',
  'merging.merge': 'd06f67da2251d9dd1db0138cdf6959377d83256b4ea539233ff57983233574dc',
  'merging.expected': '13e9e1f44f38d5f8dfcf4bb4347084cc18f929a8eb8d185fbe2a9fdea2b09539',
  'merging.unmerged': 'bc8abbc7229f062d94d07beb5e09b2fec9270445db732439e481933f6ad3c99c',
  'merging.ranges': '961907c11927e23a006a043d2d1eccbd2827bbfbc0de51778996c400f877f163',
  'merging.frenchWilson': 'af0b2f048bbc0ce147ca5b989247a72ed5f0bfbb137e5c633c9e6c93a0ac70da',
  'merging.freeLots': 'bc372babbb06f1ec53a27c81bf1003c14c9402c44db134f9a16596f94ebb9f54',
  'merging.rockingSums': 'c2a4dc7e1c61765026ed4b1df0934121665cc43f41ca8f20831b4f98ddc7800f',
  'merging.partialScaleSums': '6e0b066bd97e05d0c6693d928e85bda8266d0539c707ed55de03a8165099455b',
  'merging.combine': '0d52687ab74e6d30f2af258f0f85cd1908d45ac67597e97c5c3d9b1f311679af',
};
