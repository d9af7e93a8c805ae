"""`find-sources` against astropy, which writes its inputs and reads its outputs."""

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import isobit

pytestmark = pytest.mark.filterwarnings("ignore")

HI = 1420405751.768
C = 299792458.0
PIXEL, CHANNEL, BEAM = 6 / 3600, 2e4, 4.0
SIGMA = BEAM / np.sqrt(8 * np.log(2))
BEAM_AREA = 2 * np.pi * SIGMA**2
CARDS = {
    **{"CTYPE1": "RA---SIN", "CRVAL1": 150.0, "CRPIX1": 9.0, "CDELT1": -PIXEL},
    **{"CTYPE2": "DEC--SIN", "CRVAL2": -30.0, "CRPIX2": 9.0, "CDELT2": PIXEL},
    **{"CTYPE3": "FREQ", "CRVAL3": 1.4e9, "CRPIX3": 1.0, "CDELT3": CHANNEL},
    **{"RESTFRQ": HI, "BUNIT": "Jy/beam", "BMAJ": BEAM * PIXEL, "BMIN": BEAM * PIXEL, "BPA": 0.0},
}
NO_BEAM = {"BMAJ": None, "BMIN": None, "BPA": None}

Z, Y, X = np.ogrid[:32, :24, :24]
LINE = np.exp(-((X - 13) ** 2 + (Y - 10) ** 2) / (2 * SIGMA**2) - (Z - 15) ** 2 / 8)
VALUES = (LINE + np.random.default_rng(1).normal(0, 1e-3, LINE.shape)).astype("f4")
FLUX = LINE.sum() / BEAM_AREA * CHANNEL


def image(values=VALUES, **changes):
    cards = {key: value for key, value in (CARDS | changes).items() if value is not None}
    return fits.PrimaryHDU(values, fits.Header(cards))


def search(*units, **options):
    fits.HDUList(list(units)).writeto("cube.fits", overwrite=True)
    return isobit.find_sources("cube.fits", **{"cubelets": "none", "backend": "wasm", "out": "found", **options})


def only_source(*units):
    (source,) = search(*units).result["catalogue"]
    return source


def axes(longitude, latitude, code):
    return {"CTYPE1": f"{longitude:-<5}{code}", "CTYPE2": f"{latitude:-<5}{code}"}


def band(kind, reference, step, **more):
    return {"CTYPE3": kind, "CRVAL3": reference, "CDELT3": step, "CRPIX3": -400.0, **more}


SKIES = [
    *[axes("RA", "DEC", code) for code in ["SIN", "NCP", "TAN", "ARC", "STG", "ZEA", "SFL"]],
    *[axes("RA", "DEC", code) for code in ["GLS", "CAR", "MER", "CEA", "PAR", "AIT", "MOL"]],
    {"PV2_1": 0.1, "PV2_2": -0.2, "CROTA2": 25.0},
    {"EQUINOX": 1950.0},
    axes("GLON", "GLAT", "CAR") | {"CRVAL2": 0.0},
    axes("GLON", "GLAT", "AIT"),
]
BANDS = [
    *[band(f"FREQ{code}", 1.3e9, 1e5) for code in ["", "-W2F", "-V2F", "-LOG"]],
    *[band(f"WAVE{code}", 0.22, 1e-5) for code in ["", "-F2W", "-V2W"]],
    *[band(kind, 9e6, 2e4) for kind in ["VRAD", "VOPT", "VELO", "VOPT-F2W", "VRAD-W2F", "VELO-F2V", "VELO-W2V"]],
    *[band(kind, 0.05, 1e-4) for kind in ["ZOPT", "ZOPT-F2W"]],
    band("FELO-HEL", 9e6, 2e4),
    band("VELO-LSR", 9e6, 2e4, VELREF=257),
]


def frequency_of(wcs, z):
    value = float(wcs.spectral.wcs_pix2world([z], 0)[0][0])
    from_value = {
        "FREQ": lambda: value,
        "WAVE": lambda: C / value,
        "VRAD": lambda: HI * (1 - value / C),
        "VOPT": lambda: HI / (1 + value / C),
        "ZOPT": lambda: HI / (1 + value),
        "VELO": lambda: HI * np.sqrt((C - value) / (C + value)),
    }
    return from_value[wcs.wcs.ctype[2][:4]]()


@pytest.mark.parametrize(("sky", "spectral"), list(zip(SKIES, BANDS, strict=True)))
def test_world_coordinates_are_astropys(sky, spectral):
    # The source is some degrees from the reference point, where projections differ.
    unit = image(CRPIX1=3000.0, CRPIX2=-2000.0, **sky, **spectral)
    source = only_source(unit)
    for header in unit.header, fits.getheader("found/mask.fits"):
        wcs = WCS(header)
        place = SkyCoord.from_pixel(source["x"], source["y"], wcs.celestial)
        equatorial = place.icrs if place.frame.name == "galactic" else place
        assert equatorial.separation(SkyCoord(source["ra"], source["dec"], unit="deg", frame=equatorial)).arcsec < 0.1
        # FK4's terms of aberration, which are left out, reach a third of an arcsecond.
        assert place.galactic.separation(SkyCoord(source["l"], source["b"], unit="deg", frame="galactic")).arcsec < 0.4
        assert source["frequency"] == pytest.approx(frequency_of(wcs, source["z"]), abs=10)


def test_fluxes_do_not_depend_on_the_unit():
    kelvins = (1 * u.Jy).to_value(u.K, u.brightness_temperature(1.4003 * u.GHz, BEAM_AREA * (PIXEL * u.deg) ** 2))
    for unit, factor in {"Jy/beam": 1, "mJy beam-1": 1e3, "Jy/pixel": 1 / BEAM_AREA, "K": kelvins}.items():
        source = only_source(image((factor * VALUES).astype("f4"), BUNIT=unit))
        assert source["flux"] == pytest.approx(FLUX, rel=0.005), unit


def test_the_beam_comes_from_a_table_or_from_history():
    sizes = np.where(np.arange(32) == 3, np.nan, 3600 * BEAM * PIXEL)
    beams = fits.table_to_hdu(Table({"BMAJ": sizes * u.arcsec, "BMIN": sizes * u.arcsec, "CHAN": np.arange(32)}))
    beams.name = "BEAMS"
    noted = image(**NO_BEAM)
    noted.header.add_history("AIPS   CLEAN BMAJ=  6.6667E-03 BMIN=  6.6667E-03 BPA=   0.00")
    for units in [image(**NO_BEAM), beams], [image(BMAJ=PIXEL, BMIN=PIXEL), beams], [noted]:
        assert only_source(*units)["flux"] == pytest.approx(FLUX, rel=0.005)


@pytest.mark.parametrize(
    "packing",
    [
        {"compression_type": "RICE_1", "quantize_method": 1, "dither_seed": 7},
        {"compression_type": "GZIP_1", "quantize_method": 2, "dither_seed": 7, "tile_shape": (5, 7, 11)},
        {"compression_type": "GZIP_2", "quantize_level": 0},
    ],
)
def test_a_tile_compressed_cube_gives_what_its_values_give(packing):
    values = np.where(X + Y + Z < 4, np.nan, VALUES).astype("f4")
    packed = only_source(fits.PrimaryHDU(), fits.CompImageHDU(values, fits.Header(CARDS), **packing))
    assert packed == only_source(image(np.array(fits.getdata("cube.fits"))))


def test_the_tables_and_cubelets_are_read_under_sofias_names():
    search(image(), cubelets="all")
    (ours,), (theirs,) = (
        Table.read(f"found/{name}", verify="exception") for name in ["catalogue.xml", "sources_cat.xml"]
    )
    assert [theirs[name] for name in ["f_sum", "freq", "n_pix"]] == [
        ours[name] for name in ["flux", "frequency", "voxels"]
    ]
    cube, mask, moment0 = (
        fits.open(f"found/sources_cubelets/sources_1_{name}.fits")[0] for name in ["cube", "mask", "mom0"]
    )
    for total in CHANNEL * cube.data[mask.data > 0].sum(), moment0.data.sum():
        assert total / BEAM_AREA == pytest.approx(ours["flux"], rel=1e-4)
    x, y, z = WCS(cube.header).wcs_world2pix([[ours["ra"], ours["dec"], ours["frequency"]]], 0)[0].round().astype(int)
    assert cube.data[z, y, x] == cube.data.max()
