import { dataPath, readReference } from '../support/data.js';

export const PANTHEON = ['full_stat', 'binned_stat_sys'];

export function pantheonOptions(name) {
  const [data, covariance] = readReference('fits', 'pantheon-supernovae').cases[name].files.map((file) =>
    dataPath('fits', 'pantheon-supernovae', file),
  );
  return {
    data,
    ...(covariance && { covariance }),
    sigma: 'dmb',
    formula: 'mb ~ M + 5*log10((1 + zhel) * integral(1/E, z, 0, zcmb))',
    define: ['E = sqrt(Om*(1+z)^3 + (1-Om)*(1+z)^(3*(1+w)))'],
  };
}
