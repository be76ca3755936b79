// A device for ROCr's model interface, version 0.4, that completes every packet and runs nothing.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <list>
#include <mutex>
#include <set>
#include <thread>

namespace {

// The addresses are the device's, and so are offsets into the aperture.
struct QueueInfo {
  uint64_t ring, write_index, read_index;
  uint64_t* doorbell;
  uint32_t ring_bytes, type;
};

struct Queue {
  QueueInfo info;
  // It shows in /proc/PID/fd, where a test can count the queues of a confined process.
  int marker = memfd_create("hardware-queue", MFD_CLOEXEC);
};

// An AQL packet, of whatever kind.
struct Packet {
  std::atomic<uint16_t> header;
  char body[54];
  uint64_t completion_signal;
};
static_assert(sizeof(Packet) == 64);

// amd_signal_t.
struct Signal {
  int64_t kind;
  std::atomic<int64_t> value;
  uint64_t event[2];
  uint64_t start_ticks, end_ticks;
};

constexpr uint16_t kInvalidPacket = 1, kTypeBits = 0xFF;

char* aperture;
// Never destroyed, as the device's thread runs until the process ends.
auto& guard = *new std::mutex;
auto& queues = *new std::list<Queue>;

template <class T>
T& at(uint64_t address) {
  return *reinterpret_cast<T*>(aperture + address);
}

bool complete_next_packet(const QueueInfo& queue) {
  auto& read_index = at<std::atomic<uint64_t>>(queue.read_index);
  if (read_index >= at<std::atomic<uint64_t>>(queue.write_index)) return false;
  auto& packet = at<Packet>(queue.ring + read_index * sizeof(Packet) % queue.ring_bytes);
  if ((packet.header & kTypeBits) == kInvalidPacket) return false;
  const uint64_t signal_address = packet.completion_signal;
  packet.header = kInvalidPacket;
  ++read_index;
  if (signal_address) {
    auto& signal = at<Signal>(signal_address);
    // The runtime complains of a zero, and has no clock by which to read any other number.
    signal.start_ticks = signal.end_ticks = 1;
    --signal.value;
  }
  return true;
}

void serve() {
  for (;; usleep(2000)) {
    std::lock_guard lock(guard);
    for (const Queue& queue : queues) {
      while (complete_next_packet(queue.info)) continue;
    }
  }
}

std::set<int> threads() {
  std::set<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/task")) {
    found.insert(std::stoi(entry.path().filename()));
  }
  return found;
}

// The runtime's next two threads wait for interrupts. This device has none, so they would poll, and
// take two cores in each process. A signal makes them sleep for most of the time.
void slow_down_polling(std::set<int> earlier) {
  earlier.insert(gettid());
  std::set<int> polling;
  for (std::signal(SIGURG, [](int) { usleep(19'500); });; usleep(20'000)) {
    for (int thread : polling.size() < 2 ? threads() : std::set<int>()) {
      if (polling.size() < 2 && !earlier.count(thread)) polling.insert(thread);
    }
    for (int thread : polling) tgkill(getpid(), thread, SIGURG);
  }
}

// Just before `create`, ROCr zeroes a new array for a number of nodes that it never set, which can
// be billions, and take ten seconds. An array so large comes from the kernel, and is zero already.
thread_local bool skips_large_fills;
constexpr size_t kLargeFillBytes = 64 << 20;

void* create() {
  skips_large_fills = false;
  std::thread(serve).detach();
  std::thread(slow_down_polling, threads()).detach();
  return &queues;
}

void set_aperture(void*, void* base, uint64_t) { aperture = static_cast<char*>(base); }

Queue* register_queue(void*, const QueueInfo* info) {
  std::lock_guard lock(guard);
  return &queues.emplace_back(Queue{*info});
}

void destroy_queue(void*, Queue* queue) {
  std::lock_guard lock(guard);
  close(queue->marker);
  queues.remove_if([&](const Queue& other) { return &other == queue; });
}

void ignore() {}

}  // namespace

extern "C" void* __memset_chk(void*, int, size_t, size_t);

// /etc/ld.so.preload puts this in the place of the C library's.
extern "C" void* memset(void* start, int value, size_t bytes) noexcept {
  if (bytes >= kLargeFillBytes && skips_large_fills) return start;
  return __memset_chk(start, value, bytes, bytes);
}

extern "C" const void* get_hsakmt_model_functions() {
  static const struct {
    uint32_t major = 0, minor = 4;
    decltype(&::create) create = ::create;
    void (*destroy)() = ignore;
    decltype(&::set_aperture) set_aperture = ::set_aperture;
    void (*allocated)() = ignore, (*freed)() = ignore;
    void (*set_notify_event)() = ignore, (*set_wait_event)() = ignore;
    decltype(&::register_queue) register_queue = ::register_queue;
    void (*set_set_event)() = ignore;
    decltype(&::destroy_queue) destroy_queue = ::destroy_queue;
  } functions;
  skips_large_fills = true;
  return &functions;
}
