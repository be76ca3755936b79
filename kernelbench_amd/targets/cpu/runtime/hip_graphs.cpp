// Whole graphs: their lives, and their launches.
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>

#include "hip_graph.h"

using namespace kernelbench;

namespace {

// More branches than this share streams, which only orders them more than the graph does.
constexpr size_t kBranchStreams = 7;

std::mutex guard;
// Never destroyed, as an extension may call the runtime until the process ends.
auto& graphs = *new std::set<const ihipGraph*>;

// Gives nodes that do not depend on each other different streams, so that the replay tries them in
// either order.
class Branches {
 public:
  explicit Branches(hipStream_t trunk) : streams_{trunk}, tails_{nullptr} {}
  ~Branches() {
    for (const auto& [node, event] : events_) (void)hipEventDestroy(event);
  }

  hipError_t issue(const std::vector<hipGraphNode*>& nodes) {
    signal(nullptr, streams_[0]);
    for (const hipGraphNode* node : nodes) {
      const hipStream_t stream = stream_for(*node);
      if (node->is_enabled && node->work.issue) {
        if (const hipError_t error = node->work.issue(stream)) return error;
      }
      signal(node, stream);
    }
    for (size_t branch = 1; branch < tails_.size(); ++branch) wait(streams_[0], tails_[branch]);
    return hipSuccess;
  }

 private:
  hipStream_t stream_for(const hipGraphNode& node) {
    const auto is_continued = [&](const hipGraphNode* tail) {
      return !tail || std::ranges::count(node.dependencies, tail);
    };
    size_t branch = std::ranges::find_if(tails_, is_continued) - tails_.begin();
    if (branch == tails_.size()) branch = 1 + forks_++ % kBranchStreams;
    if (branch == tails_.size()) {
      streams_.push_back(branch_stream(branch - 1));
      tails_.push_back(nullptr);
      wait(streams_[branch], nullptr);
    }
    for (const hipGraphNode* dependency : node.dependencies) {
      if (dependency != tails_[branch]) wait(streams_[branch], dependency);
    }
    tails_[branch] = &node;
    return streams_[branch];
  }

  // The null node stands for the start of the graph.
  void signal(const hipGraphNode* node, hipStream_t stream) {
    (void)hipEventCreate(&events_[node]);
    (void)call_hook("hipEventRecord", events_[node], stream);
  }

  void wait(hipStream_t stream, const hipGraphNode* node) {
    (void)call_hook("hipStreamWaitEvent", stream, events_[node], 0u);
  }

  static hipStream_t branch_stream(size_t number) {
    static hipStream_t streams[kBranchStreams];
    if (!streams[number]) {
      (void)hipStreamCreateWithFlags(&streams[number], hipStreamNonBlocking);
      remove_other_writer(streams[number]);
    }
    return streams[number];
  }

  std::vector<hipStream_t> streams_;
  std::vector<const hipGraphNode*> tails_;
  std::map<const hipGraphNode*, hipEvent_t> events_;
  size_t forks_ = 0;
};

hipError_t destroy(ihipGraph* graph) {
  if (!ihipGraph::exists(graph)) return fail(hipErrorInvalidValue);
  delete graph;
  return hipSuccess;
}

hipGraphExecUpdateResult compare(const hipGraphNode& old, const hipGraphNode& updated) {
  if (old.work.type != updated.work.type) return hipGraphExecUpdateErrorNodeTypeChanged;
  return old.dependencies.size() == updated.dependencies.size()
             ? hipGraphExecUpdateSuccess
             : hipGraphExecUpdateErrorTopologyChanged;
}

}  // namespace

ihipGraph::ihipGraph() {
  std::lock_guard lock(guard);
  graphs.insert(this);
}

ihipGraph::ihipGraph(const ihipGraph& original) : ihipGraph() {
  tensors = original.tensors;
  std::map<const hipGraphNode*, hipGraphNode*> copies;
  for (const hipGraphNode& node : original.nodes) {
    (copies[&node] = &nodes.emplace_back(node))->original = &node;
  }
  for (hipGraphNode& node : nodes) {
    for (hipGraphNode*& dependency : node.dependencies) dependency = copies[dependency];
  }
}

ihipGraph::~ihipGraph() {
  std::lock_guard lock(guard);
  graphs.erase(this);
}

bool ihipGraph::exists(const ihipGraph* graph) {
  std::lock_guard lock(guard);
  return graphs.contains(graph);
}

bool ihipGraph::has_node(const hipGraphNode* node) {
  std::lock_guard lock(guard);
  return std::ranges::any_of(graphs, [&](const ihipGraph* graph) {
    return std::ranges::any_of(graph->nodes, [&](const hipGraphNode& own) { return &own == node; });
  });
}

std::vector<hipGraphNode*> ihipGraph::in_order() {
  std::vector<hipGraphNode*> order;
  std::set<const hipGraphNode*> placed;
  const auto is_placed = [&](const hipGraphNode* node) { return placed.contains(node); };
  for (size_t before = -1; before != order.size();) {
    before = order.size();
    for (hipGraphNode& node : nodes) {
      if (std::ranges::all_of(node.dependencies, is_placed) && placed.insert(&node).second) {
        order.push_back(&node);
      }
    }
  }
  return order;
}

hipGraphNode* ihipGraph::copy_of(const hipGraphNode* original) {
  const auto found = std::ranges::find(nodes, original, &hipGraphNode::original);
  return found != nodes.end() && has_node(original) ? &*found : nullptr;
}

hipError_t ihipGraph::launch(hipStream_t stream) { return Branches(stream).issue(in_order()); }

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  return flags ? fail(hipErrorInvalidValue) : answer(graph, new ihipGraph);
}

hipError_t hipGraphClone(hipGraph_t* clone, hipGraph_t graph) {
  return ihipGraph::exists(graph) ? answer(clone, new ihipGraph(*graph))
                                  : fail(hipErrorInvalidValue);
}

hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t launchable) { return destroy(launchable); }

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* launchable, hipGraph_t graph,
                                        unsigned long long) {
  if (!ihipGraph::exists(graph) || graph->in_order().size() < graph->nodes.size()) {
    return fail(hipErrorInvalidValue);
  }
  return answer(launchable, static_cast<hipGraphExec_t>(new ihipGraph(*graph)));
}

hipError_t hipGraphInstantiate(hipGraphExec_t* launchable, hipGraph_t graph, hipGraphNode_t*, char*,
                               size_t) {
  return hipGraphInstantiateWithFlags(launchable, graph, 0);
}

hipError_t hipGraphUpload(hipGraphExec_t launchable, hipStream_t) {
  return ihipGraph::exists(launchable) ? hipSuccess : fail(hipErrorInvalidValue);
}

hipError_t hipGraphLaunch(hipGraphExec_t launchable, hipStream_t stream) try {
  if (!ihipGraph::exists(launchable)) return fail(hipErrorInvalidValue);
  return kb_is_capturing(stream) ? capture(stream, graph_work(*launchable))
                                 : launchable->launch(stream);
} catch (const std::runtime_error&) {
  return fail(hipErrorLaunchTimeOut);  // Python may have called this, and kb_stop says why.
}

hipError_t hipGraphExecUpdate(hipGraphExec_t launchable, hipGraph_t graph,
                              hipGraphNode_t* faulty_node, hipGraphExecUpdateResult* result) {
  if (!ihipGraph::exists(launchable) || !ihipGraph::exists(graph) || !faulty_node || !result) {
    return fail(hipErrorInvalidValue);
  }
  const std::vector<hipGraphNode*> old = launchable->in_order(), updated = graph->in_order();
  *faulty_node = nullptr;
  *result = old.size() == updated.size() ? hipGraphExecUpdateSuccess
                                         : hipGraphExecUpdateErrorTopologyChanged;
  for (size_t index = 0; index < old.size() && !*result; ++index) {
    if ((*result = compare(*old[index], *updated[index]))) *faulty_node = updated[index];
  }
  if (*result) return fail(hipErrorGraphExecUpdateFailure);
  for (size_t index = 0; index < old.size(); ++index) old[index]->work = updated[index]->work;
  launchable->tensors = graph->tensors;
  return hipSuccess;
}
