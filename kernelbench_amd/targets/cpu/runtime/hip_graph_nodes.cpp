// Building a graph node by node, and changing its nodes.
#include "hip_graph.h"

using namespace kernelbench;

namespace {

using Work = std::optional<NodeWork>;

Work invalid() { return (void)fail(hipErrorInvalidValue), std::nullopt; }

Work work_of(const hipKernelNodeParams* launch) {
  return launch ? kernel_work(*launch, false) : invalid();
}

Work work_of(const hipMemsetParams* fill) {
  return fill && fill->width ? fill_work(*fill) : invalid();
}

Work work_of(const hipHostNodeParams* call) {
  return call && call->fn ? host_work(call->fn, call->userData) : invalid();
}

Work work_of(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return to && from ? copy_work(to, bytes, from, bytes, bytes, 1, kind) : invalid();
}

Work work_of(const hipMemcpy3DParms* copy) {
  if (copy && (copy->srcArray || copy->dstArray || copy->extent.depth > 1)) {
    return (void)unsupported("a graph's copy of an array or in three dimensions"), std::nullopt;
  }
  if (!copy || !copy->srcPtr.ptr || !copy->dstPtr.ptr) return invalid();
  const auto start = [](const hipPitchedPtr& memory, const hipPos& at) {
    return static_cast<char*>(memory.ptr) + (at.z * memory.ysize + at.y) * memory.pitch + at.x;
  };
  const auto [width, height, depth] = copy->extent;
  return copy_work(start(copy->dstPtr, copy->dstPos), std::max(copy->dstPtr.pitch, width),
                   start(copy->srcPtr, copy->srcPos), std::max(copy->srcPtr.pitch, width), width,
                   height * depth, copy->kind);
}

bool are_nodes_of(hipGraph_t graph, const hipGraphNode_t* nodes, size_t count) {
  if (!ihipGraph::exists(graph) || (count && !nodes)) return false;
  return std::all_of(nodes, nodes + count, [&](const hipGraphNode* node) {
    return std::ranges::any_of(graph->nodes, [&](const hipGraphNode& own) { return &own == node; });
  });
}

hipError_t add(hipGraphNode_t* node, hipGraph_t graph, const hipGraphNode_t* dependencies,
               size_t count, const Work& work) {
  if (!work) return hipPeekAtLastError();
  if (!node || !are_nodes_of(graph, dependencies, count)) return fail(hipErrorInvalidValue);
  *node = &graph->nodes.emplace_back(*work, std::vector(dependencies, dependencies + count));
  return hipSuccess;
}

hipError_t change(hipGraphNode_t node, const Work& work) {
  if (!work) return hipPeekAtLastError();
  if (!ihipGraph::has_node(node) || node->work.type != work->type) {
    return fail(hipErrorInvalidValue);
  }
  node->work = *work;
  return hipSuccess;
}

hipGraphNode_t copy_in(hipGraph_t graph, hipGraphNode_t node) {
  return ihipGraph::exists(graph) ? graph->copy_of(node) : nullptr;
}

hipError_t list(const std::vector<hipGraphNode*>& found, hipGraphNode_t* nodes, size_t* count) {
  if (!count || !nodes) return answer(count, found.size());
  std::fill_n(nodes, *count, nullptr);
  std::copy_n(found.begin(), *count = std::min(*count, found.size()), nodes);
  return hipSuccess;
}

}  // namespace

#define KB_LIST(...) __VA_ARGS__
#define KB_DEFINE_NODE(kind, suffix, parameters, launchables_parameters, arguments)            \
  hipError_t hipGraphAdd##kind##Node##suffix(hipGraphNode_t* node, hipGraph_t graph,           \
                                             const hipGraphNode_t* dependencies, size_t count, \
                                             KB_LIST parameters) {                             \
    return add(node, graph, dependencies, count, work_of arguments);                           \
  }                                                                                            \
  hipError_t hipGraph##kind##NodeSetParams##suffix(hipGraphNode_t node, KB_LIST parameters) {  \
    return change(node, work_of arguments);                                                    \
  }                                                                                            \
  hipError_t hipGraphExec##kind##NodeSetParams##suffix(                                        \
      hipGraphExec_t launchable, hipGraphNode_t node, KB_LIST launchables_parameters) {        \
    return change(copy_in(launchable, node), work_of arguments);                               \
  }

KB_DEFINE_NODE(Kernel, , (const hipKernelNodeParams* p), (const hipKernelNodeParams* p), (p))
KB_DEFINE_NODE(Memset, , (const hipMemsetParams* p), (const hipMemsetParams* p), (p))
KB_DEFINE_NODE(Host, , (const hipHostNodeParams* p), (const hipHostNodeParams* p), (p))
KB_DEFINE_NODE(Memcpy, , (const hipMemcpy3DParms* p), (hipMemcpy3DParms * p), (p))
KB_DEFINE_NODE(Memcpy, 1D, (void* to, const void* from, size_t bytes, hipMemcpyKind kind),
               (void* to, const void* from, size_t bytes, hipMemcpyKind kind),
               (to, from, bytes, kind))

hipError_t hipGraphAddEmptyNode(hipGraphNode_t* node, hipGraph_t graph,
                                const hipGraphNode_t* dependencies, size_t count) {
  return add(node, graph, dependencies, count, NodeWork{});
}

hipError_t hipGraphAddChildGraphNode(hipGraphNode_t* node, hipGraph_t graph,
                                     const hipGraphNode_t* dependencies, size_t count,
                                     hipGraph_t child) {
  return add(node, graph, dependencies, count,
             ihipGraph::exists(child) ? graph_work(*child) : invalid());
}

hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from,
                                   const hipGraphNode_t* to, size_t count) {
  if (!are_nodes_of(graph, from, count) || !are_nodes_of(graph, to, count)) {
    return fail(hipErrorInvalidValue);
  }
  for (size_t index = 0; index < count; ++index) {
    std::vector<hipGraphNode*>& dependencies = to[index]->dependencies;
    if (from[index] == to[index] || std::ranges::count(dependencies, from[index])) {
      return fail(hipErrorInvalidValue);
    }
    dependencies.push_back(from[index]);
  }
  return hipSuccess;
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* count) {
  if (!ihipGraph::exists(graph)) return fail(hipErrorInvalidValue);
  return list(graph->in_order(), nodes, count);
}

hipError_t hipGraphGetRootNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* count) {
  if (!ihipGraph::exists(graph)) return fail(hipErrorInvalidValue);
  std::vector<hipGraphNode*> roots = graph->in_order();
  std::erase_if(roots, [](const hipGraphNode* node) { return !node->dependencies.empty(); });
  return list(roots, nodes, count);
}

hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType* type) {
  return ihipGraph::has_node(node) ? answer(type, node->work.type) : fail(hipErrorInvalidValue);
}

hipError_t hipGraphKernelNodeGetParams(hipGraphNode_t node, hipKernelNodeParams* parameters) {
  if (!ihipGraph::has_node(node) || node->work.type != hipGraphNodeTypeKernel) {
    return fail(hipErrorInvalidValue);
  }
  if (!node->work.kernel) return unsupported("the parameters of a library's kernel in a graph");
  return answer(parameters, node->work.kernel->parameters);
}

hipError_t hipGraphNodeFindInClone(hipGraphNode_t* copy, hipGraphNode_t node, hipGraph_t clone) {
  const hipGraphNode_t found = copy_in(clone, node);
  return found ? answer(copy, found) : fail(hipErrorInvalidValue);
}

hipError_t hipGraphNodeSetEnabled(hipGraphExec_t launchable, hipGraphNode_t node,
                                  unsigned is_enabled) {
  const hipGraphNode_t copy = copy_in(launchable, node);
  return answer(copy ? &copy->is_enabled : nullptr, is_enabled != 0);
}
