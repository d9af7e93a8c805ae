// What TypeScript asks of gemmi about PDB and mmCIF files.
#include "model_reader.hpp"
#include "model_writer.hpp"

extern "C" {

EMSCRIPTEN_KEEPALIVE const char* readModel(bool isCif, size_t skipped) {
  gemmi::PdbReadOptions options;
  // Otherwise molecules that share their chain's name and their numbers would be read as one.
  options.split_chain_on_ter = true;
  ModelSource source = parseModel(request, isCif, options);
  auto& models = source.structure.models;
  if (skipped < models.size()) std::swap(models[0], models[skipped]);
  return reply(describeModel(source));
}

// The file's text is the attachment.
EMSCRIPTEN_KEEPALIVE const char* writeModel(bool asCif) {
  Fields fields;
  EditedModel edited = editModel(fields);
  attachment = asCif ? writeMmcif(std::move(edited), fields) : writePdb(std::move(edited));
  return reply("null");
}

}  // extern "C"
