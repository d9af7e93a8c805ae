// Hands numbered tasks to whichever threads are there, for WebAssembly and the native build.
#pragma once

#include "core/device.hpp"

namespace isobit {

// `Futex` has static wait(i32* word, i32 whileEqualTo), which may return early, and wake(i32* word).
// Workers may join at any time, and the submitting thread works too, so nothing waits for a thread to start.
template <class Futex>
class TaskPool {
 public:
  void run(i32 count, device::Task task, const void* context) {
    task_ = task;
    context_ = context;
    count_ = count;
    __atomic_store_n(&unfinished_, count, __ATOMIC_SEQ_CST);
    __atomic_store_n(&unclaimed_, count, __ATOMIC_SEQ_CST);
    if (count > 1) Futex::wake(&unclaimed_);
    while (runOne(0)) continue;
    while (const i32 left = __atomic_load_n(&unfinished_, __ATOMIC_SEQ_CST)) Futex::wait(&unfinished_, left);
  }

  // A worker's loop. Workers are numbered from 1.
  [[noreturn]] void serve(u32 worker) {
    for (;;) {
      while (runOne(worker)) continue;
      Futex::wait(&unclaimed_, 0);
    }
  }

  // Also called for a worker that died in a task.
  void finishOne() {
    if (__atomic_sub_fetch(&unfinished_, 1, __ATOMIC_SEQ_CST) == 0) Futex::wake(&unfinished_);
  }

 private:
  bool runOne(u32 worker) {
    i32 left = __atomic_load_n(&unclaimed_, __ATOMIC_SEQ_CST);
    do {
      if (left == 0) return false;
    } while (!__atomic_compare_exchange_n(&unclaimed_, &left, left - 1, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    // A claim keeps its job alive, so only now are the job's fields safe to read.
    task_(context_, count_ - left, worker);
    finishOne();
    return true;
  }

  i32 unclaimed_ = 0, unfinished_ = 0, count_ = 0;
  device::Task task_ = nullptr;
  const void* context_ = nullptr;
};

}  // namespace isobit
