// What TypeScript asks of gemmi about symmetry, scattering and MTZ headers. Only text that gemmi parsed, tables and
// integers come back, and nothing that went through libm is used unrounded.
#include <gemmi/c4322.hpp>
#include <gemmi/fprime.hpp>
#include <gemmi/it92.hpp>
#include <gemmi/mtz.hpp>
#include <gemmi/neutron92.hpp>
#include <gemmi/seqalign.hpp>
#include <gemmi/symmetry.hpp>

#include "exchange.hpp"

namespace {

json::Text describeRotation(const gemmi::Op::Rot& rotation) {
  std::vector<double> elements;
  for (const auto& row : rotation)
    for (int element : row) elements.push_back(double(element) / gemmi::Op::DEN);
  return json::array(elements, json::number);
}

json::Text describeOperator(const gemmi::Op& op) {
  return json::object({{"rotation", describeRotation(op.rot)},
                       {"translation", json::array(op.tran, json::number)},
                       {"triplet", json::string(op.triplet())}});
}

json::Text describeGroup(const gemmi::SpaceGroup* group) {
  if (!group) return "null";
  const gemmi::GroupOps ops = group->operations();
  std::vector<gemmi::Op> all;
  for (gemmi::Op op : ops) all.push_back(op);
  return json::object({{"name", json::string(group->ext == 'H' ? group->hm : group->xhm())},
                       {"mtzName", json::string(group->pdb_name())},
                       {"number", json::number(group->number)},
                       {"ccp4", json::number(group->ccp4)},
                       {"centring", json::string({group->centring_type()})},
                       {"pointGroup", json::string(group->point_group_hm())},
                       {"laueClass", json::string(group->laue_str())},
                       {"sohncke", json::boolean(group->is_sohncke())},
                       {"enantiomorphic", json::boolean(group->is_enantiomorphic())},
                       {"standard", json::boolean(group->is_reference_setting())},
                       {"primitiveOperators", json::number(ops.sym_ops.size())},
                       {"operators", json::array(all, describeOperator)},
                       {"asuKind", json::number(gemmi::ReciprocalAsu(group).idx)},
                       {"fromStandard", describeRotation(group->basisop().rot)}});
}

json::Text describeColumn(const gemmi::Mtz::Column& column) {
  return json::object({{"label", json::string(column.label)},
                       {"type", json::string({column.type})},
                       {"dataset", json::number(column.dataset_id)}});
}

json::Text describeDataset(const gemmi::Mtz::Dataset& dataset) {
  return json::object({{"id", json::number(dataset.id)},
                       {"name", json::string(dataset.dataset_name)},
                       {"cell", describeCell(dataset.cell)},
                       {"wavelength", json::number(dataset.wavelength)}});
}

// A long sweep has a million words of batch headers, which go in the attachment: a batch's integers, then its floats.
json::Text describeBatch(const gemmi::Mtz::Batch& batch) {
  attachment.append(reinterpret_cast<const char*>(batch.ints.data()), 4 * batch.ints.size());
  attachment.append(reinterpret_cast<const char*>(batch.floats.data()), 4 * batch.floats.size());
  return '[' + std::to_string(batch.number) + ',' + std::to_string(batch.ints.size()) + ',' +
         std::to_string(batch.floats.size()) + ']';
}

}  // namespace

extern "C" {

// Catching in C++ would need a second build of its library. The host throws instead, and drops this instance.
__attribute__((import_module("host"), import_name("fail"), noreturn)) void hostFail(const char* message);
// Emscripten 3.1.6 aborts in its own.
void* __wrap___cxa_allocate_exception(size_t size) { return malloc(size); }
void __wrap___cxa_throw(std::exception* thrown, void*, void*) { hostFail(thrown->what()); }

EMSCRIPTEN_KEEPALIVE char* reserveRequest(size_t size) {
  request.resize(size);
  attachment.clear();
  return request.data();
}

// Bytes that go with the last reply.
EMSCRIPTEN_KEEPALIVE const char* attachmentStart() { return attachment.data(); }
EMSCRIPTEN_KEEPALIVE size_t attachmentSize() { return attachment.size(); }

// A Hermann–Mauguin symbol or a CCP4 number. The angles tell rhombohedral from hexagonal axes.
EMSCRIPTEN_KEEPALIVE const char* groupByName(double alpha, double gamma) {
  return reply(describeGroup(gemmi::find_spacegroup_by_name(request, alpha, gamma)));
}

// Triplets such as -x,y+1/2,-z with a semicolon between them.
EMSCRIPTEN_KEEPALIVE const char* groupByOperators() {
  std::vector<gemmi::Op> ops;
  for (const std::string& triplet : gemmi::split_str(request, ';')) ops.push_back(gemmi::parse_triplet(triplet));
  return reply(describeGroup(gemmi::find_spacegroup_by_ops(gemmi::split_centering_vectors(ops))));
}

// Scattering factors in the attachment, as a1…a5 and b1…b5 of five Gaussians for each atomic number up to 98. The
// request is `x-ray` (International Tables C, 6.1.1.4), `electron` (4.3.2.2) or `neutron` (Sears, 1992). For neutrons
// row 0 is deuterium's.
EMSCRIPTEN_KEEPALIVE const char* formFactors() {
  for (int number = 0; number < 99; ++number) {
    std::array<float, 10> row{};
    if (request == "neutron") {
      row[0] = gemmi::Neutron92<float>::data[number ? number : int(gemmi::El::D)];
    } else if (request == "electron") {
      row = gemmi::C4322<float>::data[number].coefs;
    } else {
      const auto& xray = gemmi::IT92<float>::data[number];
      for (int g = 0; g < 4; ++g) row[g] = xray.a(g), row[5 + g] = xray.b(g);
      row[4] = xray.c();
    }
    attachment.append(reinterpret_cast<const char*>(row.data()), sizeof row);
  }
  return reply("null");
}

// f′ and f″ at an energy in eV. They have been through libm, so the caller rounds them.
EMSCRIPTEN_KEEPALIVE const char* dispersion(int number, double energy) {
  std::array<double, 2> terms{};
  gemmi::cromer_liberman_for_array(number, 1, &energy, &terms[0], &terms[1]);
  return reply(json::array(terms, json::number));
}

// The request has two lines of residue names, and the reply is their alignment as a CIGAR string.
EMSCRIPTEN_KEEPALIVE const char* alignSequences() {
  const std::vector<std::string> lines = gemmi::split_str(request, '\n');
  gemmi::AlignmentScoring scoring = *gemmi::AlignmentScoring::blosum62();
  // Residues outside the table, such as nucleotides, score like an average amino acid.
  scoring.match = 5, scoring.mismatch = -2;
  const auto first = gemmi::split_str(lines.at(0), ' '), second = gemmi::split_str(lines.at(1), ' ');
  return reply(json::string(gemmi::align_string_sequences(first, second, {}, &scoring).cigar_str()));
}

// The tabulated settings that differ from the named one only in their translations, itself included.
EMSCRIPTEN_KEEPALIVE const char* similarGroups() {
  const gemmi::GroupOps own = gemmi::get_spacegroup_by_name(request).operations();
  std::vector<const gemmi::SpaceGroup*> found;
  for (const gemmi::SpaceGroup& group : gemmi::spacegroup_tables::main) {
    if (!group.is_sohncke()) continue;
    const gemmi::GroupOps ops = group.operations();
    if (ops.has_same_centring(own) && ops.has_same_rotations(own)) found.push_back(&group);
  }
  return reply(json::array(found, describeGroup));
}

// The records that follow an MTZ file's rows. The rows themselves are never copied here.
EMSCRIPTEN_KEEPALIVE const char* mtzHeader() {
  gemmi::Mtz mtz;
  gemmi::MemoryStream stream(request.data(), request.size());
  mtz.header_offset = 1;
  mtz.read_main_headers(stream, nullptr);
  mtz.read_history_and_batch_headers(stream);
  return reply(json::object({{"title", json::string(mtz.title)},
                             {"rows", json::number(mtz.nreflections)},
                             {"cell", describeCell(mtz.cell)},
                             {"groupName", json::string(mtz.spacegroup_name)},
                             {"operators", json::array(mtz.symops, describeOperator)},
                             {"missing", json::number(mtz.valm)},
                             {"columns", json::array(mtz.columns, describeColumn)},
                             {"datasets", json::array(mtz.datasets, describeDataset)},
                             {"batches", json::array(mtz.batches, describeBatch)},
                             {"history", json::array(mtz.history, json::string)}}));
}

}  // extern "C"
