// The text of a PDB or mmCIF file as gemmi's structure.
#pragma once
#include <gemmi/cif.hpp>
#include <gemmi/mmcif.hpp>
#include <gemmi/modify.hpp>
#include <gemmi/numb.hpp>
#include <gemmi/pdb.hpp>

#include "json.hpp"

struct ModelSource {
  gemmi::Structure structure;
  // Of an mmCIF file, the block with the atoms. It is empty for a PDB file.
  gemmi::cif::Block block;
  bool hasReflections = false;
};

// gemmi finds no atoms without these columns, which some programs leave out.
inline void completeAtomSites(gemmi::cif::Block& block) {
  gemmi::cif::Table sites = block.find_mmcif_category("_atom_site.");
  sites.ensure_loop();
  for (const char* tag :
       {"_atom_site.id", "_atom_site.type_symbol", "_atom_site.label_alt_id", "_atom_site.label_asym_id"})
    if (!sites.get_loop()->has_tag(tag)) sites.get_loop()->add_columns({tag}, ".");
}

// gemmi reads displacement tensors only as U.
inline void convertTensorsToU(gemmi::cif::Block& block) {
  for (const std::string element : {"[1][1]", "[2][2]", "[3][3]", "[1][2]", "[1][3]", "[2][3]"}) {
    gemmi::cif::Column column = block.find_values("_atom_site_anisotrop.B" + element);
    if (!column || block.has_tag("_atom_site_anisotrop.U" + element)) return;
    *column.get_tag() = "_atom_site_anisotrop.U" + element;
    for (std::string& value : column) value = json::number(gemmi::cif::as_number(value) / gemmi::u_to_b());
  }
}

inline gemmi::Structure structureOfBlock(gemmi::cif::Block& block) {
  completeAtomSites(block);
  convertTensorsToU(block);
  // gemmi looks up every entity's polymer type and catches the misses, but this module cannot catch. So the column is
  // hidden from it, and the types follow from the residues.
  gemmi::cif::Column types = block.find_values("_entity_poly.type");
  if (types) *types.get_tag() = "_entity_poly.hidden";
  gemmi::Structure structure = gemmi::make_structure_from_block(block);
  if (types) *types.get_tag() = "_entity_poly.type";
  gemmi::store_deuterium_as_fraction(structure, false);
  return structure;
}

inline ModelSource parseModel(const std::string& text, bool isCif, gemmi::PdbReadOptions options = {}) {
  ModelSource source;
  if (!isCif) {
    source.structure = gemmi::read_pdb_string(text, "model", options);
    return source;
  }
  gemmi::cif::Document document = gemmi::cif::read_memory(text.data(), text.size(), "text");
  for (gemmi::cif::Block& block : document.blocks) {
    source.hasReflections |= block.has_tag("_refln.index_h");
    if (!block.has_tag("_atom_site.Cartn_x")) continue;
    source.structure = structureOfBlock(block);
    source.block = std::move(block);
    break;
  }
  return source;
}
