"""Each link's versions and models, and how far it has been followed."""

import secrets
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import NamedTuple

from pydantic import BaseModel

from resight.appearance.cascade.model import Model, model_from_bytes
from resight.association.link_version import LinkVersion, Timeline
from resight.common.errors import InputError
from resight.links.history import History, ModelUse, TrainingOutcome
from resight.links.schedule import READY_INTERVAL_US
from resight.links.step import WindowUpdate
from resight.links.versions import load_versions
from resight.site import Link, Site
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Pipeline
from resight_service.storage.keys import Keys, index_member, link_member, member_id
from resight_service.telemetry.clock import wall_time_us


class LinkVersions(NamedTuple):
    """All links' versions at one moment."""

    version: bytes | None
    histories: dict[LinkKey, History]
    timelines: dict[LinkKey, Timeline]
    stored: dict[LinkKey, bytes | None]


class LastTraining(BaseModel):
    time_us: int = 0  # of the newest report that it saw
    attempts: int = 0
    outcome: TrainingOutcome | None = None


class Links:
    def __init__(self, client: Client, keys: Keys, site: Site) -> None:
        self._client, self._keys, self._site = client, keys, site
        self._link_versions = LinkVersions(b"unread", {}, {}, {})

    @cached_property
    def from_files(self) -> dict[LinkKey, LinkVersion]:
        return load_versions(self._site)

    @cached_property
    def _models(self) -> dict[str, Model]:
        return {rules.scorer.model.id: rules.scorer.model for rules in self.from_files.values()}

    def link_versions(self) -> LinkVersions:
        """A link with nothing stored is as the site file has it."""
        before = self._link_versions
        if self._client.get(self._keys.histories_version) == before.version:
            return before
        both = self._client.pipeline(transaction=False).get(self._keys.histories_version)
        version, listed = both.hgetall(self._keys.histories).execute()
        link_versions = LinkVersions(version, {}, {}, {})
        for link in self._site.links:
            key, rules = link.key, self.from_files[link.key]
            link_versions.stored[key] = content = listed.get(link_member(key).encode())
            if key in before.histories and content == before.stored[key]:
                link_versions.histories[key], link_versions.timelines[key] = (
                    before.histories[key],
                    before.timelines[key],
                )
                continue
            history = (
                History.model_validate_json(content)
                if content
                else History.first(link, rules.scorer.model.id)
            )
            link_versions.histories[key], link_versions.timelines[key] = (
                history,
                history.timeline(rules.scorer, self.model),
            )
        self._link_versions = link_versions
        wanted = {rules.scorer.model.id for rules in self.from_files.values()} | _model_ids(
            link_versions.histories.values()
        )
        self._models = {id: model for id, model in self._models.copy().items() if id in wanted}
        return link_versions

    def model(self, model_id: str) -> Model:
        if not (model := self._models.get(model_id)):
            if not (content := self._client.hget(self._keys.models, model_id)):
                raise InputError(f"there is no model {model_id!r}", "not_found")
            model = self._models[model_id] = model_from_bytes(content, f"model {model_id}")
        return model

    def adopt_settings(self) -> list[Link]:
        """Start a new version of each link that the site file has changed, and return those."""
        changed, link_versions = [], self.link_versions()
        for link in self._site.links:
            model, before = self.from_files[link.key].scorer.model, link_versions.histories[link.key]
            if before.with_settings(link, model.id, 0) != before:
                changed.append(link)
            if link in changed or not link_versions.stored[link.key]:
                self._change(
                    link, partial(_with_settings, link, model.id, bool(link_versions.stored[link.key])), model
                )
        return changed

    def use_learned_model(self, link: Link, model: Model, outcome: TrainingOutcome, before: History) -> None:
        """For the reports to come, unless the link's model has been changed or pinned since `before`."""

        def changed(old: History, now_us: int) -> History:
            if old.model_pinned or old.models[-1] != before.models[-1]:
                return old
            return old.with_model(ModelUse(from_us=now_us, model=model.id, origin="learned", outcome=outcome))

        self._change(link, changed, model)

    def choose(
        self, link: Link, model_id: str | None, model_pinned: bool | None, window_pinned: bool | None
    ) -> None:
        """A person's word. What is None stays as it is."""

        def changed(old: History, now_us: int) -> History:
            new = old.with_pins(
                old.model_pinned if model_pinned is None else model_pinned,
                old.window_pinned if window_pinned is None else window_pinned,
            )
            if model_id in (None, old.models[-1].model):
                return new
            if model_id not in {old.file_model, *(use.model for use in old.models)}:
                raise InputError(f"the link has never had a model {model_id!r}: see its history", "not_found")
            return new.with_model(ModelUse(from_us=now_us, model=model_id, origin="chosen"))

        self._change(link, changed)

    def forget_before(self, link: Link, time_us: int) -> None:
        if (history := self.link_versions().histories[link.key]).since(time_us) != history:
            self._change(link, lambda old, _: old.since(time_us))

    def drop_unused_models(self) -> None:
        """Those of a link that has left the site file stay, as it may come back."""

        def drop(transaction: Pipeline) -> None:
            used = _model_ids(map(History.model_validate_json, transaction.hvals(self._keys.histories)))
            unused = [id for id in transaction.hkeys(self._keys.models) if id.decode() not in used]
            transaction.multi()
            for model_id in unused:
                transaction.hdel(self._keys.models, model_id)

        self._client.transaction(drop, self._keys.histories)

    def put_window_update(self, link: Link, before: History, step: WindowUpdate) -> bool:
        """With its reports queued again, if it goes back. False if the link has changed meanwhile."""
        looked = {link_member(link.key): step.checked_us}
        if step.history == before:
            self._client.zadd(self._keys.looked, looked, gt=True)
            return True

        def put(transaction: Pipeline) -> bool:
            if self.link_versions().histories[link.key] != before:
                return False
            self._put(transaction, link, step.history, step.revisit_us)
            transaction.zadd(self._keys.looked, looked, gt=True)
            return True

        return bool(self._client.transaction(put, *self._watched, value_from_callable=True))

    def last_trainings(self) -> dict[LinkKey, LastTraining]:
        stored = self._client.hgetall(self._keys.lessons)
        return {
            link: LastTraining.model_validate_json(stored.get(link_member(link).encode(), "{}"))
            for link in self._site.links_by_key
        }

    def put_training(self, link: Link, lesson: LastTraining) -> None:
        self._client.hset(self._keys.lessons, link_member(link.key), lesson.model_dump_json())

    @property
    def _watched(self) -> tuple[str, str]:
        """No matcher may commit between the reading and the writing of a version."""
        return self._keys.histories_version, self._keys.ledger_version

    def _change(
        self, link: Link, change: Callable[[History, int], History], model: Model | None = None
    ) -> None:
        """`change` is given the camera time just after the last that is decided, unless that is to come."""

        def put(transaction: Pipeline) -> None:
            link_versions, reached_us = (
                self.link_versions(),
                transaction.zscore(self._keys.reached, link.to_camera),
            )
            old, reached_us = (
                link_versions.histories[link.key],
                min(int(reached_us or -1), wall_time_us()),
            )
            new = change(old, now_us := max(old.timings[-1].from_us, old.models[-1].from_us, reached_us + 1))
            if new != old or not link_versions.stored[link.key]:
                self._put(transaction, link, new, now_us)
                if (
                    old.window_pinned or not link_versions.stored[link.key]
                ):  # it has not been followed up to here
                    transaction.zadd(
                        self._keys.looked, {link_member(link.key): now_us - 2 * READY_INTERVAL_US}, gt=True
                    )
                if model:
                    transaction.hset(self._keys.models, model.id, model.to_bytes())

        self._client.transaction(put, *self._watched)

    def _put(self, transaction: Pipeline, link: Link, history: History, revisit_us: int | None) -> None:
        """It begins the transaction's writes."""
        offered, given = self._keys.offered(link.to_camera), self.from_files[link.key].scorer.model
        again = (
            []
            if revisit_us is None
            else transaction.zrangebylex(offered, f"[{index_member(revisit_us)}", "+")
        )
        transaction.multi()
        for member in again:
            transaction.xadd(self._keys.to_revisit, {"report": member_id(member)})
        transaction.hsetnx(self._keys.models, given.id, given.to_bytes())
        transaction.hset(self._keys.histories, link_member(link.key), history.model_dump_json())
        transaction.set(self._keys.histories_version, secrets.token_hex(8))


def _with_settings(link: Link, model_id: str, is_known: bool, history: History, now_us: int) -> History:
    """A new link between cameras that are running has nothing to learn from their past."""
    return (
        history.with_settings(link, model_id, now_us) if is_known else History.first(link, model_id, now_us)
    )


def _model_ids(histories: Iterable[History]) -> set[str]:
    return {id for one in histories for id in (one.file_model, *(use.model for use in one.models))}
