"""Scores a model with gemmi alone: its R factors, and its deviations from a monomer library."""
import argparse
import json

import gemmi
import numpy

CALCULATORS = {"x-ray": gemmi.DensityCalculatorX, "neutron": gemmi.DensityCalculatorN, "electron": gemmi.DensityCalculatorE}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("mtz")
parser.add_argument("columns", help="the amplitudes, sigmas and free flags, with commas")
parser.add_argument("library", nargs="?", help="without it, only the R factors are given")
parser.add_argument("--hydrogens", action="store_true", help="keep the model's hydrogens")
parser.add_argument("--radiation", choices=CALCULATORS, default="x-ray")
parser.add_argument("--twin", metavar="LAW:FRACTION", help="as k,h,-l:0.3")
arguments = parser.parse_args()
columns = arguments.columns.split(",")
mtz = gemmi.read_mtz_file(arguments.mtz)
structure = gemmi.read_structure(arguments.model)
if not arguments.hydrogens:
    structure.remove_hydrogens()
structure.cell, structure.spacegroup_hm = mtz.cell, mtz.spacegroup.xhm()
structure.setup_cell_images()

amplitudes = numpy.ma.masked_invalid([mtz.column_with_label(label).array for label in columns[:-1:2]]).mean(axis=0)
flags = mtz.column_with_label(columns[-1]).array
kept = ~numpy.ma.getmaskarray(amplitudes) & ~numpy.isnan(flags)
hkl, observed, free = mtz.make_miller_array()[kept], numpy.asarray(amplitudes[kept], "f4"), flags[kept] == 0
d_min = float(mtz.make_d_array()[kept].min())

density = CALCULATORS[arguments.radiation]()
density.d_min, density.rate = d_min, 1.5
density.set_refmac_compatible_blur(structure[0])
density.grid.setup_from(structure)
density.put_model_density_on_grid(structure[0])
f_calc = gemmi.transform_map_to_f_phi(density.grid).get_value_by_hkl(hkl, unblur=density.blur)
mask = gemmi.FloatGrid()
mask.setup_from(structure, spacing=min(0.6, d_min / 2 - 1e-9))
gemmi.SolventMasker(gemmi.AtomicRadiiSet.Refmac).put_mask_on_float_grid(mask, structure[0])
f_mask = gemmi.transform_map_to_f_phi(mask).get_value_by_hkl(hkl)


def complexes(values, rows):
    return gemmi.ComplexAsuData(mtz.cell, mtz.spacegroup, hkl[rows], values[rows])


order = numpy.lexsort(hkl.T[::-1])
work = order[~free[order]]
pairs = numpy.stack([observed, numpy.ones_like(observed)], axis=1)
table = gemmi.Mtz(with_base=True)
table.spacegroup = mtz.spacegroup
table.set_cell_for_all(mtz.cell)
table.add_column("F", "F")
table.add_column("SIGF", "Q")
table.set_data(numpy.hstack([hkl[work], pairs[work]]).astype("f4"))
scaling = gemmi.Scaling(mtz.cell, mtz.spacegroup)
scaling.use_solvent = True
scaling.prepare_points(complexes(f_calc, work), table.get_value_sigma("F", "SIGF", as_is=True), complexes(f_mask, work))
scaling.fit_isotropic_b_approximately()
scaling.fit_parameters()
scaled = complexes(f_calc, order)
scaling.scale_data(scaled, complexes(f_mask, order))
modelled, observed, free = numpy.abs(scaled.value_array), observed[order], free[order]

if arguments.twin:
    law, fraction = gemmi.Op(arguments.twin.split(":")[0]), float(arguments.twin.split(":")[1])
    asu, operations = gemmi.ReciprocalAsu(mtz.spacegroup), mtz.spacegroup.operations()
    row_of = {tuple(index): row for row, index in enumerate(hkl[order].tolist())}
    mates = [row_of.get(tuple(asu.to_asu(law.apply_to_hkl(index), operations)[0]), row) for index, row in row_of.items()]
    modelled = numpy.sqrt((1 - fraction) * modelled**2 + fraction * modelled[mates] ** 2)
    modelled *= observed[~free].sum() / modelled[~free].sum()

residuals = numpy.abs(observed - modelled)
scores = {
    "rWork": float(residuals[~free].sum() / observed[~free].sum()),
    "rFree": float(residuals[free].sum() / observed[free].sum()),
}
if not arguments.library:
    print(json.dumps(scores))
    raise SystemExit

structure.setup_entities()
monomers = gemmi.read_monomer_lib(arguments.library, structure[0].get_all_residue_names())
topology = gemmi.prepare_topology(structure, monomers)


def rms(deviations):
    return float(numpy.sqrt(numpy.mean(numpy.square(deviations))))


lengths = [(bond.calculate() - bond.restr.value, any(atom.element.is_metal for atom in bond.atoms)) for bond in topology.bonds]
print(json.dumps({
    **scores,
    "bondRmsd": rms([deviation for deviation, metal in lengths if not metal]),
    "bondRmsdWithMetals": rms([deviation for deviation, _ in lengths]),
    "angleRmsd": rms([numpy.degrees(angle.calculate()) - angle.restr.value for angle in topology.angles]),
}))
