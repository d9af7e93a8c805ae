// Puts a model from ts/structure/formats/model-writer.ts in the place of the one that its source file held.
#pragma once
#include <gemmi/align.hpp>
#include <gemmi/atof.hpp>
#include <gemmi/polyheur.hpp>
#include <gemmi/to_cif.hpp>
#include <gemmi/to_mmcif.hpp>
#include <gemmi/to_pdb.hpp>
#include <map>
#include <sstream>

#include "exchange.hpp"
#include "model_source.hpp"

// An atom's numbers come as whole multiples of one part in this many, which are quicker to write and to read.
constexpr double ATOM_PARTS = 1e4;

// The request, as fields that each end in a zero byte. A list starts with its length.
class Fields {
  const char* next = request.data();

 public:
  std::string text() {
    std::string field = next;
    next += field.size() + 1;
    return field;
  }
  // NaN for a field that is no number.
  double number() {
    const char* const end = next + std::strlen(next);
    double value = NAN;
    gemmi::fast_from_chars(next, end, value);
    next = end + 1;
    return value;
  }
  int integer() { return int(number()); }
  char letter(char none) {
    const char first = *next;
    next += std::strlen(next) + 1;
    return first ? first : none;
  }

  gemmi::AtomAddress residue() {
    gemmi::AtomAddress address;
    address.chain_name = text();
    address.res_id.seqid.num = integer();
    address.res_id.seqid.icode = letter(' ');
    address.res_id.name = text();
    return address;
  }

  gemmi::Atom atom() {
    gemmi::Atom atom;
    atom.name = text();
    atom.altloc = letter('\0');
    atom.element = gemmi::Element(text());
    atom.charge = integer();
    for (double* value : {&atom.pos.x, &atom.pos.y, &atom.pos.z}) *value = number() / ATOM_PARTS;
    auto& u = atom.aniso;
    for (float* value : {&atom.occ, &atom.b_iso, &u.u11, &u.u22, &u.u33, &u.u12, &u.u13, &u.u23})
      *value = number() / ATOM_PARTS;
    return atom;
  }

  gemmi::Connection link() {
    gemmi::Connection link;
    link.name = text();
    link.type = gemmi::Connection::Type(integer());
    link.asu = gemmi::Asu(integer());
    link.link_id = text();
    for (gemmi::AtomAddress* end : {&link.partner1, &link.partner2}) {
      *end = residue();
      end->atom_name = text();
      end->altloc = letter('\0');
    }
    return link;
  }
};

struct EditedModel : ModelSource {
  // Whether the residues are exactly the source's, so that its entities and its schemes of numbering still hold.
  bool sameResidues = true;
};

// Each residue keeps the labels and the entity that it has in the source.
inline void replaceAtoms(EditedModel& edited, Fields& fields) {
  const auto keyOf = [](const std::string& chain, const gemmi::ResidueId& id) { return chain + '/' + id.str(); };
  std::map<std::string, const gemmi::Residue*> known;
  if (!edited.structure.models.empty())
    for (const gemmi::Chain& chain : edited.structure.models[0].chains)
      for (const gemmi::Residue& residue : chain.residues) known[keyOf(chain.name, residue)] = &residue;

  gemmi::Model model(1);
  const size_t count = fields.integer();
  edited.sameResidues = count == known.size();
  for (size_t r = 0; r < count; ++r) {
    const gemmi::AtomAddress address = fields.residue();
    const auto found = known.find(keyOf(address.chain_name, address.res_id));
    edited.sameResidues &= found != known.end();
    gemmi::Residue residue = found == known.end() ? gemmi::Residue(address.res_id) : found->second->empty_copy();
    residue.het_flag = fields.letter('A');
    for (int atoms = fields.integer(); atoms > 0; --atoms) residue.atoms.push_back(fields.atom());
    if (model.chains.empty() || model.chains.back().name != address.chain_name)
      model.chains.emplace_back(address.chain_name);
    model.chains.back().residues.push_back(std::move(residue));
  }
  edited.structure.models = {std::move(model)};
}

// Hydrogen bonds are no part of a model's links, so the source's stay.
inline void replaceLinks(gemmi::Structure& structure, Fields& fields) {
  gemmi::vector_remove_if(structure.connections,
                          [](const auto& link) { return link.type != gemmi::Connection::Hydrog; });
  const int links = fields.integer();
  for (int n = 0; n < links; ++n) structure.connections.insert(structure.connections.begin() + n, fields.link());
  structure.cispeps.resize(fields.integer());
  for (gemmi::CisPep& cis : structure.cispeps) {
    cis = {};
    cis.partner_c = fields.residue();
    cis.partner_n = fields.residue();
    cis.model_num = 1;
    cis.reported_angle = fields.number();
  }
}

inline void replaceCrystal(gemmi::Structure& structure, Fields& fields) {
  std::array<double, 6> cell;
  for (double& value : cell) value = fields.number();
  const std::string group = fields.text();
  if (group != structure.spacegroup_hm) structure.info.erase("_cell.Z_PDB");
  structure.cell = gemmi::UnitCell(cell);
  structure.spacegroup_hm = group;
  // The copies that these operators stood for are among the atoms.
  for (gemmi::NcsOp& op : structure.ncs) op.given = true;
  structure.has_origx = false;
  structure.origx = {};
  structure.setup_cell_images();
  // This has gemmi write SCALE records.
  structure.cell.explicit_matrices = structure.cell.is_crystal();
}

// A model is usually written in both formats, one after the other, so the last source stays parsed.
inline const ModelSource& parsedSource(std::string text, bool isCif) {
  static std::string lastText;
  static ModelSource last;
  if (text != lastText || text.empty()) {
    last = parseModel(text, isCif);
    lastText = std::move(text);
  }
  return last;
}

inline EditedModel editModel(Fields& fields) {
  const bool isCif = fields.integer();
  EditedModel edited{parsedSource(fields.text(), isCif)};
  gemmi::Structure& structure = edited.structure;
  const bool hadEntities = !structure.entities.empty();
  gemmi::setup_entities(structure);
  replaceAtoms(edited, fields);
  replaceLinks(structure, fields);
  replaceCrystal(structure, fields);
  gemmi::setup_entities(structure);
  edited.sameResidues &= isCif && hadEntities;
  return edited;
}

inline std::string writePdb(EditedModel edited) {
  gemmi::shorten_ccd_codes(edited.structure);
  gemmi::PdbWriteOptions options;
  options.use_linkr = true;
  options.cryst1_record = edited.structure.cell.is_crystal();
  return gemmi::make_pdb_string(edited.structure, options);
}

// A dictionary's identifiers have no punctuation, as gemmi's names for entities do. Entities without atoms are dropped.
inline void numberEntities(gemmi::Structure& structure) {
  const gemmi::Model& model = structure.models[0];
  for (gemmi::Entity& entity : structure.entities)
    gemmi::vector_remove_if(entity.subchains, [&](const std::string& id) { return model.get_subchain(id).empty(); });
  gemmi::vector_remove_if(structure.entities, [](const gemmi::Entity& entity) { return entity.subchains.empty(); });
  int number = 0;
  for (gemmi::Entity& entity : structure.entities) entity.name = std::to_string(++number);
}

// A polymer whose file gave no sequence has that of its residues. Of two types in one place, the first counts.
inline void completeSequences(gemmi::Structure& structure) {
  for (gemmi::Entity& entity : structure.entities)
    if (entity.entity_type == gemmi::EntityType::Polymer && entity.full_sequence.empty())
      entity.full_sequence = structure.models[0].get_subchain(entity.subchains[0]).extract_sequence();
}

// The program that wrote the file follows those that its source names.
inline void appendSoftware(gemmi::cif::Block& block, std::map<std::string, std::string> own) {
  if (!block.has_tag("_software.name")) block.init_mmcif_loop("_software.", {"pdbx_ordinal", "name"});
  gemmi::cif::Table table = block.find_mmcif_category("_software.");
  table.ensure_loop();
  gemmi::cif::Loop& loop = *table.get_loop();
  own["_software.pdbx_ordinal"] = std::to_string(loop.length() + 1);
  for (const auto& [tag, value] : own)
    if (!loop.has_tag(tag)) loop.add_columns({tag}, "?");
  const size_t start = loop.values.size();
  loop.values.resize(start + loop.width(), "?");
  for (const auto& [tag, value] : own) loop.values[start + loop.find_tag(tag)] = value;
}

// After the model, the fields are the starts of the categories to drop, and the tags and values of `_software`.
inline std::string writeMmcif(EditedModel edited, Fields& fields) {
  gemmi::Structure& structure = edited.structure;
  gemmi::cif::Block& block = edited.block;
  gemmi::MmcifOutputGroups groups(!edited.sameResidues);
  groups.atoms = groups.group_pdb = groups.atom_type = groups.conn = groups.cis = groups.ncs = true;
  groups.cell = groups.symmetry = groups.scale = structure.cell.is_crystal();
  if (!edited.sameResidues) {
    block.items.clear();
    numberEntities(structure);
    completeSequences(structure);
    // gemmi would write a date of deposition without the status that the dictionary requires beside it.
    groups.database_status = false;
    gemmi::assign_label_seq_id(structure, true);
  }
  for (const char* remade : {"_atom_sites.", "_cell.", "_symmetry.", "_struct_mon_prot_cis."})
    block.find_mmcif_category(remade).erase();
  gemmi::update_mmcif_block(structure, block, groups);

  for (int dropped = fields.integer(); dropped > 0; --dropped) {
    const std::string start = fields.text();
    for (const std::string& category : block.get_mmcif_category_names())
      if (gemmi::istarts_with(category, start)) block.find_mmcif_category(category).erase();
  }
  std::map<std::string, std::string> software;
  for (int tags = fields.integer(); tags > 0; --tags) {
    const std::string tag = "_software." + fields.text();
    software[tag] = fields.text();
  }
  if (!software.empty()) appendSoftware(block, software);

  gemmi::cif::WriteOptions options;
  options.misuse_hash = true;
  std::ostringstream text;
  gemmi::cif::write_cif_block_to_stream(text, block, options);
  return text.str();
}
