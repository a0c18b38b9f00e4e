"""Each link's versions and models, and how far it has been checked."""

import secrets
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import NamedTuple

from pydantic import BaseModel

from resight.appearance.cascade.model import Model, model_from_bytes
from resight.association.link_version import LinkVersion, Timeline
from resight.common.errors import InputError
from resight.links.checks import Check
from resight.links.history import History, ModelUse, TrainingOutcome
from resight.links.schedule import READY_INTERVAL_US
from resight.links.versions import load_versions
from resight.site import Link, Site
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Commands, Pipeline, Transaction, pipeline_of
from resight_service.storage.keys import Keys, index_member, link_member, member_id
from resight_service.telemetry.clock import wall_time_us


class LinkVersions(NamedTuple):
    """All links' versions at one moment."""

    version: bytes | None  # changes whenever any link gets a new version
    histories: dict[LinkKey, History]
    timelines: dict[LinkKey, Timeline]
    stored: set[LinkKey]  # the links whose history is in Redis
    stamps: dict[LinkKey, bytes | None]  # each changes with its history; format version 1 has none


class LastTraining(BaseModel):
    """A link's latest attempt at self-training."""

    time_us: int = 0  # of the newest report that it saw
    attempts: int = 0
    outcome: TrainingOutcome | None = None


# Makes a link's new history from its present one, and the camera time from which the change applies.
_HistoryChange = Callable[[History, int], History]


class Links:
    """The store of each link's history of versions, and of the models that they use."""

    def __init__(self, client: Client, keys: Keys, site: Site) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._cached_versions = LinkVersions(
            version=b"unread", histories={}, timelines={}, stored=set(), stamps={}
        )
        # No matcher may commit between the reading and the writing of a version.
        self._watched_keys = (keys.histories_version, keys.ledger_version)

    @cached_property
    def site_file_versions(self) -> dict[LinkKey, LinkVersion]:
        """Each link as the site file has it, with its model loaded."""
        return load_versions(self._site)

    @cached_property
    def _cached_models(self) -> dict[str, Model]:
        return {version.scorer.model.id: version.scorer.model for version in self.site_file_versions.values()}

    def link_versions(self) -> LinkVersions:
        """Return every link's versions. A link with nothing stored is as the site file has it."""
        cached = self._cached_versions
        if self._client.get(self._keys.histories_version) == cached.version:
            return cached
        versions = self._read_versions(cached)
        self._cached_versions = versions
        self._uncache_unused_models(versions)
        return versions

    def model(self, model_id: str) -> Model:
        model = self._cached_models.get(model_id)
        if model:
            return model
        content = self._client.hget(self._keys.models, model_id)
        if not content:
            raise InputError(f"there is no model {model_id!r}", "not_found")
        model = model_from_bytes(content, f"model {model_id}")
        self._cached_models[model_id] = model
        return model

    def adopt_settings(self) -> list[Link]:
        """Start a new version of each link that the site file has changed, and return those."""
        versions = self.link_versions()
        changed_links = []
        for link in self._site.links:
            model = self.site_file_versions[link.key].scorer.model
            history = versions.histories[link.key]
            is_stored = link.key in versions.stored
            has_changed = history.with_settings(link, model.id, 0) != history
            if has_changed:
                changed_links.append(link)
            if has_changed or not is_stored:
                self._change_history(link, partial(_with_settings, link, model.id, is_stored), model)
        return changed_links

    def use_learned_model(self, link: Link, model: Model, outcome: TrainingOutcome, before: History) -> None:
        """Use a model for the reports to come, unless the link's was changed or pinned since `before`."""

        def with_model(history: History, from_us: int) -> History:
            if history.model_pinned or history.models[-1] != before.models[-1]:
                return history
            use = ModelUse(from_us=from_us, model=model.id, origin="learned", outcome=outcome)
            return history.with_model(use)

        self._change_history(link, with_model, model)

    def choose(
        self, link: Link, model_id: str | None, model_pinned: bool | None, window_pinned: bool | None
    ) -> None:
        """Apply a person's choice of model and pins. A setting that is None stays as it is."""

        def with_choices(history: History, from_us: int) -> History:
            pinned = history.with_pins(
                history.model_pinned if model_pinned is None else model_pinned,
                history.window_pinned if window_pinned is None else window_pinned,
            )
            if model_id is None or model_id == history.models[-1].model:
                return pinned
            if model_id not in _model_ids([history]):
                raise InputError(f"the link has never had a model {model_id!r}: see its history", "not_found")
            return pinned.with_model(ModelUse(from_us=from_us, model=model_id, origin="chosen"))

        self._change_history(link, with_choices)

    def forget_before(self, link: Link, time_us: int, scored_since_us: int) -> None:
        """Drop the link's versions that apply only to reports that are gone. See `History.since`."""
        history = self.link_versions().histories[link.key]
        if history.since(time_us, scored_since_us) != history:
            self._change_history(link, lambda latest, _: latest.since(time_us, scored_since_us))

    def drop_unused_models(self) -> None:
        """Delete the models that no history names. A link that has left the site file keeps its own."""

        def drop(transaction: Pipeline) -> None:
            stored_histories = transaction.hvals(self._keys.histories)
            used_ids = _model_ids(History.model_validate_json(content) for content in stored_histories)
            stored_ids = transaction.hkeys(self._keys.models)
            transaction.multi()
            for model_id in stored_ids:
                if model_id.decode() not in used_ids:
                    transaction.hdel(self._keys.models, model_id)

        self._client.transaction(drop, self._keys.histories)

    def put_check(self, link: Link, before: History, check: Check) -> bool:
        """Store the result of checking a link, and queue the reports to be decided again.

        The result is False, and nothing is stored, if the link has changed since `before`.
        """
        if check.history == before:
            self._put_checked_time(self._client, link, check.checked_us)
            return True

        def put(transaction: Pipeline) -> bool:
            if self.link_versions().histories[link.key] != before:
                return False
            self._put_history(transaction, link, check.history, check.revisit_us, check.keeps_scores)
            self._put_checked_time(transaction, link, check.checked_us)
            return True

        return bool(self._client.transaction(put, *self._watched_keys, value_from_callable=True))

    def rewind_checks(self, transaction: Transaction, link: Link, time_us: int) -> None:
        """Have the link checked again from a time, or from its last change if that is later."""
        time_us = max(time_us, self.link_versions().histories[link.key].last_change_us)
        pipeline_of(transaction).zadd(
            self._keys.checked_until, {link_member(link.key): time_us}, xx=True, lt=True
        )

    def outdate_scoring(self, transaction: Transaction) -> None:
        """Make each matcher that is scoring start again, as it does when a link gets a new version."""
        pipeline_of(transaction).set(self._keys.histories_version, secrets.token_hex(8))

    def last_trainings(self) -> dict[LinkKey, LastTraining]:
        stored = self._client.hgetall(self._keys.last_trainings)
        return {
            link: LastTraining.model_validate_json(stored.get(link_member(link).encode(), "{}"))
            for link in self._site.links_by_key
        }

    def put_training(self, link: Link, training: LastTraining) -> None:
        self._client.hset(self._keys.last_trainings, link_member(link.key), training.model_dump_json())

    def _read_versions(self, cached: LinkVersions) -> LinkVersions:
        """Read the histories that have changed. The others are taken from `cached`."""
        pipeline = self._client.pipeline(transaction=False)
        pipeline.get(self._keys.histories_version)
        pipeline.hgetall(self._keys.history_stamps)
        version, stored_stamps = pipeline.execute()
        stamps = {link: stored_stamps.get(link_member(link).encode()) for link in self._site.links_by_key}
        changed = [link for link, stamp in stamps.items() if not stamp or stamp != cached.stamps.get(link)]
        contents = (
            self._client.hmget(self._keys.histories, [link_member(link) for link in changed])
            if changed
            else []
        )

        histories = dict(cached.histories)
        timelines = dict(cached.timelines)
        stored = cached.stored - set(changed)
        for link, content in zip(changed, contents, strict=True):
            scorer = self.site_file_versions[link].scorer
            if content:
                stored.add(link)
                history = History.model_validate_json(content)
            else:
                history = History.first(self._site.links_by_key[link], scorer.model.id)
            if history != histories.get(link):
                histories[link] = history
                timelines[link] = history.timeline(scorer, self.model)
        return LinkVersions(
            version=version, histories=histories, timelines=timelines, stored=stored, stamps=stamps
        )

    def _uncache_unused_models(self, versions: LinkVersions) -> None:
        file_model_ids = {version.scorer.model.id for version in self.site_file_versions.values()}
        used_ids = file_model_ids | _model_ids(versions.histories.values())
        models = self._cached_models.copy()  # another thread may be adding one
        self._cached_models = {model_id: model for model_id, model in models.items() if model_id in used_ids}

    def _change_history(self, link: Link, change: _HistoryChange, model: Model | None = None) -> None:
        """Apply a change to the link's reports that are not yet decided, and store the model it needs."""

        def put(transaction: Pipeline) -> None:
            versions = self.link_versions()
            old = versions.histories[link.key]
            is_stored = link.key in versions.stored
            from_us = self._next_version_us(transaction, link, old)
            new = change(old, from_us)
            if is_stored and new == old:
                return
            self._put_history(transaction, link, new, revisit_us=from_us)
            if old.is_frozen or not is_stored:  # it has not been checked up to here
                self._put_checked_time(transaction, link, from_us - 2 * READY_INTERVAL_US)
            if model:
                transaction.hset(self._keys.models, model.id, model.to_bytes())

        self._client.transaction(put, *self._watched_keys)

    def _next_version_us(self, commands: Commands, link: Link, history: History) -> int:
        """Return the camera time from which a new version applies: just after the last decided report."""
        decided_us = int(commands.zscore(self._keys.decided_until, link.to_camera) or -1)
        decided_us = min(decided_us, wall_time_us())  # a camera's clock may be ahead
        return max(history.last_change_us, decided_us + 1)

    def _put_history(
        self,
        transaction: Pipeline,
        link: Link,
        history: History,
        revisit_us: int | None,
        keeps_scores: bool = False,
    ) -> None:
        """Store a history, and queue the link's reports from `revisit_us` on to be decided again.

        This ends the transaction's reads and begins its writes.
        """
        file_model = self.site_file_versions[link.key].scorer.model
        members_to_revisit = []
        if revisit_us is not None:
            offered = self._keys.offered(link.to_camera)
            members_to_revisit = transaction.zrangebylex(offered, f"[{index_member(revisit_us)}", "+")

        transaction.multi()
        mark = {"scored": 1} if keeps_scores else {}
        for member in members_to_revisit:
            transaction.xadd(self._keys.to_revisit, {"report": member_id(member), **mark})
        transaction.hsetnx(self._keys.models, file_model.id, file_model.to_bytes())
        transaction.hset(self._keys.histories, link_member(link.key), history.model_dump_json())
        transaction.hset(self._keys.history_stamps, link_member(link.key), secrets.token_hex(8))
        transaction.set(self._keys.histories_version, secrets.token_hex(8))

    def _put_checked_time(self, commands: Commands, link: Link, checked_us: int) -> None:
        commands.zadd(self._keys.checked_until, {link_member(link.key): checked_us}, gt=True)


def _with_settings(link: Link, model_id: str, is_stored: bool, history: History, from_us: int) -> History:
    """Return the history with the site file's settings applied from a time on."""
    if is_stored:
        return history.with_settings(link, model_id, from_us)
    # A new link between cameras that are already running has nothing to learn from their past.
    return History.first(link, model_id, from_us)


def _model_ids(histories: Iterable[History]) -> set[str]:
    model_ids = set()
    for history in histories:
        model_ids.add(history.file_model)
        model_ids.update(use.model for use in history.models)
    return model_ids
