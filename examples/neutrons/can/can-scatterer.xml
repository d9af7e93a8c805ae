<?xml version="1.0"?>
<homogeneous_scatterer>
  <!-- Without coefficients, the cross sections come from the cell. -->
  <IsotropicKernel/>
</homogeneous_scatterer>
