// Written by `make digests`.
// prettier-ignore
export default {
  'restraints.place': 'e08936997919178c68074e549216bbacc755c47f353a371fd1a9ecf6994544fb',
  'restraints.contacts': '527c1ec2b76ce76cbdb5387805e6817f36adf234918cffd6467329a72a0208b2',
  'restraints.evaluate': 'e582c92984eb56293430ab428e13b3e98d67bb56c57e211de2d336d928c49a08',
  'restraints.collect': '6c618d94a0073b8e15e009dae7cca1851540041edd95a7cba101018ffb0ccb2d',
  'restraints.precondition': '3cc3938d1094254a4e3f5207ae054975ff79d0750f4bdca7e664f0190ecdda91',
  'refinement.likelihood': 'a88d8f5e67cc849cb81486911ed006c955fcd282181f1854453cbd4f78dc38fa',
  'refinement.adjoint': '0c6820b344e61371f0d387888cc55dd910af052e1a6f3ff160cf6295774d6bee',
};
