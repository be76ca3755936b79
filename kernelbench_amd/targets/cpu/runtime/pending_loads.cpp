// Finds reads of an asynchronous load before its wait: section 4.4 of the CDNA4 guide.
//
// Data arrives at once here. Each wave numbers its loads, which finish in order, so a wait is a
// number up to which they are sure to have arrived. A read of a later one gets poison.
#include <cstring>
#include <map>

#include "fast_paths.h"

namespace kernelbench {
namespace {

enum Counter : uint32_t { kVmcnt, kLgkmcnt };
constexpr const char* kCounterNames[] = {"vmcnt", "lgkmcnt"};
constexpr uint32_t kRememberedPlaces = 64;
// A load that has been under way for this many barriers may be read along with its wait.
constexpr uint32_t kBarriersOfAnOldLoad = 4;

struct Queue {
  uint32_t issued, arrived, issued_at_last_wait;
  uint32_t issue_time;
  const char* places[kRememberedPlaces];
  // The card's code touches the load's registers before its wait, whatever the source says.
  bool is_misused[kRememberedPlaces];
};

struct WaveLoads {
  Queue queues[2];
  // Other waves know of the loads that had arrived by `offer_time` once a barrier has followed.
  uint32_t offered, offer_time, published;

  uint32_t known_to_others() const {
    return offer_time < timeline.last_barrier ? offered : published;
  }

  void offer(uint32_t number) {
    published = known_to_others();
    offered = std::max(offered, number);
    offer_time = timeline.now;
  }
};

// The latest load to a dword of LDS.
struct Arrival {
  uint32_t number;
  uint16_t wave;
  uint16_t barriers;
  const char* place;
};

struct Loads {
  WaveLoads waves[kMaxWorkgroupSize / kWaveSize];
  // By the waits in the card's code. A lane that runs ahead must not vouch for the others.
  uint32_t arrived_for_thread[kMaxWorkgroupSize];
  uint16_t barriers;
  uint32_t counted_barrier;
  bool is_in_use;
};

// Numbers never start again, so nothing has to be cleared for the next workgroup.
Loads loads;
std::vector<Arrival> arrivals;

uint32_t own_wave() { return running_thread->index / kWaveSize; }
uint32_t minus(uint32_t issued, uint32_t count) { return issued - std::min(issued, count); }

// Returns the running wave's last load that is sure to have arrived.
uint32_t note_unfinished(uint32_t count) {
  uint32_t& arrived = loads.arrived_for_thread[running_thread->index];
  return arrived = std::max(arrived, minus(loads.waves[own_wave()].queues[kVmcnt].issued, count));
}

void count_barriers() {
  loads.barriers += loads.counted_barrier != timeline.last_barrier;
  loads.counted_barrier = timeline.last_barrier;
}

// For lanes that have just met. The first of them counts for the wave.
uint32_t number_load(Counter counter, bool is_misused, const char* place) {
  Queue& queue = loads.waves[own_wave()].queues[counter];
  if (queue.issue_time != timeline.now) {
    queue.issue_time = timeline.now;
    queue.places[++queue.issued % kRememberedPlaces] = place;
    queue.is_misused[queue.issued % kRememberedPlaces] = is_misused;
    loads.is_in_use = true;
  }
  return queue.issued;
}

void report(const char* kind, const char* place, const char* load_place, const std::string& what,
            const std::string& why) {
  report_fault(kind, site_at(place), what + place_of(site_at(load_place)) + why);
}

// What the card's code shows about a read. See MachineWaits.
struct Facts {
  uint32_t own_arrived, unfinished_soon;
  bool uses_flags;
};

bool is_early(const Arrival& load, const Facts& facts, const char* place) {
  const WaveLoads& wave = loads.waves[load.wave];
  const Queue& queue = wave.queues[kVmcnt];
  const bool is_own = load.wave == own_wave();
  const uint32_t younger = queue.issued - load.number;
  const uint32_t known = facts.uses_flags ? wave.offered : wave.known_to_others();
  if (load.number <= (is_own ? queue.arrived : known)) return false;
  if (is_own && load.number <= facts.own_arrived) {
    if (load.number > std::max(queue.issued_at_last_wait, wave.offered) &&
        is_new_at("fragile", place)) {
      report("fragile", place, load.place, "no s_waitcnt comes between the load to LDS",
             " and this read. It is right only because this compiler has added a wait");
    }
    return false;
  }
  count_barriers();
  if (younger >= facts.unfinished_soon &&
      uint16_t(loads.barriers - load.barriers) >= kBarriersOfAnOldLoad) {
    if (is_new_at("fragile", place)) {
      report("fragile", place, load.place,
             "this read comes just before the wait for the load to LDS",
             ". It is taken to be right, as that load began several barriers earlier");
    }
    return false;
  }
  if (is_new_at("early_read", place)) {
    const std::string whose = is_own ? "its wave's" : "wave " + std::to_string(load.wave) + "'s";
    report("early_read", place, load.place,
           "read of an asynchronous load before its wait: " + whose + " load to LDS",
           load.number <= wave.offered
               ? " has had its s_waitcnt, but no barrier has followed that"
               : " needs s_waitcnt vmcnt(" + std::to_string(younger) + ") or less" +
                     (is_own ? " first" : " in that wave, and then a barrier"));
  }
  return true;
}

}  // namespace

const Site* site_at(const char* place) {
  static std::map<const char*, Site> sites;
  Site& site = sites[place];
  site.place = place;
  return &site;
}

void land_pending_loads() {
  if (!loads.is_in_use) return;
  loads.is_in_use = false;
  for (WaveLoads& wave : loads.waves) {
    for (Queue& queue : wave.queues) {
      queue.arrived = queue.issued_at_last_wait = queue.issued;
      queue.issue_time = 0;
    }
    wave.offered = wave.published = wave.queues[kVmcnt].issued;
  }
}

KB_EXPORT uint32_t kb_amdgcn_emulated_issue(Counter counter, uint32_t is_misused,
                                            const char* place) {
  exchange(0);
  return number_load(counter, is_misused, place);
}

// Returns this lane's destination: sections 9.1.9 and 10.3. The base is that of the first lane.
KB_EXPORT char* kb_amdgcn_emulated_load_to_lds(uint32_t base, int32_t offset_bytes, uint32_t bytes,
                                               const char* place) {
  const Exchange& offered = exchange(base);
  const uint32_t address = offered.values[__builtin_ctzll(offered.active)] + offset_bytes +
                           running_thread->lane * (bytes > 4 ? 16 : 4);
  const uint32_t number = number_load(kVmcnt, false, place), end = (address + bytes + 3) / 4;
  char* destination = kb_amdgcn_emulated_lds_pointer(address);
  if (kb_conditions.sanitizes && address < 8 * kLdsLimitBytes) {
    count_barriers();
    if (arrivals.size() < end) arrivals.resize(2 * end);
    std::fill(&arrivals[address / 4], arrivals.data() + end,
              Arrival{number, uint16_t(own_wave()), loads.barriers, place});
  }
  return destination;
}

KB_EXPORT void kb_amdgcn_emulated_wait(Counter counter, uint32_t unfinished) {
  WaveLoads& wave = loads.waves[own_wave()];
  Queue& queue = wave.queues[counter];
  queue.arrived = std::max(queue.arrived, minus(queue.issued, unfinished));
  queue.issued_at_last_wait = queue.issued;
  if (counter == kVmcnt) wave.offer(queue.arrived);
}

KB_EXPORT void kb_amdgcn_emulated_publish(uint32_t unfinished) {
  WaveLoads& wave = loads.waves[own_wave()];
  count_barriers();
  wave.offer(note_unfinished(unfinished));
}

KB_EXPORT void kb_amdgcn_emulated_check_lds(char* copy, const char* source, size_t bytes,
                                            uint32_t unfinished, uint32_t unfinished_soon,
                                            uint32_t uses_flags, const char* place) {
  const int32_t address = loads.is_in_use ? lds_address(source).value_or(-1) : -1;
  if (address < 0 || !kb_conditions.sanitizes) return;
  const Facts facts{note_unfinished(unfinished), unfinished_soon, uses_flags != 0};
  const size_t start = address, end = std::min(start + bytes, 4 * arrivals.size());
  for (size_t at = start, next; at < end; at = next) {
    next = std::min((at | 3) + 1, end);
    if (is_early(arrivals[at / 4], facts, place)) {
      std::memset(copy + (at - start), kb_conditions.poison_byte, next - at);
    }
  }
}

KB_EXPORT void kb_amdgcn_emulated_check_register(char* copy, uint32_t bytes, Counter counter,
                                                 uint32_t number, const char* place) {
  const Queue& queue = loads.waves[own_wave()].queues[counter];
  const uint32_t younger = queue.issued - number, slot = number % kRememberedPlaces;
  const bool is_remembered = number && younger < kRememberedPlaces;
  if (number <= queue.arrived) {
    if (is_remembered && queue.is_misused[slot] && is_new_at("fragile", queue.places[slot])) {
      report_fault("fragile", site_at(queue.places[slot]),
                   "this compiler touches the registers of this load before its wait, which is "
                   "wrong on a card. Make them \"+v\" operands of the s_waitcnt");
    }
    return;
  }
  if (kb_conditions.sanitizes) std::memset(copy, kb_conditions.poison_byte, bytes);
  if (!is_new_at("early_read", place)) return;
  report("early_read", place, is_remembered ? queue.places[slot] : "",
         "read of an asynchronous load before its wait: the load in assembly",
         std::string(" needs s_waitcnt ") + kCounterNames[counter] + "(" + std::to_string(younger) +
             ") or less before its result is used");
}

}  // namespace kernelbench
