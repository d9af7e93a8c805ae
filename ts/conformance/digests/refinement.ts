// Written by `make digests`.
// prettier-ignore
export default {
  'restraints.place': '470f3508ce6dbaa66a46c0fc0594027d1e82d033bd7c6e1b6ac6d361108237bd',
  'restraints.contacts': '899299e368ceabb6ad57bff1d2a8154bb7cdb10b90c6830b25ce90dd3e6a9413',
  'restraints.evaluate': 'da44a4702cee4f3a956c3f0678498bc64f415203a6ed841908b22ebf11fd6bb2',
  'restraints.collect': '2ad675363c37a61c2a00a9c938bb81ee130d9f0d768c2e5a7ceec61871b261f5',
  'restraints.precondition': '1da2c16973ba818e6207d4da648dfb6beca6581bbb5cdaf5b6e43e0a19d046e2',
  'refinement.likelihood': '66980825de80512be2900f070901e94e718b5bf19012145581ed895e7dcf8bc2',
  'refinement.adjoint': '7004149d1075c8fec8b936fb3a678bff4d355d95d180bb1fb5ddb73b6c1356de',
};
