"""A Label Studio project, through its SDK. No call here changes an annotation or a task's data."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

Task = dict[str, Any]  # As in Label Studio's JSON export.

_PAGE_SIZE = 500
_ORDER = "crowdlib order"  # The model version of our empty predictions, whose scores are ranks.
_REFUSALS = {
    401: "refused the token in LABEL_STUDIO_API_KEY. It may have expired: copy a new one from "
    "Account & Settings. A legacy token works only where the organization allows those",
    403: "does not let this token's owner do that",
    404: "has no such project, or a task was deleted meanwhile",
}


class LiveProject:
    """One project on a server. Annotators are known by their email addresses."""

    def __init__(self, client: Any, number: int, url: str) -> None:
        self.client, self.number, self.url = client, number, url
        self.settings = client.projects.get(number)
        self.emails: dict[int, str] = {}
        self._ranks: dict[int, list[dict[str, Any]]] = {}

    def activity(self) -> tuple[int, ...]:
        """Return counts that change when someone annotates, skips or imports, in one request."""
        now = self.client.projects.get(self.number)
        return now.task_number, now.total_annotations_number, now.skipped_annotations_number

    def tasks(self) -> list[Task]:
        """Return every task with its annotations and the user's own predictions."""
        self.emails = {user.id: user.email for user in self.client.users.list()}
        found: dict[int, Task] = {}
        page, total = 0, 1
        while len(found) < total:  # The SDK's own loop takes any 404 for the end of the list.
            page += 1
            reply = self.client.tasks.list(
                project=self.number,
                page=page,
                page_size=_PAGE_SIZE,
                resolve_uri=False,  # A resolved address carries a signature.
            ).response
            total = reply.total
            if total and not reply.tasks:
                raise ConnectionError("The project changed while it was being read. Run it again.")
            found |= {task.id: self._exported(task) for task in reply.tasks}
        return list(found.values())

    def _exported(self, received: Any) -> Task:
        task: Task = received.model_dump(mode="json", exclude_unset=True, warnings=False)
        for annotation in task["annotations"]:
            user = annotation.get("completed_by")
            user = user["id"] if isinstance(user, dict) else user
            annotation["completed_by"] = self.emails.get(user, user)
        for name, value in task["data"].items():
            if isinstance(value, str) and value.startswith("/data/"):  # A file on the server.
                task["data"][name] = self.url + value
        predictions = task.get("predictions") or []
        self._ranks[task["id"]] = [p for p in predictions if p["model_version"] == _ORDER]
        return task | {"predictions": [p for p in predictions if p["model_version"] != _ORDER]}

    def taken(self, task: Task) -> int:
        """Return the number of annotations that the server counts towards a task's overlap."""
        skips_count = self.settings.skip_queue != "REQUEUE_FOR_OTHERS"
        return sum(
            not each["ground_truth"] and (skips_count or not each["was_cancelled"])
            for each in task["annotations"]
        )

    def reopen(self, task: int, overlap: int) -> None:
        """Offer a task to those who have not answered it, until it has `overlap` annotations."""
        self.client.tasks.update(str(task), overlap=overlap, is_labeled=False)

    @property
    def takes_order(self) -> bool:
        """Whether the server goes by prediction scores, and no model of the user's sets them."""
        return (
            self.settings.sampling == "Uncertainty sampling"
            and self.settings.maximum_annotations == 1
            and self.settings.model_version in (None, "", _ORDER)
        )

    def order(self, tasks: Sequence[int]) -> None:
        """Have the tasks served in this order. The lowest score goes first."""
        for place, task in enumerate(tasks):
            score, old = place / len(tasks), self._ranks[task]
            if not old:
                self.client.predictions.create(
                    task=task, result=[], score=score, model_version=_ORDER
                )
            elif old[0]["score"] != score:
                self.client.predictions.update(old[0]["id"], score=score)
        if tasks and self.settings.model_version != _ORDER:
            self.settings = self.client.projects.update(self.number, model_version=_ORDER)


@contextmanager
def connect(number: int, url: str | None) -> Iterator[LiveProject]:
    """Yield a project. A failure becomes a `ConnectionError` that quotes no header or reply."""
    try:
        import httpx
        from label_studio_sdk import LabelStudio
        from label_studio_sdk.core.api_error import ApiError
    except ImportError:
        raise ValueError('Install Label Studio\'s SDK: pip install ".[label-studio]"') from None
    url = (url or os.environ.get("LABEL_STUDIO_URL", "")).rstrip("/")
    if not url.startswith(("http://", "https://")) or "@" in url:
        raise ValueError("Set LABEL_STUDIO_URL to the server's address, as in https://host:8080")
    if not re.fullmatch(r"[!-~]+", _token()):
        raise ValueError("Set LABEL_STUDIO_API_KEY to a token from Account & Settings")
    try:
        with httpx.Client(timeout=120) as http:  # It follows no redirect, so the token stays here.
            client = cast(Any, LabelStudio)(base_url=url, api_key=_token(), httpx_client=http)
            yield LiveProject(client, number, url)
        return
    except ApiError as error:
        status = error.status_code or 0
        reason = _REFUSALS.get(status, f"did not answer as expected (status {status})")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        reason = f"cannot be reached ({type(error).__name__})"
    raise ConnectionError(f"Label Studio at {url} {reason}. It is safe to run this again.")


def _token() -> str:
    return os.environ.get("LABEL_STUDIO_API_KEY", "").strip()
