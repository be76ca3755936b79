"""`mcp`, through the SDK's own client."""

import asyncio
import os

from harness import BINDING, COMMAND, elementwise, task, write_files
from mcp import Client, StdioServerParameters


async def work_as_an_agent(folder, target):
    words = [*COMMAND[1:], "mcp", "--levels=levels", f"--kb-target={target}"]
    server = StdioServerParameters(command=COMMAND[0], args=words, cwd=folder, env=dict(os.environ))
    async with Client(server) as client:

        async def call(tool, **arguments):
            answer = await client.call_tool(tool, arguments)
            return answer, answer.content[0].text

        offered = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert offered["compare_sources"].input_schema["required"] == ["task", "first", "second"]
        assert (await call("list_tasks", contains="relu"))[1] == "level1/1_ReLU"
        assert "run(torch::Tensor x);" in (await call("show_task", task="level1/1"))[1]
        starter = (await call("get_starter", task="level1/1"))[1]
        answer, text = await call("check_source", task="level1/1", source=starter)
        assert not answer.is_error and answer.structured_content["status"] == "incorrect"
        assert "all zeros" in text and ("VGPRs" in text or target == "cuda")

        mended = starter.replace("= 0;  // TODO", "= fmaxf(x[index], 0.f);  //")
        files = {"k.hip": '#include "relu.h"\n' + BINDING, "relu.h": elementwise()}
        answer, text = await call("compare_sources", task="level1/1", first=mended, second=files)
        first, second = answer.structured_content["first"], answer.structured_content["second"]
        assert text.startswith("Both passed") and first["seed"] == second["seed"]

        answer, text = await call("show_task", task=str(folder / "own.py"))
        assert answer.is_error and "is no task's id" in text


def test_from_a_tasks_name_to_a_comparison(tmp_path, target):
    # What a task prints must stay off the protocol's stream.
    noisy = task("return x.relu()", constants="print('noise', flush=True)")
    write_files(tmp_path, {"levels/level1/1_ReLU.py": noisy, "own.py": noisy})
    asyncio.run(work_as_an_agent(tmp_path, target))
