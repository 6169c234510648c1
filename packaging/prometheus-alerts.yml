# Prometheus alert rules for jackfield. List this file under `rule_files`.
#
# They expect the scrape job to be named `jackfield`. The standby's alerts take a job's nodes to share one lease; if
# there are several, give each group's targets a label `lease`. An alert on a feature that is not in use never fires.
groups:
  - name: jackfield-server
    rules:
      - alert: JackfieldDown
        expr: up{job="jackfield"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot scrape the server"
          description: "Check that it runs, and that it has a monitoring port (-m)."
      - alert: JackfieldRestarting
        expr: changes(process_start_time_seconds{job="jackfield"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The server has restarted more than twice in 30 minutes"
          description: "The log's last lines before each start say why."
      - alert: JackfieldReloadFailed
        expr: jackfield_reload_failures_in_a_row > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The last reload failed, so the earlier rules are still in force"
          description: "The log and the console show the errors. A restart with these files would fail."

  - name: jackfield-rules
    rules:
      - alert: JackfieldRuleFailing
        expr: rate(jackfield_rule_errors_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} {{ $labels.name }} keeps failing"
          description: "The rule's page in the console shows its latest errors."
      - alert: JackfieldRuleRaisingExceptions
        expr: rate(jackfield_rule_exceptions_total[5m]) > 0.01 * rate(jackfield_rule_messages_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} {{ $labels.name }} raises exceptions on over 1% of its messages"
          description: "The feed's format may have changed. The rule's page in the console shows the latest exceptions."
      - alert: JackfieldRuleDroppingOutput
        expr: increase(jackfield_rule_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} {{ $labels.name }} dropped output at the cap on re-entry"
          description: "Look for re-entrant rules that feed each other in a circle."
      - alert: JackfieldRuleMessagesLate
        expr: rate(jackfield_rule_late_total[5m]) > 0.01 * rate(jackfield_rule_messages_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rule {{ $labels.rule }} {{ $labels.name }} finds over 1% of its messages late"
          description: "Raise its :lateness-ms, or check the clock of the feed's source."
      - alert: JackfieldStateNearlyFull
        expr: jackfield_state_bytes > 0.9 * jackfield_state_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Rules' state takes over 90% of --max-state"
          description: "Raise --max-state, or free old keys with :idle-ms."
      - alert: JackfieldRuleRefusingKeys
        expr: increase(jackfield_rule_refused_keys_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Rule {{ $labels.rule }} {{ $labels.name }} skips messages because state is full"
          description: "Raise --max-state, or free old keys with :idle-ms."

  - name: jackfield-delivery
    rules:
      - alert: JackfieldCacheFull
        expr: increase(jackfield_cache_drops_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The last-value cache has no room for some values"
          description: "Narrow the lvc filters."
      - alert: JackfieldSlowConsumers
        expr: increase(jackfield_slow_consumers_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Clients were closed for reading too slowly"
          description: "The log names them. Speed them up, raise max_pending, or conflate their subjects."
      - alert: JackfieldConflationDropping
        expr: increase(jackfield_conflation_drops_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A slow subscriber missed some subjects' latest messages"
          description: "/connz?sort=pending lists the clients that are behind."

  - name: jackfield-snapshots
    rules:
      - alert: JackfieldSnapshotsFailing
        expr: increase(jackfield_snapshot_failures_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A snapshot could not be written"
          description: "A crash would lose the state since the last good one. Check the disk's space and permissions."

  - name: jackfield-bridge
    rules:
      - alert: JackfieldBridgeLinkDown
        expr: jackfield_bridge_links_up < jackfield_bridge_links
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A link of an import, the export or the standby is down"
          description: "The log names the remote and the cause."
      - alert: JackfieldExportStalled
        expr: min_over_time(jackfield_export_pending[5m]) > 0 and rate(jackfield_export_published_total[5m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Exports are waiting, and the remote confirms none"
          description: "Check the link, and the remote's permissions and streams."
      - alert: JackfieldExportDropping
        expr: increase(jackfield_export_dropped_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Exports were dropped"
          description: "The log says why. Raise :max-pending or :spool-max, or add a :spool."
      - alert: JackfieldImportDropping
        expr: increase(jackfield_import_dropped_total[10m]) > 0 or increase(jackfield_import_slow_consumer_events_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Imported messages were dropped before any rule saw them"
          description: "The rules cannot keep up, or the messages are too large. An import from a stream waits instead."
      - alert: JackfieldImportGap
        expr: increase(jackfield_import_gaps_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A stream removed messages before they were imported"
          description: "Raise the stream's limits."
      - alert: JackfieldImportBlocked
        expr: jackfield_import_blocked_streams > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An exception that is answered with block has halted a stream"
          description: "The log shows the exception. Mend the rule, and reload."
      - alert: JackfieldSpoolGrowing
        expr: jackfield_spool_messages > 1000 and deriv(jackfield_spool_messages[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Exports are piling up in the spool"
          description: "New exports are dropped once it reaches :spool-max. Check the link."
      - alert: JackfieldSpoolFailing
        expr: increase(jackfield_spool_errors_total[10m]) > 0 or increase(jackfield_spool_damaged_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The spool could not be written or read, or was damaged"
          description: "Check the disk's space and health."

  - name: jackfield-standby
    rules:
      - alert: JackfieldNoActiveNode
        expr: sum by (job, lease) (jackfield_standby_active) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node holds the lease, so no rule's output leaves"
          description: "Check that the nodes can write to the bucket, and that they have caught up."
      - alert: JackfieldSeveralActiveNodes
        expr: sum by (job, lease) (jackfield_standby_active) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "More than one node is active"
          description: "Check that they name the same bucket and key. If they are meant to differ, give their targets different lease labels."
      - alert: JackfieldNoStandby
        expr: count by (job, lease) (jackfield_standby_active) < 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No second node is ready to take over"
          description: "Start the other node."
      - alert: JackfieldLeaseFlapping
        expr: increase(jackfield_lease_lost_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The node keeps losing its lease"
          description: "Raise :lease-ms, or check the link to the bucket's servers."

  - name: jackfield-leaf
    rules:
      - alert: JackfieldLeafLinkDown
        expr: jackfield_leaf_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The link to the hub {{ $labels.hub }} is down"
          description: "Nothing crosses it, and nothing is kept. /leafz gives the reason."
      - alert: JackfieldLeafLinkFlapping
        expr: increase(jackfield_leaf_links_total[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "The link to the hub {{ $labels.hub }} keeps being lost"
          description: "The hub may be reading too slowly, or another leaf may have the same server_name."
      - alert: JackfieldLeafMessagesForbidden
        expr: increase(jackfield_leaf_forbidden_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The permissions of the hub {{ $labels.hub }} kept messages from it"
          description: "Allow the link's user to publish those subjects, or list them in deny_exports."
      - alert: JackfieldLeafMessagesTooLarge
        expr: increase(jackfield_leaf_oversized_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages were too large for the hub {{ $labels.hub }}"
          description: "Raise the hub's max_payload."

  - name: jackfield-mqtt
    rules:
      - alert: JackfieldMqttDropping
        expr: increase(jackfield_mqtt_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "MQTT sessions dropped messages"
          description: "A device has been away too long, or acknowledges too slowly."
      - alert: JackfieldMqttSessionsEvicted
        expr: increase(jackfield_mqtt_evicted_sessions_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The server ended persistent MQTT sessions"
          description: "Their devices have lost their subscriptions and queued messages. Look for devices that change their client id."
