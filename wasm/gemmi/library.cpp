// The sources of gemmi that the module uses. As one unit they compile their shared headers once.
#include <src/fprime.cpp>
#include <src/mmcif.cpp>
#include <src/mtz.cpp>
#include <src/pdb.cpp>
#include <src/polyheur.cpp>
#include <src/resinfo.cpp>
#include <src/sprintf.cpp>
#include <src/symmetry.cpp>
#include <src/to_mmcif.cpp>
#include <src/to_pdb.cpp>
