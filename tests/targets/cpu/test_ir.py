"""Properties of the IR rewrite's parts."""

import networkx
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.targets.cpu.block_order import LoopEnd, block_order, control_flow
from kernelbench_amd.targets.cpu.ir import Block, Function, leading_type, split_operands

TYPES = st.recursive(
    st.sampled_from(["i32", "ptr", '%"struct.a<b, c>"']),
    lambda inner: st.one_of(
        inner.map("[4 x {}]".format),
        inner.map("<2 x {}>".format),
        st.lists(inner, min_size=1, max_size=3).map(lambda items: f"{{ {', '.join(items)} }}"),
    ),
)


@given(st.lists(TYPES, max_size=4))
def test_operands_split_at_outermost_commas_only(types):
    operands = [f"{kind} byref({kind}) %{index}" for index, kind in enumerate(types)]
    assert split_operands(f"{', '.join(operands)}) #0, !dbg !1") == operands
    assert list(map(leading_type, operands)) == types


@given(st.lists(st.lists(st.integers(0, 7), max_size=3), min_size=8, max_size=8))
def test_every_branch_goes_forward_or_back_to_the_header_of_a_loop_around_it(targets):
    blocks = [Block(str(i), [f"br label %{to}" for to in tos]) for i, tos in enumerate(targets)]
    function = Function("@f", "", blocks)
    order = block_order(function)
    loops = {item.header: item for item in order if isinstance(item, LoopEnd)}
    graph = control_flow(function)
    assert sorted(item for item in order if isinstance(item, str)) == sorted(graph)
    for source, target in graph.edges:
        assert order.index(source) < order.index(target) or source in loops[target].members
    for header, loop in loops.items():
        inside = order[order.index(header) : order.index(loop)]
        assert {item for item in inside if isinstance(item, str)} == loop.members
        assert networkx.is_strongly_connected(graph.subgraph(loop.members))
