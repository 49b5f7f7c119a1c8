"""What branches have gated, folded and built, for a later run to reuse: on a branch, or on `main`."""

from collections.abc import Hashable, Mapping
from typing import Any

from lakegate.catalog import LakeState, branches
from lakegate.catalog.codec import dump, load
from lakegate.gate.task import Outcome
from lakegate.models.fold_task import Layer
from lakegate.models.tasks import Built
from lakegate.units import DataFile, digest, files_in

# The fingerprints of these tasks cover the definitions too, so their results outlast a call.
_KINDS: dict[object, Any] = {"gate": list[Outcome], "fold": tuple[Layer, ...], "build": Built}


class BranchResults:
    def __init__(self, state: LakeState) -> None:
        self._state = state
        self._stored = branches.task_results(state)

    def get(self, fingerprint: Hashable) -> Any:
        """Return a task's result, or None if no branch has one that can still be used."""
        place = self._stored.get(digest(fingerprint)) if self._stored and _kind(fingerprint) else None
        record = place and self._state.details.get(*place)
        if not record:
            return None
        [result] = self._state.placed([load(_kind(fingerprint), record)])
        files = list(files_in(result))
        # A unit is new on `main` only once. After that, this is a repair or a return to an earlier edit.
        if branches.holds_published_units(self._state, files) or any(map(self._state.storage.is_lost, files)):
            return None
        return result


def lasting(results: Mapping[Hashable, Any], kept: set[DataFile]) -> dict[str, str]:
    """Return, as JSON by fingerprint, those results whose files a branch keeps."""
    return {
        digest(fingerprint): dump(result, _kind(fingerprint))
        for fingerprint, result in results.items()
        if _kind(fingerprint) and (files := set(files_in(result))) and files <= kept
    }


def _kind(fingerprint: Hashable) -> Any:
    return _KINDS.get(fingerprint[0]) if isinstance(fingerprint, tuple) else None
