// A model's atoms, links and TLS groups for ts/structure/formats/model-reader.ts, which has their types.
#pragma once
#include "exchange.hpp"
#include "model_source.hpp"

inline json::Text describeLetter(char letter) { return json::string(letter > ' ' ? std::string(1, letter) : ""); }

inline json::Text describeTransform(const gemmi::Transform& transform) {
  const auto& m = transform.mat;
  const std::array rotation{m[0][0], m[0][1], m[0][2], m[1][0], m[1][1], m[1][2], m[2][0], m[2][1], m[2][2]};
  const std::array translation{transform.vec.x, transform.vec.y, transform.vec.z};
  return json::object(
      {{"rotation", json::array(rotation, json::number)}, {"translation", json::array(translation, json::number)}});
}

inline json::Text describeAddress(const gemmi::AtomAddress& address, const std::string& image) {
  return json::object({{"chain", json::string(address.chain_name)},
                       {"number", std::to_string(address.res_id.seqid.num.value)},
                       {"insertion", describeLetter(address.res_id.seqid.icode)},
                       {"name", json::string(address.res_id.name)},
                       {"atom", json::string(address.atom_name)},
                       {"altloc", describeLetter(address.altloc)},
                       {"image", json::string(image)}});
}

inline json::Text describeLink(const gemmi::Connection& link) {
  const char* const KINDS[] = {"covalent", "disulfide", "hydrogen", "metal", "unknown"};
  const std::string own = link.asu == gemmi::Asu::Any ? "" : "1_555";
  std::string other = own;
  if (link.asu == gemmi::Asu::Different) {
    other = std::to_string(link.reported_sym[0]) + '_';
    for (int axis = 1; axis <= 3; ++axis) other += char('5' + link.reported_sym[axis]);
  }
  return json::object(
      {{"kind", json::string(KINDS[link.type])},
       {"ends", '[' + describeAddress(link.partner1, own) + ',' + describeAddress(link.partner2, other) + ']'},
       {"distance", json::number(link.reported_distance)},
       {"id", json::string(link.link_id)}});
}

inline json::Text describeCisPeptide(const gemmi::CisPep& cis) {
  return json::object(
      {{"ends", '[' + describeAddress(cis.partner_c, "") + ',' + describeAddress(cis.partner_n, "") + ']'},
       {"omega", json::number(cis.reported_angle)}});
}

inline json::Text describeSelection(const gemmi::TlsGroup::Selection& selection) {
  const auto number = [](gemmi::SeqId id) { return id.num ? std::to_string(*id.num) : "null"; };
  return json::object({{"chain", json::string(selection.chain)},
                       {"first", number(selection.res_begin)},
                       {"last", number(selection.res_end)},
                       {"details", json::string(selection.details)}});
}

inline json::Text describeTlsGroup(const gemmi::TlsGroup& group) {
  const auto matrix = [](const gemmi::Mat33& m) {
    return json::array(std::array{m[0][0], m[0][1], m[0][2], m[1][0], m[1][1], m[1][2], m[2][0], m[2][1], m[2][2]},
                       json::number);
  };
  return json::object(
      {{"selections", json::array(group.selections, describeSelection)},
       {"origin", json::array(std::array{group.origin.x, group.origin.y, group.origin.z}, json::number)},
       {"t", matrix(group.T.as_mat33())},
       {"l", matrix(group.L.as_mat33())},
       {"s", matrix(group.S)}});
}

// Its name, conformation and element go in the reply with bars between them, and its numbers in the attachment.
inline json::Text describeAtom(const gemmi::Atom& atom) {
  const auto& u = atom.aniso;
  const double numbers[] = {atom.pos.x, atom.pos.y, atom.pos.z, atom.occ, atom.b_iso, double(atom.charge),
                            u.u11,      u.u22,      u.u33,      u.u12,    u.u13,      u.u23};
  attachment.append(reinterpret_cast<const char*>(numbers), sizeof numbers);
  std::string names = atom.name;
  names.append({'|', atom.altloc_or(' '), '|'}).append(atom.element.name());
  return json::string(names);
}

inline json::Text describeResidue(const gemmi::Residue& residue) {
  return json::object({{"number", std::to_string(residue.seqid.num ? *residue.seqid.num : 0)},
                       {"insertion", describeLetter(residue.seqid.icode)},
                       {"name", json::string(residue.name)},
                       {"hetero", json::boolean(residue.het_flag == 'H')},
                       {"atoms", json::array(residue.atoms, describeAtom)}});
}

inline json::Text describeChain(const gemmi::Chain& chain) {
  return json::object(
      {{"chain", json::string(chain.name)}, {"residues", json::array(chain.residues, describeResidue)}});
}

inline json::Text describeModel(const ModelSource& source) {
  const gemmi::Structure& structure = source.structure;
  std::vector<gemmi::Transform> copies;
  for (const gemmi::NcsOp& op : structure.ncs)
    if (!op.given) copies.push_back(op.tr);
  const auto* tls = structure.meta.get_tls_groups();
  return json::object(
      {{"chains", structure.models.empty() ? "[]" : json::array(structure.models[0].chains, describeChain)},
       {"models", json::number(structure.models.size())},
       {"hasReflections", json::boolean(source.hasReflections)},
       {"cell", describeCell(structure.cell)},
       {"spaceGroup", json::string(structure.spacegroup_hm)},
       {"fractional", structure.cell.explicit_matrices ? describeTransform(structure.cell.frac) : "null"},
       {"copies", json::array(copies, describeTransform)},
       {"links", json::array(structure.connections, describeLink)},
       {"cisPeptides", json::array(structure.cispeps, describeCisPeptide)},
       {"tls", tls ? json::array(*tls, describeTlsGroup) : "[]"},
       {"method", json::string(structure.get_info("_exptl.method"))}});
}
