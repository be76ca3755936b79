// An MFMA needs all the lanes of a wave, and to switch between them costs more than its arithmetic.
// So each lane queues its shares and goes on, until it looks at a result or its queue is full.
#include <cstring>

#include "budget.h"
#include "matrix_cores.h"

namespace kernelbench {
namespace {

// The queues of a wave fit into the first cache, and with an odd number of lines use all its sets.
constexpr uint32_t kQueueBytes = 7 * 64;

struct Cursors {
  uint16_t queued[kWaveSize];
  uint16_t executed;
  // How often the queues have been emptied for being full.
  uint16_t round;
} cursors[kMaxWorkgroupSize / kWaveSize];

alignas(64) char queues[kMaxWorkgroupSize][kQueueBytes];

Span cursor_state() {
  return {cursors, (running_launch->threads() + kWaveSize - 1) / kWaveSize * sizeof(Cursors)};
}

// The card ignores the execution mask, and reads all 64 lanes. One that a branch has switched off
// holds whatever the compiler left there.
[[noreturn]] void stop_at_divergence() {
  stop_as_unsupported("an MFMA that only some lanes of a wave reach");
}

// A lane past the end of the workgroup holds nothing of use.
const Share* poisoned_share() {
  static char result[128];
  static struct : Share {
    char operands[256];
  } share;
  std::memset(share.operands, 0xFF, sizeof share.operands);
  share.d = result;
  return &share;
}

// Runs all that the running lane has queued. The others must have come at least as far.
void execute_queued(Cursors& wave, bool must_be_level) {
  const uint32_t first = running_thread->index - running_thread->lane;
  const uint32_t lanes = std::min(running_launch->threads() - first, kWaveSize);
  const uint32_t end = wave.queued[running_thread->lane];
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    if (must_be_level ? wave.queued[lane] != end : wave.queued[lane] < end) stop_at_divergence();
  }
  Shares shares;
  if (lanes < kWaveSize) std::fill(shares + lanes, shares + kWaveSize, poisoned_share());
  while (wave.executed < end) {
    const Mfma* mfma = reinterpret_cast<Share*>(queues[first] + wave.executed)->mfma;
    bool differs = false;
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      shares[lane] = reinterpret_cast<Share*>(queues[first + lane] + wave.executed);
      differs |= shares[lane]->mfma != mfma;
    }
    if (differs) stop_at_divergence();
    kb_work_left -= 2 * mfma->size * mfma->size * mfma->depth * mfma->blocks;
    execute(*mfma, shares);
    wave.executed += mfma->share_bytes;
  }
}

uint16_t& own_cursor() {
  return cursors[running_thread->index / kWaveSize].queued[running_thread->lane];
}

Share* append(const Mfma* mfma, void* d) {
  uint16_t& queued = own_cursor();
  Share* share = reinterpret_cast<Share*>(queues[running_thread->index] + queued);
  queued += mfma->share_bytes;
  *share = {mfma, d};
  return share;
}

[[gnu::noinline]] Share* append_after_the_rest(const Mfma* mfma, void* d) {
  Cursors& wave = cursors[running_thread->index / kWaveSize];
  const uint16_t round = wave.round;
  kb_wave_sync();
  // The first lane to resume does the work of all.
  if (wave.round == round) {
    execute_queued(wave, true);
    wave = {.round = uint16_t(round + 1)};
  }
  return append(mfma, d);
}

}  // namespace

void empty_mfma_queues() { std::memset(cursors, 0, cursor_state().bytes); }

std::vector<Span> mfma_state() {
  std::vector<Span> spans{cursor_state()};
  for (uint32_t index = 0; index < running_launch->threads(); ++index) {
    const size_t bytes = cursors[index / kWaveSize].queued[index % kWaveSize];
    if (bytes) spans.push_back({queues[index], bytes});
  }
  return spans;
}

// The caller stores the operands.
KB_EXPORT Share* kb_queue_mfma(const Mfma* mfma, void* d) {
  const bool is_full = own_cursor() + mfma->share_bytes > kQueueBytes;
  return is_full ? append_after_the_rest(mfma, d) : append(mfma, d);
}

KB_EXPORT void kb_wait_for_mfmas() {
  Cursors& wave = cursors[running_thread->index / kWaveSize];
  const uint16_t& queued = own_cursor();
  if (queued == wave.executed) return;
  kb_wave_sync();
  if (queued != wave.executed) execute_queued(wave, false);
}

}  // namespace kernelbench
