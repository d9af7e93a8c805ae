"""Instruments in mcvine.acc's manner, against closed forms."""

from pathlib import Path

import numpy as np
import pytest

import isobit
from isobit import mcvine

SCRIPT = """
from isobit import mcvine
from isobit.mcvine import Guide, PosDiv_monitor, Source_simple

def instrument(m=2):
    beamline = mcvine.instrument()
    beamline.append(Source_simple("source", radius=0., width=0.02, height=0.02, dist=2., xw=0.04, yh=0.04))
    beamline.append(Guide("guide", w1=0.04, h1=0.04, w2=0.04, h2=0.04, l=5, R0=1, alpha=0, m=m), position=(0, 0, 2.))
    beamline.append(PosDiv_monitor("at exit", xwidth=0.1, yheight=0.1, npos=25, ndiv=21), position=(0, 0, 7.01))
    return beamline
"""


def test_a_script_runs_with_its_own_keywords_and_can_be_verified():
    Path("beamline.py").write_text(SCRIPT)
    run = mcvine.run("beamline.py", "out", 1e5, m=20, seed=3, ntotalthreads=1000)
    # Such mirrors lose nothing, so all that the source sends arrives: flux × area in cm² × solid angle.
    assert run.result["monitors"]["at_exit"]["intensity"] == pytest.approx(1 * 4 * 0.04**2 / 2**2, rel=1e-3)
    assert run.record["seed"] == 3
    assert isobit.verify(run).result["reproduced"]


def test_places_orientations_and_histograms():
    beamline = mcvine.instrument()
    source = mcvine.Source_simple("source", radius=1e-5, dist=1, xw=0.2, yh=0.2, Lambda0=4, dLambda=1, flux=5)
    arm = mcvine.Arm("arm")
    upright = mcvine.PSD_monitor("upright", xwidth=0.08, yheight=0.04, nx=4, ny=2)
    turned = mcvine.PSD_monitor("turned", xwidth=0.08, yheight=0.08, nx=4, ny=4)
    spectrum = mcvine.Wavelength_monitor("spectrum", xwidth=1, yheight=1, Lmin=2, Lmax=6, nchan=4)
    beamline.append(source, position=(0, 0, 0))
    beamline.append(arm, position=(0, 0, 0.9))
    beamline.append(mcvine.Slit("slit", xmin=0.021, xmax=0.039, ymin=0.001, ymax=0.019), (0, 0, 0.1), relativeTo=arm)
    beamline.append(upright, position=(0, 0, 0), relativeTo="previous")
    beamline.append(turned, position=(0, 0, 1), orientation=(0, 0, 90))
    beamline.append(spectrum, position=(0, 0, 1))
    mcvine.run(beamline, ncount=400_000)

    image = upright.getHistogram()
    assert image.axes["x"] == pytest.approx([-0.03, -0.01, 0.01, 0.03])
    assert np.argwhere(image.I).tolist() == [[3, 1]]
    expected = 5 * np.pi * 1e-3**2 * 0.018**2
    assert image.I.sum() == pytest.approx(expected, abs=4 * np.sqrt(image.E2.sum()))
    # The turned monitor's x is the laboratory's y, and its y the laboratory's −x.
    assert np.argwhere(turned.getHistogram().I).tolist() == [[2, 0]]
    assert spectrum.getHistogram().I / expected == pytest.approx([0, 0.5, 0.5, 0], abs=0.05)


def test_a_sample_assembly_scatters_into_the_monitors(checkout):
    beamline = mcvine.instrument()
    sample = mcvine.SampleAssemblyFromXml("sample", checkout / "examples/neutrons/can/sampleassembly.xml")
    iqe = mcvine.IQE_monitor("iqe", Ei=25, Qmax=6, nQ=6, Emin=-2.5, Emax=22.5, nE=5)
    sphere = mcvine.PSD_monitor_4Pi("sphere", nphi=8, ntheta=4)
    beamline.append(mcvine.Source_simple("source", radius=0.005, xw=0.02, yh=0.02, E0=25, dE=0.1))
    beamline.append(sample, position=(0, 0, 10))
    beamline.append(mcvine.Beamstop("stop", radius=0.05), position=(0, 0, 0.5), relativeTo=sample)
    for monitor in (iqe, sphere):
        beamline.append(monitor, relativeTo=sample)
    run = isobit.trace(beamline, rays=20_000)
    assert iqe.getHistogram(run).N[:, 0].all(), "the elastic line is at every Q"
    assert not iqe.getHistogram(run).N[:, -1].any(), "the sample's mode never takes so much"
    assert sphere.getHistogram(run).N.all()
    assert sphere.getHistogram(run).axes["theta"] == pytest.approx(np.pi / 8 * np.array([-3, -1, 1, 3]))


def test_mistakes_name_the_component():
    beamline = mcvine.instrument()
    with pytest.raises(isobit.InputError, match="later is not yet in the instrument"):
        beamline.append(mcvine.Arm("arm"), relativeTo=mcvine.Arm("later"))
    beamline.append(mcvine.Source_simple("source"))
    beamline.append(mcvine.Component("DiskChopper", "chopper", speed=60))
    with pytest.raises(isobit.InputError, match="component chopper .* no parameter speed"):
        mcvine.run(beamline)
