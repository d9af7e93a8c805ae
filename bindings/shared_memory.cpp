// Memory that Node shares with a sidecar. It has no name: the sidecar inherits its descriptor, so nothing is left
// behind however either process ends.
#include <fcntl.h>
#include <napi.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string>

namespace {

// JavaScript copies in and out, and never holds a view that unmapping could leave dangling.
// A fresh array takes longer to fault in, 4 KiB at a time, than to fill. This is only advice.
void useHugePages(uint8_t* data, int64_t length) {
  constexpr uintptr_t PAGE = 2 << 20;
  const uintptr_t first = (uintptr_t(data) + PAGE - 1) & -PAGE, end = (uintptr_t(data) + length) & -PAGE;
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

class SharedMemory : public Napi::ObjectWrap<SharedMemory> {
 public:
  explicit SharedMemory(const Napi::CallbackInfo& info) : ObjectWrap(info) {
    const int64_t bytes = info[0].As<Napi::Number>().Int64Value();
    descriptor_ = memfd_create("isobit", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    // The seal stops the other side from shrinking the memory under this one's feet.
    const bool sized =
        descriptor_ >= 0 && ftruncate(descriptor_, bytes) == 0 && fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    void* const mapped = sized ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0) : MAP_FAILED;
    if (mapped == MAP_FAILED) {
      const std::string cause = strerror(errno);
      release();
      throw Napi::Error::New(info.Env(), "no shared memory: " + cause);
    }
    data_ = static_cast<uint8_t*>(mapped);
    size_ = bytes;
  }
  ~SharedMemory() override { release(); }

  static Napi::Function define(Napi::Env env) {
    return DefineClass(
        env, "SharedMemory",
        {InstanceAccessor<&SharedMemory::descriptor>("descriptor"), InstanceMethod<&SharedMemory::write>("write"),
         InstanceMethod<&SharedMemory::read>("read"), InstanceMethod<&SharedMemory::close>("close")});
  }

 private:
  // Both directions take an offset here and a Uint8Array.
  void transfer(const Napi::CallbackInfo& info, bool inward) {
    if (!info[1].IsTypedArray()) throw Napi::TypeError::New(info.Env(), "expected a Uint8Array");
    const int64_t offset = info[0].As<Napi::Number>().Int64Value();
    auto array = info[1].As<Napi::Uint8Array>();
    const int64_t length = array.ByteLength();
    if (offset < 0 || offset > size_ - length) throw Napi::RangeError::New(info.Env(), "outside the shared memory");
    if (length == 0) return;
    if (!inward) useHugePages(array.Data(), length);
    inward ? memcpy(data_ + offset, array.Data(), length) : memcpy(array.Data(), data_ + offset, length);
  }

  void write(const Napi::CallbackInfo& info) { transfer(info, true); }
  void read(const Napi::CallbackInfo& info) { transfer(info, false); }
  void close(const Napi::CallbackInfo&) { release(); }
  Napi::Value descriptor(const Napi::CallbackInfo& info) { return Napi::Number::New(info.Env(), descriptor_); }

  void release() {
    if (data_) munmap(data_, size_);
    if (descriptor_ >= 0) ::close(descriptor_);
    data_ = nullptr;
    size_ = 0;
    descriptor_ = -1;
  }

  int descriptor_ = -1;
  uint8_t* data_ = nullptr;
  int64_t size_ = 0;
};

Napi::Object initialise(Napi::Env env, Napi::Object exports) {
  exports.Set("SharedMemory", SharedMemory::define(env));
  return exports;
}

}  // namespace

NODE_API_MODULE(isobit, initialise)
