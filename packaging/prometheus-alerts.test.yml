# For `promtool test rules`. Each alert fires in the first test, and none in the second.
rule_files: [prometheus-alerts.yml]
tests:
  - name: A node on which everything goes wrong
    interval: 1m
    input_series:
      - {series: 'up{job="jackfield"}', values: 0x30}
      - {series: 'process_start_time_seconds{job="jackfield"}', values: 0+60x30}
      - {series: 'jackfield_rule_messages_total', values: 0+100x30}
      - {series: 'jackfield_rule_exceptions_total', values: 0+2x30}
      - {series: 'jackfield_rule_late_total', values: 0+2x30}
      - {series: 'jackfield_state_bytes', values: 95x30}
      - {series: 'jackfield_state_limit_bytes', values: 100x30}
      - {series: 'jackfield_reload_failures_in_a_row', values: 1x30}
      - {series: 'jackfield_bridge_links', values: 2x30}
      - {series: 'jackfield_bridge_links_up', values: 1x30}
      - {series: 'jackfield_export_pending', values: 5x30}
      - {series: 'jackfield_export_published_total', values: 7x30}
      - {series: 'jackfield_import_blocked_streams', values: 1x30}
      - {series: 'jackfield_spool_messages', values: 2000+100x30}
      - {series: 'jackfield_leaf_up', values: 0x30}
      - {series: 'jackfield_standby_active{lease="alone"}', values: 0x30}
      - {series: 'jackfield_standby_active{lease="split",instance="a"}', values: 1x30}
      - {series: 'jackfield_standby_active{lease="split",instance="b"}', values: 1x30}
      - {series: 'jackfield_rule_errors_total', values: 0+1x30}
      - {series: 'jackfield_rule_dropped_total', values: 0+1x30}
      - {series: 'jackfield_rule_refused_keys_total', values: 0+1x30}
      - {series: 'jackfield_cache_drops_total', values: 0+1x30}
      - {series: 'jackfield_slow_consumers_total', values: 0+1x30}
      - {series: 'jackfield_conflation_drops_total', values: 0+1x30}
      - {series: 'jackfield_snapshot_failures_total', values: 0+1x30}
      - {series: 'jackfield_export_dropped_total', values: 0+1x30}
      - {series: 'jackfield_import_dropped_total', values: 0+1x30}
      - {series: 'jackfield_import_gaps_total', values: 0+1x30}
      - {series: 'jackfield_spool_damaged_total', values: 0+1x30}
      - {series: 'jackfield_lease_lost_total', values: 0+1x30}
      - {series: 'jackfield_leaf_links_total', values: 0+1x30}
      - {series: 'jackfield_leaf_forbidden_total', values: 0+1x30}
      - {series: 'jackfield_leaf_oversized_total', values: 0+1x30}
      - {series: 'jackfield_mqtt_dropped_total', values: 0+1x30}
      - {series: 'jackfield_mqtt_evicted_sessions_total', values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="JackfieldDown"}', value: 1}
          - {labels: '{alertname="JackfieldRestarting"}', value: 1}
          - {labels: '{alertname="JackfieldReloadFailed"}', value: 1}
          - {labels: '{alertname="JackfieldRuleFailing"}', value: 1}
          - {labels: '{alertname="JackfieldRuleRaisingExceptions"}', value: 1}
          - {labels: '{alertname="JackfieldRuleDroppingOutput"}', value: 1}
          - {labels: '{alertname="JackfieldRuleMessagesLate"}', value: 1}
          - {labels: '{alertname="JackfieldStateNearlyFull"}', value: 1}
          - {labels: '{alertname="JackfieldRuleRefusingKeys"}', value: 1}
          - {labels: '{alertname="JackfieldCacheFull"}', value: 1}
          - {labels: '{alertname="JackfieldSlowConsumers"}', value: 1}
          - {labels: '{alertname="JackfieldConflationDropping"}', value: 1}
          - {labels: '{alertname="JackfieldSnapshotsFailing"}', value: 1}
          - {labels: '{alertname="JackfieldBridgeLinkDown"}', value: 1}
          - {labels: '{alertname="JackfieldExportStalled"}', value: 1}
          - {labels: '{alertname="JackfieldExportDropping"}', value: 1}
          - {labels: '{alertname="JackfieldImportDropping"}', value: 1}
          - {labels: '{alertname="JackfieldImportGap"}', value: 1}
          - {labels: '{alertname="JackfieldImportBlocked"}', value: 1}
          - {labels: '{alertname="JackfieldSpoolGrowing"}', value: 1}
          - {labels: '{alertname="JackfieldSpoolFailing"}', value: 1}
          - {labels: '{alertname="JackfieldNoActiveNode"}', value: 1}
          - {labels: '{alertname="JackfieldSeveralActiveNodes"}', value: 1}
          - {labels: '{alertname="JackfieldNoStandby"}', value: 1}
          - {labels: '{alertname="JackfieldLeaseFlapping"}', value: 1}
          - {labels: '{alertname="JackfieldLeafLinkDown"}', value: 1}
          - {labels: '{alertname="JackfieldLeafLinkFlapping"}', value: 1}
          - {labels: '{alertname="JackfieldLeafMessagesForbidden"}', value: 1}
          - {labels: '{alertname="JackfieldLeafMessagesTooLarge"}', value: 1}
          - {labels: '{alertname="JackfieldMqttDropping"}', value: 1}
          - {labels: '{alertname="JackfieldMqttSessionsEvicted"}', value: 1}

  - name: A busy node whose troubles are old or slight
    interval: 1m
    input_series:
      - {series: 'up{job="jackfield"}', values: 1x30}
      - {series: 'process_start_time_seconds{job="jackfield"}', values: 0x14 900x15}
      - {series: 'jackfield_rule_messages_total', values: 0+1000x30}
      - {series: 'jackfield_rule_exceptions_total', values: 0+2x30}
      - {series: 'jackfield_rule_late_total', values: 0+2x30}
      - {series: 'jackfield_state_bytes', values: 80x30}
      - {series: 'jackfield_state_limit_bytes', values: 100x30}
      - {series: 'jackfield_reload_failures_in_a_row', values: 0x30}
      - {series: 'jackfield_bridge_links', values: 2x30}
      - {series: 'jackfield_bridge_links_up', values: 2x30}
      - {series: 'jackfield_export_pending', values: 5x30}
      - {series: 'jackfield_export_published_total', values: 0+100x30}
      - {series: 'jackfield_import_blocked_streams', values: 0x30}
      - {series: 'jackfield_spool_messages', values: 9000-100x30}
      - {series: 'jackfield_leaf_up', values: 1x30}
      - {series: 'jackfield_standby_active{instance="a"}', values: 1x30}
      - {series: 'jackfield_standby_active{instance="b"}', values: 0x30}
      - {series: 'jackfield_rule_errors_total', values: 9x30}
      - {series: 'jackfield_rule_dropped_total', values: 9x30}
      - {series: 'jackfield_rule_refused_keys_total', values: 9x30}
      - {series: 'jackfield_cache_drops_total', values: 9x30}
      - {series: 'jackfield_slow_consumers_total', values: 9x30}
      - {series: 'jackfield_conflation_drops_total', values: 9x30}
      - {series: 'jackfield_snapshot_failures_total', values: 9x30}
      - {series: 'jackfield_export_dropped_total', values: 9x30}
      - {series: 'jackfield_import_dropped_total', values: 9x30}
      - {series: 'jackfield_import_gaps_total', values: 9x30}
      - {series: 'jackfield_spool_damaged_total', values: 9x30}
      - {series: 'jackfield_lease_lost_total', values: 9x30}
      - {series: 'jackfield_leaf_links_total', values: 9x30}
      - {series: 'jackfield_leaf_forbidden_total', values: 9x30}
      - {series: 'jackfield_leaf_oversized_total', values: 9x30}
      - {series: 'jackfield_mqtt_dropped_total', values: 9x30}
      - {series: 'jackfield_mqtt_evicted_sessions_total', values: 9x30}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 30m
        exp_samples: []
