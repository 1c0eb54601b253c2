"""A job's parts as Dask tasks, pass by pass. Dask runs a lost worker's task again."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from distributed import as_completed, get_worker
from tqdm.auto import tqdm

from ._errors import UsageError
from ._library import configure, report, session, settings
from ._watch import SILENT_SECONDS, logger, warn

Result = TypeVar("Result")
OF_ONE_PART = "did pass ", "did part ", "wrote part ", "taking device "
MEMORY_SHARE = 0.5  # of a worker's limit, which it is paused near and killed at


def on_worker(task: Callable[[], Result]) -> tuple[Result, list[tuple[int, str]]]:
    """The worker's threads and memory stand in for settings that its process lacks. Notices go back to the client."""
    worker = get_worker()
    limit = worker.memory_manager.memory_limit
    defaults = {"threads": worker.state.nthreads, "memory": int(MEMORY_SHARE * limit) if limit else None}
    with session(job=True) as s:
        lacking = {name: value for name, value in defaults.items() if settings.get(name) is None}
        s.watch.shows_bar, s.watch.speaks = False, False
        configure(**lacking)
        try:
            result = task()
        finally:
            configure(**dict.fromkeys(lacking))
        said = [(is_warning, text.decode(errors="replace")) for is_warning, text in s.watch.notices]
        s.watch.notices.clear()
    return result, said


def run_part(job: Callable[[dict[str, str]], object], options: dict[str, str]) -> tuple[int, list[str]]:
    """Returns how many passes are likely to follow, and the outputs."""
    job(options)
    facts = report()
    sharing = facts.get("sharing", {"pass": 0, "passes": 1})
    return sharing["passes"] - sharing["pass"] - 1, [output["path"] for output in facts["outputs"]]


def share(
    client: Any,
    parts: int | None,
    job: Callable[[dict[str, str]], object],
    options: dict[str, str],
    finishing: Callable[[list[str]], Result],
) -> Result:
    if parts is None:
        client.wait_for_workers(1)
        parts = len(client.nthreads())
    if parts < 1:
        raise UsageError(f"parts is {parts}, but must be at least 1")
    name = uuid.uuid4().hex
    told: set[str] = set()

    def collect(future: Any) -> Any:
        result, said = future.result()
        future.release()  # or Dask would run it again when the worker that holds its result is lost
        for is_warning, text in said:
            if text not in told and not text.startswith(OF_ONE_PART):
                told.add(text)
                (warn if is_warning else logger.info)(text)
        return result

    with tqdm(unit="task", leave=False, delay=SILENT_SECONDS, disable=settings.get("progress") == "no") as bar:
        for number in itertools.count():
            tasks = [
                partial(run_part, job, options | {"part": f"{i}/{parts}", "pass": str(number)}) for i in range(parts)
            ]
            futures = client.map(on_worker, tasks, key=[f"voxmill-part-{name}-{number}-{i}" for i in range(parts)])
            try:
                for future in as_completed(futures):
                    left, outputs = collect(future)
                    bar.total = (number + 1 + left) * parts
                    bar.update()
            except BaseException:
                client.cancel(futures)
                raise
            if not left:
                break
    finished: Result = collect(client.submit(on_worker, partial(finishing, outputs), key=f"voxmill-finish-{name}"))
    return finished
