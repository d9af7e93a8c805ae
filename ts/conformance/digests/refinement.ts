// Written by `make digests`.
// prettier-ignore
export default {
  'restraints.place': 'e08936997919178c68074e549216bbacc755c47f353a371fd1a9ecf6994544fb',
  'restraints.contacts': '527c1ec2b76ce76cbdb5387805e6817f36adf234918cffd6467329a72a0208b2',
  'restraints.evaluate': 'e582c92984eb56293430ab428e13b3e98d67bb56c57e211de2d336d928c49a08',
  'restraints.collect': '6c618d94a0073b8e15e009dae7cca1851540041edd95a7cba101018ffb0ccb2d',
  'restraints.precondition': '3cc3938d1094254a4e3f5207ae054975ff79d0750f4bdca7e664f0190ecdda91',
  'refinement.likelihood': '9258827ada84c0af6d30fc0075dfbfa2f0cc13bf017df1f45be0dd813246a45a',
  'refinement.adjoint': '482df40037d689b1a273a9952356aaacdfc120a4c798d446f24006b956589b24',
};
