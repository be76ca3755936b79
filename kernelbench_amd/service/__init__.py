"""HTTP and MCP, each a thin layer over the `Evaluator`. docs/service.md describes them."""
