<?xml version="1.0"?>
<!-- An annular can: an outer wall, an inner wall and a bottom, with the sample between the walls. -->
<SampleAssembly name="annular">
  <PowderSample name="can" type="sample">
    <Shape>
      <union>
        <difference>
          <cylinder radius="11*mm" height="40*mm"/>
          <cylinder radius="10*mm" height="50*mm"/>
        </difference>
        <hollowCylinder in_radius="7*mm" out_radius="8*mm" height="40*mm"/>
        <translation>
          <cylinder radius="11*mm" height="2*mm"/>
          <vector vertical="-21*mm"/>
        </translation>
      </union>
    </Shape>
    <Phase type="crystal">
      <xyzfile>Al.xyz</xyzfile>
    </Phase>
  </PowderSample>
  <PowderSample name="filling" type="sample">
    <Shape>
      <hollowCylinder in_radius="8*mm" out_radius="10*mm" height="40*mm"/>
    </Shape>
  </PowderSample>
  <LocalGeometer registry-coordinate-system="InstrumentScientist">
    <Register name="can" position="(0,0,0)" orientation="(0,0,0)"/>
    <Register name="filling" position="(0,0,0)" orientation="(0,0,0)"/>
  </LocalGeometer>
</SampleAssembly>
