// What TypeScript asks of gemmi about PDB and mmCIF files.
#include "model_reader.hpp"
#include "model_writer.hpp"

extern "C" {

EMSCRIPTEN_KEEPALIVE const char* readModel(bool isCif) {
  gemmi::PdbReadOptions options;
  // Otherwise molecules that share their chain's name and their numbers would be read as one.
  options.split_chain_on_ter = true;
  return reply(describeModel(parseModel(request, isCif, options)));
}

// The file's text is the attachment.
EMSCRIPTEN_KEEPALIVE const char* writeModel(bool asCif) {
  Fields fields;
  EditedModel edited = editModel(fields);
  attachment = asCif ? writeMmcif(std::move(edited), fields) : writePdb(std::move(edited));
  return reply("null");
}

}  // extern "C"
