// Written by `make digests`.
// prettier-ignore
export default {
  'stills.fitLattices': 'a72a40cb63b2e9147879408ea0d974a3a724d9d70e6a75f894db5ea26797e6b0',
  'stills.textRows': '6e4746d4b5fedc323db7fa15277d8283d0ac1bd1b0369ddc0160d8a0a6d9faf7',
  'stills.group': 'c7039c912385012ee5ad0033f94513163715b67b68f300506824f3b28226037b',
  'stills.shares': '127570cf17628db70ee5c94ed50e9dbc88fc8164af038696c02be51f73408eae',
  'stills.expectations': 'f2e23d199d9aff3b6e863f8f3b813dfd9441504baea01d3fc9807b071c89c787',
  'stills.crystalSteps': 'e47c9b129500d94194f749ccf35f18041a89904285931c07006d2cd62a15f645',
  'stills.wholes': '66c6eea0fbb324d75d9d36619738cfda5abd302735abb543e1e1e2e045bceaf0',
  'stills.bestRows': 'da9297b593ba605bef3de2be20706a2d3882e8326e9697292533e06153a29b30',
};
