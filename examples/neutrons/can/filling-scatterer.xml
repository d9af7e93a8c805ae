<?xml version="1.0"?>
<!-- A made-up material with one branch of excitations. -->
<homogeneous_scatterer>
  <E_Q_Kernel E_Q="4 + 8*sin(Q)^2" S_Q="exp(-0.02*Q^2)" Qmin="0/angstrom" Qmax="12/angstrom"
    scattering_coefficient="40/m" absorption_coefficient="2/m"/>
</homogeneous_scatterer>
