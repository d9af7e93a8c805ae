"""Scores a refined model with gemmi alone: R factors without hydrogens, and deviations from a monomer library.

Usage: gemmi_score.py MODEL MTZ COLUMNS LIBRARY. COLUMNS are the amplitudes, sigmas and free flags, with commas.
"""
import json
import sys

import gemmi
import numpy

model, data, columns, library = sys.argv[1:]
columns = columns.split(",")
mtz = gemmi.read_mtz_file(data)
structure = gemmi.read_structure(model)
structure.remove_hydrogens()
structure.cell, structure.spacegroup_hm = mtz.cell, mtz.spacegroup.xhm()
structure.setup_cell_images()

amplitudes = numpy.ma.masked_invalid([mtz.column_with_label(label).array for label in columns[:-1:2]]).mean(axis=0)
flags = mtz.column_with_label(columns[-1]).array
kept = ~numpy.ma.getmaskarray(amplitudes) & ~numpy.isnan(flags)
hkl, observed, free = mtz.make_miller_array()[kept], numpy.asarray(amplitudes[kept], "f4"), flags[kept] == 0
d_min = float(mtz.make_d_array()[kept].min())

density = gemmi.DensityCalculatorX()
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
residuals, observed, free = numpy.abs(observed[order] - numpy.abs(scaled.value_array)), observed[order], free[order]

structure.setup_entities()
monomers = gemmi.read_monomer_lib(library, structure[0].get_all_residue_names())
topology = gemmi.prepare_topology(structure, monomers)


def rms(deviations):
    return float(numpy.sqrt(numpy.mean(numpy.square(deviations))))


lengths = [(bond.calculate() - bond.restr.value, any(atom.element.is_metal for atom in bond.atoms)) for bond in topology.bonds]
print(json.dumps({
    "rWork": float(residuals[~free].sum() / observed[~free].sum()),
    "rFree": float(residuals[free].sum() / observed[free].sum()),
    "bondRmsd": rms([deviation for deviation, metal in lengths if not metal]),
    "bondRmsdWithMetals": rms([deviation for deviation, _ in lengths]),
    "angleRmsd": rms([numpy.degrees(angle.calculate()) - angle.restr.value for angle in topology.angles]),
}))
