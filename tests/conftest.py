import hypothesis
import pytest
import torch

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    def is_left_out(item):
        # The first of these that a test has decides. `-m rocm` takes the slow ones there too.
        kind = next(filter(item.get_closest_marker, ("gpu", "rocm", "browser", "slow")), "gpu")
        return kind != "gpu" and kind not in config.option.markexpr

    config.hook.pytest_deselected(items=list(filter(is_left_out, items)))
    items[:] = [item for item in items if not is_left_out(item)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def gpu_target():
    return "rocm" if torch.version.hip else "cuda"


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def target(request, gpu_target):
    """The same submission must get the same verdict with a card and without."""
    return "cpu" if request.param == "cpu" else gpu_target
