// The resident tables of restraints and of contacts. ts/structure/restraints/engines.ts describes each array.
#pragma once

#include "calls/structure/restraints.hpp"
#include "structure/restraints/checked.hpp"
#include "structure/restraints/terms.hpp"

namespace isobit::restraints {

struct Tables {
  Index count, slotCount;
  Span<const i32> kinds, starts, slotAtoms, atomStarts, atomSlots;
  Span<Slot> slots;

  // `refined` atoms have restraints; the riding hydrogens after them have none.
  Tables(const calls::RestraintTables& call, Index refined)
      : kinds(call.kinds()),
        starts(call.starts(kinds.size + 1)),
        slotAtoms(call.slotAtoms()),
        atomStarts(call.atomStarts(refined + 1)),
        atomSlots(call.atomSlots(slotAtoms.size)) {
    count = recordsIn(kinds, 1), slotCount = recordsIn(slotAtoms, 1);
    require(refined > 0 || slotCount == 0, "restraints need atoms");
    slots = {reinterpret_cast<Slot*>(call.slots(i64(SLOT_FLOATS) * slotCount).data), slotCount};
  }
};

// Each pair is listed under both its atoms, so an atom gathers its whole gradient from its own rows.
// Row i holds atom i's repulsions, with their limits; row atoms + i holds its neighbours in B, with their weights.
struct Contacts {
  Index atoms, count;
  Span<const i32> starts, partners;
  Span<const f32> values;

  explicit Contacts(const calls::AtomContacts& call)
      : starts(call.contactStarts()), partners(call.contactAtoms()), values(call.contactValues(partners.size)) {
    require(starts.size % 2 == 1, "contactStarts has two rows for each atom");
    atoms = starts.size / 2, count = partners.size;
  }
};

}  // namespace isobit::restraints
