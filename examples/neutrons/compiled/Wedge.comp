/* A wedge that absorbs: its thickness grows from 0 at x = -xwidth/2 to zdepth at x = +xwidth/2. */
DEFINE COMPONENT Wedge
SETTING PARAMETERS (xwidth = 0.1, zdepth = 0.01, mu = 100)

TRACE
%{
  PROP_Z0;
  if (fabs(x) < xwidth / 2) {
    p *= exp(-mu * zdepth * (x / xwidth + 0.5));
    SCATTER;
  }
%}

END
