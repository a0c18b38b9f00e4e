groups:
  - name: resight
    rules:
      - alert: ApiDown
        expr: up{job="resight"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The API does not answer, or refuses Prometheus's key" }
      - alert: RedisDown
        expr: resight_redis_up == 0 and resight_disk_full == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Redis does not answer, so reports are refused" }
      - alert: DiskFull
        # Redis may start and fail again and again, so one scrape that says so is enough.
        expr: max_over_time(resight_disk_full[2m]) == 1
        labels: { severity: critical }
        annotations: { summary: "The disk is full or broken, so reports are refused" }
      - alert: DiskFilling
        # A rewrite of Redis's file needs room for a copy of the data.
        expr: resight_disk_free_bytes < resight_memory_used_bytes + 1e9
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The disk is nearly full" }
      - alert: DataLost
        expr: resight_data_losses > 0
        labels: { severity: warning }
        annotations: { summary: "Redis's file was cut short: see /v1/status" }
      - alert: RoleDown
        expr: resight_processes{role=~"builder|matcher"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "No {{ $labels.role }} is running" }
      - alert: RoleCrashing
        # The newest process is always new, however well the others of its role do.
        expr: time() - max by (role) (max_over_time(resight_process_start_time_seconds[5m])) < 300
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "One {{ $labels.role }} or more keeps starting again" }
      - alert: ProcessMissing
        # It also catches one that crashes before it is ever heard from again.
        expr: 0 < resight_processes < quantile_over_time(0.75, resight_processes[2h])
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Fewer {{ $labels.role }} processes are running than before" }
      - alert: MemoryFull
        expr: resight_memory_share > 0.85
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Dropping crops no longer frees enough memory; at 90% reports are refused" }
      - alert: StorageFailing
        expr: resight_storage_failing == 1
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "The storage is down or full, so data piles up in Redis: see /v1/status" }
      - alert: StorageDamaged
        expr: resight_storage_damaged_segments > 0
        labels: { severity: warning }
        annotations: { summary: "Some stored crops and scores are missing or changed" }
      - alert: FallingBehind
        expr: resight_backlog > 1000
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Reports have been waiting for ten minutes: add matchers or builders" }
      - alert: DeadLetters
        expr: resight_dead_letters > 0
        labels: { severity: warning }
        annotations: { summary: "A worker gave up on a report: see /v1/dead-letters" }
      - alert: CameraDown
        expr: resight_camera_down == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Camera {{ $labels.camera }} is offline or has failed" }
      - alert: CameraClockWrong
        expr: resight_camera_clock_error_seconds != 0
        labels: { severity: warning }
        annotations: { summary: "The clock of camera {{ $labels.camera }} is off by {{ $value }} s, so its reports do not count" }
      - alert: ReportsDropped
        expr: delta(resight_camera_dropped_reports[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "Camera {{ $labels.camera }} lost reports while Redis was away" }
      - alert: LinkDegraded
        expr: resight_link_state{state="degraded"} == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "The link from {{ $labels.from }} to {{ $labels.to }} has lost its traffic" }
      - alert: LinkStopped
        expr: resight_link_stopped == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "The link from {{ $labels.from }} to {{ $labels.to }} has no shared traffic" }
      - alert: LinkSlow
        expr: resight_link_condition{condition="slow"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Traffic from {{ $labels.from }} to {{ $labels.to }} is slow" }
      - alert: OutputDown
        expr: resight_output_down == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Output {{ $labels.output }} is not delivering: see /v1/status" }
      - alert: OutputBehind
        expr: resight_output_waiting_events > 10000 and resight_output_down == 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "The receiver of output {{ $labels.output }} is slower than the events" }
