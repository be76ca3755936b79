"""Hosted models through `generate`, against a scripted server and a test double of the judge."""

import json
import shutil
import signal
import socket
import sqlite3
import threading
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import httpx2
import pytest
from harness import RELU_TASK, REPOSITORY, archived, generate_command, task, write_files
from hypothesis import given, settings
from hypothesis import strategies as st
from rows import CARD, command, row
from scripted_server import (
    DONE,
    DROPS,
    HANGS,
    PINGS,
    USAGE,
    CutOff,
    Whole,
    delta,
    fenced,
    refusal,
    scripted,
)

from kernelbench_amd.agents import generation
from kernelbench_amd.agents.llm import hosted, model
from kernelbench_amd.agents.llm.event_stream import END, KEEP_ALIVE, records_in

CODE = "class ModelNew: ...\n"
GOOD, WRONG = fenced(CODE), fenced("class ModelNew: wrong\n")
HALF, STOP = delta(GOOD[:30]), delta(None, "stop")
STARTED = {"type": "message_start", "message": {"usage": {"input_tokens": 70, "output_tokens": 1}}}
NEW, OLD = "max_completion_tokens", "max_tokens"
TOKEN = "eyJ0eXAi.eyJhdWQi.c2ln"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    def submit(task, submission, settings):
        is_wrong = "wrong" in submission.files[submission.entry]
        (future := Future()).set_result(row(task.id, "incorrect" if is_wrong else 1.0))
        return future

    def only_loopback(host, *more, resolve=socket.getaddrinfo):
        assert host == "127.0.0.1"
        return resolve(host, *more)

    double = SimpleNamespace(where=CARD, submit=submit, close=lambda: None)
    monkeypatch.setattr(generation, "open_executor", lambda *_, **__: double)
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(model, "_FIRST_WAIT_S", 0.001)
    for name in ("OPENAI", "AZURE_OPENAI", "GEMINI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_API_KEY", f"key-for-{name.lower()}")
        monkeypatch.delenv(f"{name}_BASE_URL", raising=False)
    monkeypatch.delenv("OPENAI_API_VERSION", raising=False)
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path / "levels", RELU_TASK).parent


@pytest.fixture
def search(capsys, monkeypatch):
    """Every request goes to the scripted server, under whatever host's name it has."""

    def run(script, submitter="translate", **options):
        with scripted(script) as server, monkeypatch.context() as patch:
            send = httpx2.HTTPTransport.handle_request

            def rerouted(transport, request):
                place = {"scheme": "http", "host": "127.0.0.1", "port": server.server_port}
                request.url = request.url.copy_with(**place)
                return send(transport, request)

            patch.setattr(httpx2.HTTPTransport, "handle_request", rerouted)
            # Loading certificates would take most of each test's time.
            patch.setattr("ssl.SSLContext.load_verify_locations", lambda *_, **__: None)
            patch.setattr("ssl.SSLContext.set_default_verify_paths", lambda *_: None)
            options = {"model": "openai:x", "concurrency": 1, **options}
            server.code, server.said = command(capsys, *generate_command(submitter, **options)[3:])
        return server

    return run


def many_tasks(folder):
    write_files(folder, {f"levels/level1/{n}_T.py": task(f"return x * {n}") for n in range(2, 13)})


V1, DATED = "/openai/v1/chat/completions", "/openai/deployments/x/chat/completions?api-version="


@pytest.mark.parametrize(
    ("url", "path", "limit", "key"),
    [
        ("https://eu.api.openai.com/v1", "/v1/chat/completions", NEW, "key-for-openai"),
        ("https://JP.api.openai.com", "/v1/chat/completions", NEW, "key-for-openai"),
        ("http://eu.api.openai.com/v1", "/v1/chat/completions", NEW, "none"),
        ("https://api.openai.com.example/v1", "/v1/chat/completions", OLD, "none"),
        ("https://r.openai.azure.com.example/v1", "/v1/chat/completions", OLD, "none"),
        ("http://localhost:8000/v1/chat/completions", "/v1/chat/completions", OLD, "none"),
        (
            "https://gateway.example/openai?api-version=2024-10-21",
            DATED + "2024-10-21",
            NEW,
            "none",
        ),
        *(
            (f"https://{url}", path, NEW, "key-for-azure_openai")
            for url, path in {
                "r.openai.azure.com/openai/v1/": V1,
                "r.openai.azure.us": V1,
                "r.openai.azure.cn/openai": V1,
                "r.cognitiveservices.azure.com/": V1,
                "r.services.ai.azure.com/api/projects/p": "/api/projects/p" + V1,
                "eastus.api.cognitive.microsoft.com": V1,
                "g.azure-api.net/team/openai/v1": "/team" + V1,
                f"r.openai.azure.com{DATED}2024-10-21": DATED + "2024-10-21",
                "r.openai.azure.com/openai/responses?api-version=2025-03": DATED + "2025-03",
                "r.openai.azure.com/openai/deployments/x": DATED + "2025-04-01-preview",
            }.items()
        ),
    ],
)
def test_each_host_gets_its_own_path_limit_and_key(search, url, path, limit, key):
    server = search([GOOD], base_url=url)
    ((arrived_at, headers),), (request,) = server.arrivals, server.requests
    assert (server.code, arrived_at, server.keys) == (0, path, {key})
    assert headers["Host"] == url.split("/")[2].lower()
    assert request.keys() & {OLD, NEW} == {limit} and request[limit] == 16384
    assert headers["api-key"] == (key if "/openai/" in path else None)


def test_an_entra_token_goes_only_as_a_bearer_and_the_sdks_variable_names_a_host(
    search, monkeypatch
):
    monkeypatch.delenv("AZURE_OPENAI_API_KEY")
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", TOKEN)
    monkeypatch.setenv("OPENAI_BASE_URL", "https://r.openai.azure.com")
    ((path, headers),) = search([GOOD]).arrivals
    assert (path, headers["Authorization"], headers["api-key"]) == (V1, f"Bearer {TOKEN}", None)


STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        ({}, {NEW: 9, **STREAMED}),
        ({"stream": "false", "reasoning_effort": "High"}, {NEW: 9, "reasoning_effort": "high"}),
        (
            {"model": "gemini:x", "reasoning_effort": "none"},
            {OLD: 9, **STREAMED, "reasoning_effort": "none"},
        ),
        ({"model": "anthropic:x", "stream": "no", "temperature": 0}, {OLD: 9, "temperature": 0}),
        (
            {"model": "anthropic:x", "reasoning_effort": "max"},
            {OLD: 9, "stream": True, "thinking": {"type": "adaptive"}}
            | {"output_config": {"effort": "max"}},
        ),
        (
            {"model": "anthropic:x", "reasoning_effort": "none"},
            {OLD: 9, "stream": True, "thinking": {"type": "disabled"}},
        ),
    ],
)
def test_options_become_each_providers_parameters(search, options, sent):
    server = search([GOOD], max_reply_tokens=9, **options)
    assert server.requests == [{"model": "x", "messages": server.conversations[0], **sent}]
    assert "1 written" in server.said and "1 call: 110 tokens" in server.said


@pytest.mark.parametrize(
    ("options", "answer", "dropped"),
    [
        (
            {"base_url": "http://gateway.example"},
            refusal(f"'{OLD}' is not supported with this model. Use '{NEW}' instead.", param=OLD),
            {OLD},
        ),
        ({}, refusal(f"Unrecognized request argument supplied: {NEW}"), {NEW}),
        (
            {},
            Whole({"detail": [{"loc": ["stream_options"], "input": {"stream": "stream"}}]}, 422),
            {"stream_options"},
        ),
        ({}, refusal("Verify your organization to stream this model."), set(STREAMED)),
        (
            {"model": "anthropic:x", "reasoning_effort": "low"},
            refusal("adaptive thinking is not supported on this model"),
            {"thinking"},
        ),
    ],
)
def test_a_parameter_that_the_server_lacks_is_tried_once(search, options, answer, dropped):
    server = search([answer, WRONG, GOOD], retries=0, **options)
    first, second, third = server.requests
    assert first.keys() - second.keys() == dropped and second.keys() == third.keys()
    assert len(second.keys() & {OLD, NEW}) == 1
    assert server.code == 0 and "2 calls" in server.said and "lost" not in server.said


def with_usage(**usage):
    return [{"choices": []}, delta(GOOD), STOP | {"usage": USAGE | usage}, DONE]


CACHED = {"input_tokens": 5, "cache_creation_input_tokens": 15, "cache_read_input_tokens": 80}
THOUGHT = {"output_tokens": 510, "output_tokens_details": {"thinking_tokens": 500}}


@pytest.mark.parametrize(
    ("provider", "answer", "cached"),
    [
        ("gemini", with_usage(total_tokens=610), 0),
        ("openai", with_usage(completion_tokens_details={"reasoning_tokens": 500}), 0),
        (
            "openai",
            with_usage(
                completion_tokens=510,
                total_tokens=610,
                completion_tokens_details={"reasoning_tokens": 500},
                prompt_tokens_details={"cached_tokens": 80},
            ),
            80,
        ),
        (
            "gemini",
            Whole(
                {
                    "choices": [{"message": {"content": GOOD}}],
                    "usage": USAGE | {"total_tokens": 610},
                }
            ),
            0,
        ),
        (
            "anthropic",
            [
                {"type": "message_start", "message": {"content": [], "usage": CACHED}},
                {"type": "content_block_delta", "delta": {"thinking": WRONG}},
                {"type": "content_block_delta", "delta": {"text": GOOD}},
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": THOUGHT},
            ],
            80,
        ),
    ],
)
def test_reasoning_and_cached_tokens_are_counted_once(search, folder, provider, answer, cached):
    prices = {"input": 10, "cached_input": 1, "output": 100}
    prices = {f"usd_per_million_{kind}_tokens": price for kind, price in prices.items()}
    server = search([answer], model=f"{provider}:x", samples=2, max_total_tokens=600, **prices)
    assert "max_total_tokens=600 is spent" in server.said
    columns = "reply, input_tokens, output_tokens, reasoning_tokens, cost_usd"
    cost = pytest.approx(((100 - cached) * 10 + cached + 510 * 100) / 1e6)
    assert archived(folder, f"SELECT {columns} FROM calls") == [(GOOD, 100, 510, 500, cost)]


@pytest.mark.parametrize("end", [[STOP, DONE], [DONE], [STOP], [STOP, DROPS]])
def test_a_whole_reply_with_no_usage_is_estimated(search, folder, end):
    server = search([[delta(reasoning_content="x" * 3000), delta(GOOD), *end]])
    ((read, written),) = archived(folder, "SELECT input_tokens, output_tokens FROM calls")
    assert server.code == 0 and read >= len(server.prompts[0]) / 3 and 1010 < written < 1020


def test_a_reply_may_take_longer_than_the_timeout(search, folder):
    slowly = [part for letter in GOOD for part in (delta(letter), 0.03)]
    assert search([[*slowly, STOP, DONE]], request_timeout_s=1).code == 0
    assert (folder / "made/level1/1_ReLU.py").read_text() == CODE


@pytest.mark.parametrize(
    ("provider", "answer", "words"),
    [
        ("openai", [HALF, DROPS], "broke off"),
        ("openai", [HALF], "ended before"),
        ("openai", [HALF, DONE], "ended before"),
        ("openai", [HALF, delta(None, "abort"), DONE], "ended before"),
        ("openai", [HALF, b'data: {"cho\n\n', STOP, DONE], "broke off"),
        ("openai", [HALF, {"error": {"message": "out of memory"}}, DONE], "out of memory"),
        ("openai", [HALF, HANGS], "request_timeout_s=0.2"),
        ("openai", HANGS, "request_timeout_s=0.2"),
        ("openai", Whole("", 504, after_s=0.1), "gave up waiting"),
        pytest.param("openai", [HALF, PINGS], "fell silent", marks=pytest.mark.slow),
        (
            "anthropic",
            [STARTED, {"type": "error", "error": {"message": "Overloaded"}}],
            "Overloaded",
        ),
    ],
)
def test_a_lost_reply_is_counted_never_judged_and_asked_for_once_more(
    search, folder, monkeypatch, provider, answer, words
):
    monkeypatch.setattr(hosted, "_LONG_WAIT_S", 0.05)
    options = {
        "model": f"{provider}:x",
        "request_timeout_s": 0.2 if "_s=" in words or "silent" in words else 60,
    }
    server = search(lambda prompt: answer, **options)
    assert server.code == 2 and words in server.said and "2 lost calls" in server.said
    assert len(server.prompts) == 2 and not archived(folder, "SELECT * FROM candidates")
    ((tokens,),) = archived(folder, "SELECT SUM(input_tokens + output_tokens) FROM lost_calls")
    assert tokens > 140 and "is spent" in search([], max_total_tokens=tokens, **options).said


def test_a_lost_reply_is_not_asked_for_again_past_the_budget(search):
    assert "max_calls=1 is spent" in search([[HALF, DROPS]], max_calls=1).said
    assert "1 written" in search([[HALF, DROPS], GOOD], max_calls=3).said


def test_a_higher_limit_gives_back_the_attempts_that_ran_out_of_tokens(search, folder):
    ran_out = [delta(reasoning="x" * 1500), delta(None, "length"), DONE]
    first = search([ran_out, WRONG, ran_out], attempts=3, max_reply_tokens=500)
    assert first.code == 0 and "Raise max_reply_tokens and resume" in first.said
    assert not search([GOOD], attempts=3, max_reply_tokens=500).prompts
    assert len(search(lambda _: ran_out, attempts=3, max_reply_tokens=600).prompts) == 2
    last = search([GOOD], attempts=3, max_reply_tokens=4000)
    assert len(last.prompts) == 1 and "ran out" not in last.said
    assert (folder / "made/level1/1_ReLU.py").read_text() == CODE
    assert not search([GOOD], attempts=3, max_reply_tokens=8000).prompts


def test_a_call_that_ctrl_c_cuts_short_counts_as_lost(search, folder):
    def interrupt(_prompt):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return [HALF, HANGS]

    assert search(interrupt).code == 2
    ((tokens,),) = archived(folder, "SELECT input_tokens FROM lost_calls")
    assert tokens > 100 and "max_calls=1 is spent" in search([GOOD], max_calls=1).said


def test_a_long_wait_for_a_busy_server_is_announced(search, monkeypatch):
    monkeypatch.setattr(model, "_LONGEST_SILENT_WAIT_S", 0)
    assert "attempt 1: asking again in 0 s, as the server failed (429" in search([429, GOOD]).said


def test_a_reply_that_never_ends_is_cut_off(search, folder):
    search([[delta("x" * 600_000)] * 2 + [HANGS]], attempts=1)
    assert archived(folder, "SELECT is_cut_off FROM calls") == [(1,)]


@pytest.mark.parametrize(
    ("answer", "feedback"),
    [
        (CutOff(""), "reasoning used up the limit"),
        ([delta(reasoning=GOOD), delta(None, "length"), DONE], "reasoning used up the limit"),
        (CutOff(f"<think>{GOOD}But"), "reasoning used up the limit"),
        ([delta(reasoning="x" * 90_000), HALF, delta(None, "length")], "reasoning took most"),
        (CutOff(f"{GOOD * 3}</think>{GOOD[:30]}"), "reasoning took most"),
        ([delta(reasoning_content=GOOD), STOP, DONE], "all reasoning, with no answer"),
        ([HALF, delta(None, "content_filter"), DONE], "filter stopped"),
        ([HALF, {"error": {"message": "content filtering", "code": 400}}], "filter stopped"),
        (CutOff(GOOD[:30]), "has to be shorter"),
    ],
)
def test_a_reply_with_no_kernel_gets_true_feedback_even_after_a_resume(search, answer, feedback):
    first = search([answer], max_calls=1)
    assert ("lower reasoning_effort" in first.said) == feedback.startswith("reasoning")
    assert feedback in search([GOOD]).prompts[0]


@pytest.mark.parametrize(
    "answer",
    [
        400,
        413,
        refusal("prompt is too long: 250000 tokens > 200000 maximum"),
        refusal(f"'{NEW}' is too large. This model's maximum context length is 20000 tokens"),
        refusal("The prompt and max_tokens together exceed the model's limit"),
        refusal("The response was filtered", param="prompt", code="content_filter"),
        [{"error": {"message": "exceeds the available context size", "code": 400}}],
    ],
)
def test_refused_prompts_do_not_mark_the_server_as_down(search, folder, answer):
    many_tasks(folder)
    server = search([answer] * 10 + [GOOD] * 2, reasoning_effort="low", max_calls=2)
    assert "2 written, 0 declined, 10 unfinished" in server.said
    assert "refused this prompt" in server.said and len(server.prompts) == 12


def test_a_server_that_fails_eight_calls_in_a_row_is_down(search, folder):
    many_tasks(folder)
    server = search(lambda prompt: 503, retries=1)
    assert "12 unfinished" in server.said and len(server.prompts) == 16


def test_a_search_goes_on_without_advice_that_is_refused(search, folder):
    kernels = [WRONG, GOOD, fenced("class ModelNew: faster\n")]
    write_files(folder, {f"mine/{n}.md": "?" for n in ("summarize", "screen", "judge", "plan")})
    options = {"generations": 1, "population": 1, "lessons_every": 1, "judge": 1, "plan": 1}
    server = search(
        lambda prompt: 400 if prompt == "?" else kernels.pop(0), "evolve", prompts="mine", **options
    )
    assert server.code == 0 and server.prompts.count("?") == 4 and not kernels


@pytest.mark.parametrize(
    ("options", "answer", "cure"),
    [
        ({}, 401, "Check OPENAI_API_KEY"),
        ({"base_url": "http://mine.example"}, 403, "api_key_env"),
        (
            {"model": "gemini:x"},
            Whole([{"error": {"code": 400, "message": "Please pass a valid API key"}}], 400),
            "Check GEMINI_API_KEY",
        ),
        ({}, 404, "Check the option model"),
        ({}, refusal("invalid model ID"), "Check the option model"),
        ({}, refusal("Pay up.", 429, code="insufficient_quota"), "no credit"),
        ({"temperature": 0}, refusal("Unsupported value", param="temperature"), "temperature=0"),
        ({"reasoning_effort": "low"}, refusal("No effort parameter"), "reasoning_effort=low"),
        ({}, refusal("max_tokens is too large: 16384"), "max_reply_tokens=16384"),
        ({}, refusal("This model's maximum context length is 8192"), "max_reply_tokens=16384"),
        ({"reasoning_effort": "hgih"}, None, "Did you mean high?"),
        ({"model": "anthropic:x", "reasoning_effort": "minimal"}, None, "Give low or none"),
        ({"model": "transformers:x", "reasoning_effort": "low"}, None, "takes no reasoning_effort"),
        ({"base_url": "localhost:8000"}, None, "must be a whole address"),
    ],
)
def test_a_wrong_key_model_or_option_stops_the_search(search, options, answer, cure):
    server = search(lambda prompt: answer, **options)
    assert server.code == 4 and cure in server.said and "key-for" not in server.said
    assert len(server.prompts) == (answer is not None)


def test_an_address_that_is_no_models_is_not_asked_twice(search):
    server = search([Whole(b"<html>\n<h1>Sign in</h1>")])
    assert server.code == 2 and "Check base_url" in server.said and len(server.prompts) == 1


def test_a_busy_server_says_how_long_to_wait(search, monkeypatch):
    waits = []
    monkeypatch.setattr(model, "time", SimpleNamespace(sleep=waits.append, monotonic=lambda: 0.0))
    headers = [{"Retry-After": "7"}, {"retry-after-ms": "1500"}]
    headers += [{"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}]
    assert search([*(Whole({}, 429, each) for each in headers), GOOD]).code == 0
    assert [wait for wait in waits if wait] == [7, 1.5, 120]


def test_a_search_in_the_first_releases_archive_resumes_with_the_new_options(search, folder):
    search([WRONG], max_calls=1)
    calls = archived(folder, "SELECT * FROM calls")
    shutil.copy(REPOSITORY / "tests/data/released/generated/archive.sqlite", folder / "made")
    with closing(sqlite3.connect(folder / "made/archive.sqlite")) as database, database:
        database.execute(f"INSERT INTO calls VALUES ({', '.join('?' * 13)})", calls[0][:13])
    new = {"reasoning_effort": "low", "stream": "true", "usd_per_million_cached_input_tokens": 1}
    server = search([[HALF, DROPS], GOOD], **new)
    assert server.code == 0 and "2 calls: 220 tokens" in server.said and "1 lost" in server.said


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(st.text(st.sampled_from("a\n\r:é\u2028\x85🙂"))),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 40),
)
def test_a_stream_reads_the_same_however_it_is_split(texts, newline, size):
    events = [json.dumps({"text": text}, ensure_ascii=False, indent=0) for text in texts]
    wire = "".join("data: " + e.replace("\n", "\ndata:") + "\n\n" for e in [*events, "[DONE]"])
    sent = f"\ufeff: hello\n\n{wire}".replace("\n", newline).encode()
    records = records_in(sent[start : start + size] for start in range(0, len(sent), size))
    assert [r for r in records if r is not KEEP_ALIVE] == [*({"text": t} for t in texts), END]
