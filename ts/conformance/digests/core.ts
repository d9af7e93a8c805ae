// Written by `make digests`.
// prettier-ignore
export default {
  'core.sum': 'b7d7322d89e8cf5272431498522476eee313b9c04d8f33522d4fcb8864aa5dca',
  'core.scan': 'ade966a420a90cdec5123d960101bd062a1f575d0ed6210ef41b3f30f2316dee',
  'core.sort': '91c9dafeac750ce4754c3e46794bdf8e622f93160d8113596def3b284f346264',
  'core.random': '99aa3b00a0002c66278af6769d8f652f96b9985370b0bd06c9a4ee4c35d81cee',
  'core.fft': '5c2cc88a16eef78753aef05dd30a02ae342350cf9eff56bb6c7936472cca6c1a',
  'core.math': '20d8b34e3fd1a0b57ad45513cb0f138d3322201a19024bcddcff70fe8a5f5140',
};
