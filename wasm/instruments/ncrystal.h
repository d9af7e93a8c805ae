// Stands in for NCrystal's header. PowderN includes that always, but calls the library only for one of its materials.
#pragma once

ISOBIT_IMPORT("needLibrary") int isobit_need_library(const char* name);
#define ISOBIT_NO_NCRYSTAL(...) isobit_need_library("NCrystal")

typedef int ncrystal_info_t, ncrystal_atomdata_t;
#define ncrystal_atomdata_getfields ISOBIT_NO_NCRYSTAL
#define ncrystal_create_component_atomdata ISOBIT_NO_NCRYSTAL
#define ncrystal_create_info ISOBIT_NO_NCRYSTAL
#define ncrystal_info_getcomponent ISOBIT_NO_NCRYSTAL
#define ncrystal_info_gethkl ISOBIT_NO_NCRYSTAL
#define ncrystal_info_getnumberdensity ISOBIT_NO_NCRYSTAL
#define ncrystal_info_getstructure ISOBIT_NO_NCRYSTAL
#define ncrystal_info_getxsectabsorption ISOBIT_NO_NCRYSTAL
#define ncrystal_info_ncomponents ISOBIT_NO_NCRYSTAL
#define ncrystal_info_nhkl ISOBIT_NO_NCRYSTAL
#define ncrystal_info_nphases ISOBIT_NO_NCRYSTAL
#define ncrystal_unref ISOBIT_NO_NCRYSTAL
