"""Drafts tasks until enough are kept."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from ....agents.llm.chat import NoReply
from ....agents.llm.model import BudgetSpent
from ....agents.threads import as_finished
from ....files.cache import Progress, digest
from ....runs.folders import claim
from ..specification import RULES
from .checks import Checks, Rejection
from .drafts import Draft, Drafting
from .task_folder import Collection

# By then the constraint, or the model, has nothing more to give.
_MOST_REJECTIONS_IN_A_ROW = {RULES: 60, "model": 10}


@dataclass(frozen=True)
class SynthesisTally:
    folder: Path
    kept: int
    rejections: Counter[str]
    stopped_because: str


def synthesize(
    drafting: Drafting, count: int, out: Path, workers: int, progress: Progress
) -> SynthesisTally:
    author = drafting.model.options.model if drafting.model else RULES
    constraints = [each.identity for each in drafting.constraints]
    sources = digest([task.digest for task in drafting.parents], constraints)[:8]
    with claim(out, "--out"), closing(Checks()) as checks:
        name = f"{drafting.mode}, seed {drafting.seed}, by {author}, from {sources}"
        collection = Collection(out, drafting, author, name)
        try:
            stopped = _fill(collection, drafting, checks, count, workers, progress)
        except (NoReply, BudgetSpent) as error:
            stopped = f"the model gave no more: {error}"
        collection.close()
    run = collection.run
    return SynthesisTally(collection.folder, len(run.kept), Counter(run.rejections), stopped)


def _fill(
    collection: Collection,
    drafting: Drafting,
    checks: Checks,
    count: int,
    workers: int,
    progress: Progress,
) -> str:
    patience = _MOST_REJECTIONS_IN_A_ROW["model" if drafting.model else RULES]
    in_a_row = 0
    while (wanted := count - len(collection.run.kept)) > 0:
        # No more than could all be kept, and taken in order, so `workers` changes nothing.
        indices = range(collection.run.drafts, collection.run.drafts + min(wanted, patience))
        ready: dict[int, Draft | BaseException] = {}
        for position, drafted in as_finished(
            lambda index: drafting.draft(index, checks.examine), indices, workers
        ):
            ready[indices[position]] = drafted
            while (draft := ready.pop(collection.run.drafts, None)) is not None:
                if isinstance(draft, BaseException):
                    raise draft
                outcome = collection.add(draft)
                if not isinstance(outcome, Rejection):
                    in_a_row = 0
                    progress(f"{len(collection.run.kept)}/{count} {outcome.file_name}")
                elif (in_a_row := in_a_row + 1) >= patience:
                    return f"{patience} in a row were rejected. The last: {outcome.detail}"
    return ""
