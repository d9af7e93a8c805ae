#include "file_loader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>
#include <thread>

namespace isobit {
namespace {

void readPiece(const device::FileRange& piece, u8* host) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int file = open(piece.path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  int cause = file < 0 ? errno : 0;
  u64 done = 0;
  while (cause == 0 && done < piece.length) {
    const ssize_t got = pread(file, host + done, piece.length - done, piece.offset + done);
    if (got == 0) break;
    if (got < 0 && errno != EINTR) cause = errno;
    done += greater<ssize_t>(got, 0);
  }
  if (file >= 0) close(file);
  if (cause != 0) throw DataError(piece.path + ": " + std::generic_category().message(cause));
  if (done < piece.length)
    throw DataError(piece.path + ": truncated: it ends before byte " + std::to_string(piece.offset + done + 1));
}

}  // namespace

void FileLoader::load(void* buffer, std::vector<device::FileRange> ranges) {
  await(buffer);
  Load load;
  for (const auto& range : ranges) {
    // Equal pieces, rather than full ones and a remnant.
    const u64 count = (range.length + PIECE_BYTES - 1) / PIECE_BYTES,
              size = count ? (range.length + count - 1) / count : 0;
    for (u64 done = 0; done < range.length; done += size)
      load.pieces.push_back(
          {range.path, range.offset + done, lesser(size, range.length - done), range.destination + done});
  }
  if (load.pieces.empty()) return;
  for (; threadsStarted_ < threads_; ++threadsStarted_) std::thread(&FileLoader::work, this, threadsStarted_).detach();
  const std::lock_guard lock(mutex_);
  loads_[buffer] = std::move(load);
  queue_.push_back(static_cast<u8*>(buffer));
  queued_.notify_all();
}

void FileLoader::await(const void* buffer) {
  std::unique_lock lock(mutex_);
  const auto found = loads_.find(buffer);
  if (found == loads_.end()) return;
  const Load& load = found->second;
  if (std::erase(queue_, buffer)) queue_.push_front(static_cast<u8*>(const_cast<void*>(buffer)));
  finished_.wait(lock, [&] { return load.started == load.pieces.size() && load.running == 0; });
  // A failure stays with the buffer, whose bytes are undefined.
  if (load.failure) std::rethrow_exception(load.failure);
  loads_.erase(found);
}

void FileLoader::cancel(const void* buffer) noexcept {
  std::unique_lock lock(mutex_);
  const auto found = loads_.find(buffer);
  if (found == loads_.end()) return;
  std::erase(queue_, buffer);
  finished_.wait(lock, [&] { return found->second.running == 0; });
  loads_.erase(found);
}

void FileLoader::work(u32 thread) {
  std::unique_lock lock(mutex_);
  for (;;) {
    queued_.wait(lock, [&] { return !queue_.empty(); });
    u8* const buffer = queue_.front();
    Load& load = loads_.at(buffer);
    const std::size_t index = load.started++;
    if (load.started == load.pieces.size()) queue_.pop_front();
    ++load.running;
    lock.unlock();

    const device::FileRange& piece = load.pieces[index];
    std::exception_ptr failure;
    try {
      deliver_(thread, buffer + piece.destination, piece.length, [&](u8* host) { readPiece(piece, host); });
    } catch (...) {
      failure = std::current_exception();
    }

    lock.lock();
    if (failure && index < load.firstFailed) {
      load.firstFailed = index;
      load.failure = failure;
    }
    if (--load.running == 0) finished_.notify_all();
  }
}

}  // namespace isobit
