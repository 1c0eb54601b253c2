"""A job's parts as Dask tasks. Dask runs a lost worker's task again, and the part then continues where it was."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from distributed import as_completed, get_worker
from tqdm.auto import tqdm

from ._errors import UsageError
from ._library import configure, session, settings
from ._watch import SILENT_SECONDS, warn

Result = TypeVar("Result")
MEMORY_SHARE = 0.5  # of a worker's limit, which it is paused near and killed at


def on_worker(task: Callable[[], Result]) -> tuple[Result, list[str]]:
    """The worker's threads and memory stand in for settings that its process lacks. Warnings go back to the client."""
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
        said = [text.decode(errors="replace") for is_warning, text in s.watch.notices if is_warning]
        s.watch.notices.clear()
    return result, said


def share(
    client: Any,
    parts: int | None,
    job: Callable[[dict[str, str]], object],
    options: dict[str, str],
    finishing: Callable[[], Result],
) -> Result:
    if parts is None:
        client.wait_for_workers(1)
        parts = len(client.nthreads())
    if parts < 1:
        raise UsageError(f"parts is {parts}, but must be at least 1")
    name = uuid.uuid4().hex
    futures = [
        client.submit(on_worker, partial(job, options | {"part": f"{i}/{parts}"}), key=f"voxmill-part-{name}-{i}")
        for i in range(parts)
    ]
    told: set[str] = set()

    def collect(future: Any) -> Any:
        result, said = future.result()
        future.release()  # or Dask would run it again when the worker that holds its result is lost
        for text in said:
            if text not in told:
                told.add(text)
                warn(text)
        return result

    try:
        quiet = settings.get("progress") == "no"
        for future in tqdm(
            as_completed(futures), total=parts, unit="part", leave=False, delay=SILENT_SECONDS, disable=quiet
        ):
            collect(future)
    except BaseException:
        client.cancel(futures)
        raise
    finished: Result = collect(client.submit(on_worker, finishing, key=f"voxmill-finish-{name}"))
    return finished
