"""Ingest: the site's recordings, played once, as reports."""

import logging
from collections.abc import Iterator
from functools import partial
from threading import Event

from resight.detection.playback import Player, Tick, in_time_order
from resight.errors import InputError
from resight_service.storage import Store
from resight_service.storage.recordings import RecordingState
from resight_service.workers.loop import until_stored

log = logging.getLogger(__name__)


class Ingest:
    def __init__(self, store: Store) -> None:
        self._store = store
        players = [Player(camera) for camera in store.site.recorded_cameras]
        self._settings = {
            camera.id: camera.model_dump_json(exclude={"id", "source"}, exclude_defaults=True)
            for camera in store.site.recorded_cameras
        }
        self._states = store.recordings.get(store.site.recorded_cameras)
        self._players = {player.camera.id: player for player in players if not self._played(player)}
        for player in self._players.values():
            if self._states[player.camera.id].state != "reading":
                self._set_state(player, RecordingState())

    def run(self, stop: Event) -> None:
        """An interrupted recording is played again from its start; its repeats are not stored twice."""
        for tick in in_time_order([self._ticks(player, stop) for player in self._players.values()]):
            if stop.is_set() or not until_stored(partial(self._store_tick, tick), stop):
                return

    def _played(self, player: Player) -> bool:
        state = self._states[player.camera.id]
        if state.size_bytes != player.size_bytes:
            return False
        if state.settings != self._settings[player.camera.id]:
            raise InputError(
                f"camera {player.camera.id!r}: its recording was played with another start, zone or line, "
                "and the two runs would mix: change it back, or use another --data-dir or site name"
            )
        return state.state == "finished"

    def _ticks(self, player: Player, stop: Event) -> Iterator[Tick]:
        """One camera's failure leaves the others playing."""
        try:
            yield from player.ticks()
        except Exception as error:
            log.exception("Ingest failed at camera %r", player.camera.id)
            until_stored(
                partial(self._set_state, player, RecordingState(state="failed", error=str(error))), stop
            )

    def _store_tick(self, tick: Tick) -> None:
        for report, outcome in zip(tick.reports, self._store.reports.accept(tick.reports), strict=True):
            if outcome == "conflict":
                log.warning("Report %r is already stored with other content, which is kept", report.id)
        player, share = self._players[tick.camera], round(tick.share_done, 2)
        state = RecordingState(
            state="finished" if tick.last else "reading",
            share_done=share,
            size_bytes=player.size_bytes,
            settings=self._settings[tick.camera],
        )
        if state != self._states[tick.camera]:
            self._set_state(player, state)
        if tick.last:
            log.info("Finished the recording of camera %r", tick.camera)

    def _set_state(self, player: Player, state: RecordingState) -> None:
        self._store.recordings.put(player.camera, state)
        self._states[player.camera.id] = state
