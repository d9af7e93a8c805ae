// Written by `make digests`.
// prettier-ignore
export default {
  'structure.density': 'a533d4a69f3a5143e40c43831f10865a89b6841ae458d9d5d56c4bd664e5e330',
  'structure.atomFactors': '7583cdecca1db45c200aca1dc3851c5a8d1bfe01772790c5445c58f59682aa74',
  'structure.mask': 'e5e18eb23e0722fbf7b5dd5b7c06136804e1b8365d32363339a37cd82eb4e2ba',
  'structure.maskFactors': '321c8e8e421ac321a5f88465fa61072d815e8d67af39607f0540be459802bf55',
  'structure.fitScales': 'dc5e01ba1c34141fe1fb71a3ba227c6b03b7c9c44aeaa10e3de9957226765b88',
  'structure.applyScale': 'c1fea282fc0b7bd6450391e6192b94c71785b9d237d1cfcb527ec225995f7a49',
  'structure.mapCoefficients': 'c389b080223cc5de4c2f7823cc89cf074a2c93e7a41ba5a47d81f603cac59d70',
  'structure.map': 'a1154b1c19808731568ae1edab548b04bca5c4af203d9fdb152166a67ff798ae',
  'structure.molecularTransform': '9123ad764e791f5fb805f5c133090d3e6857b60c052882087114d7445cf488fe',
  'structure.normaliseTransform': '89f333c07a8d237411761f3338c921f0580ef1fd4e6c9af29663a4a22c180103',
  'structure.refinePoses': '95a6d9b62b5fc633f1ea32a3a01def84ce5c0faa16c4363886c132168328da07',
  'structure.bodyFactors': '1ab97cf4b898ad189239080a6c4cd138d5ee4e121e95337f3ac9d35186455e3a',
  'structure.rotationFunction': '0104494c2a6b8b9a52926c5d599ec3576bbf7b98a53e1f66c619c0ff226289ff',
  'structure.translationFunction': 'ef4f472e1001dd618903f17bd7c8b58c77ca27cd4a869fed8ed819eb71b834f4',
  'structure.clashes': '055c30a447a79d718621cfb6109361e61addb8632a6c94fad0a4f2575d938561',
};
