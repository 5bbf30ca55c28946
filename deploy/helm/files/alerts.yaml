# Prometheus reads this file as it is, for a scrape job named tailrace. The chart puts its release's job and
# namespace in that selector's place. docs/runbook.md says what to do about each alert.
groups:
  - name: tailrace
    rules:
      # An average, since a worker in a crash loop answers now and then.
      - alert: TailraceWorkerDown
        expr: >-
          (avg_over_time(up{job="tailrace"}[5m]) < 0.5 and up{job="tailrace"})
          or absent(up{job="tailrace"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker of {{ $labels.job }} is down or keeps restarting.

      # An average, since a worker that waits can be ready for a moment between two attempts.
      - alert: TailraceNotReady
        expr: >-
          avg_over_time(tailrace_ready{job="tailrace"}[2m]) <= 0.5 and tailrace_ready{job="tailrace"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker of {{ $labels.job }} is waiting for a cluster, a registry, a table, a list of erasures or a key topic.

      # `unless`, since a worker that has never committed has no counter yet.
      - alert: TailraceStalled
        expr: >-
          sum without (topic, partition) (tailrace_consumer_lag{job="tailrace"}) > 0
          unless sum without (topic) (rate(tailrace_records_consumed_total{job="tailrace"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A worker of {{ $labels.job }} has records waiting, and commits none.

      # By then Kafka should have aborted a transaction that has the producers' default timeout of a minute.
      - alert: TailraceInputBlocked
        expr: max by (namespace, job, topic, partition) (tailrace_input_blocked_seconds{job="tailrace"}) > 120
        labels: {severity: critical}
        annotations:
          summary: An open transaction keeps {{ $labels.job }} from reading {{ $labels.topic }}, partition {{ $labels.partition }}.

      # Over the whole group, so that a partition that moves between workers changes nothing.
      - alert: TailraceLagGrowing
        expr: >-
          sum by (namespace, job) (tailrace_consumer_lag{job="tailrace"}) > 10000
          and deriv(sum by (namespace, job) (tailrace_consumer_lag{job="tailrace"})[10m:1m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The lag of {{ $labels.job }} has grown for 15 minutes, to {{ $value | humanize }} records.

      # The second half catches the failures that came before a new worker's first scrape.
      - alert: TailraceRecordsFailing
        expr: >-
          sum by (namespace, job) (
            increase(tailrace_records_failed_total{job="tailrace"}[15m]) > 0
            or (tailrace_records_failed_total{job="tailrace"} > 0
                and on (job, instance) time() - process_start_time_seconds{job="tailrace"} < 900)
          )
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.job }} have failed in the last 15 minutes, and reached no output.

      # A match in any worker will do, since one that stands by sees no records.
      - alert: TailraceRuleNeverMatches
        expr: >-
          min by (namespace, job, step, rule) (tailrace_rule_never_matched{job="tailrace"}) == 1
          and on (namespace, job)
          sum by (namespace, job) (tailrace_records_consumed_total{job="tailrace"}) >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, the rule {{ $labels.rule }} of {{ $labels.step }} has never matched a field.

      - alert: TailraceRuleStoppedMatching
        expr: max by (namespace, job, step, rule) (tailrace_rule_stopped_matching{job="tailrace"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, the rule {{ $labels.rule }} of {{ $labels.step }} has stopped matching.

      # The second half catches the findings that came before a new worker's first scrape.
      - alert: TailraceAuditFinding
        expr: >-
          sum by (namespace, job, output) (
            increase(tailrace_audit_findings_total{job="tailrace", kind!="rule"}[15m]) > 0
            or (tailrace_audit_findings_total{job="tailrace", kind!="rule"} > 0
                and on (job, instance) time() - process_start_time_seconds{job="tailrace"} < 900)
          )
        labels: {severity: critical}
        annotations:
          summary: What {{ $labels.job }} writes to {{ $labels.output }} looks like personal data.

      - alert: TailraceTableStale
        expr: max by (namespace, job, table) (tailrace_lookup_table_stale{job="tailrace"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, the table {{ $labels.table }} is out of date or out of reach.

      - alert: TailraceErasureRequestFaulty
        expr: max by (namespace, job, table, fault) (tailrace_erasure_requests_faulty{job="tailrace"}) > 0
        labels: {severity: critical}
        annotations:
          summary: In {{ $labels.job }}, an erasure request in {{ $labels.table }} may be forgotten ({{ $labels.fault }}).

      # Some tables miss most keys by design, so the share of misses is compared with the last day's.
      - alert: TailraceLookupMissing
        expr: >-
          (
            sum by (namespace, job, table) (rate(tailrace_lookup_misses_total{job="tailrace"}[5m]))
            / sum by (namespace, job, table) (
              rate(tailrace_lookup_misses_total{job="tailrace"}[5m])
              + rate(tailrace_lookup_hits_total{job="tailrace"}[5m])
            )
            > (
              0.25 + sum by (namespace, job, table) (increase(tailrace_lookup_misses_total{job="tailrace"}[1d] offset 15m))
              / sum by (namespace, job, table) (
                increase(tailrace_lookup_misses_total{job="tailrace"}[1d] offset 15m)
                + increase(tailrace_lookup_hits_total{job="tailrace"}[1d] offset 15m)
              )
            )
            or sum by (namespace, job, table) (increase(tailrace_lookup_hits_total{job="tailrace"}[5m])) == 0
          )
          and sum by (namespace, job, table) (increase(tailrace_lookup_misses_total{job="tailrace"}[5m])) >= 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, lookups in {{ $labels.table }} find no rows, or far fewer than they did.

      - alert: TailraceLookupSlow
        expr: >-
          max by (namespace, job, table) (
            rate(tailrace_lookup_fetch_duration_seconds_sum{job="tailrace"}[5m])
            / rate(tailrace_lookup_fetch_duration_seconds_count{job="tailrace"}[5m])
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, the server of {{ $labels.table }} takes more than a second for a batch.

      - alert: TailraceRecordsLate
        expr: >-
          sum by (namespace, job) (rate(tailrace_records_late_total{job="tailrace"}[10m]))
          > 0.01 * sum by (namespace, job) (rate(tailrace_records_consumed_total{job="tailrace"}[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, over 1% of the records come after their windows have closed.

      - alert: TailraceEventTimeStalled
        expr: >-
          max by (namespace, job, step) (changes(tailrace_event_time_seconds{job="tailrace"}[15m])) == 0
          and on (namespace, job) sum by (namespace, job) (rate(tailrace_records_consumed_total{job="tailrace"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: In {{ $labels.job }}, the time of {{ $labels.step }} stands still, so its state only grows.

      # From kube-state-metrics. A later purge that succeeds ends it.
      - alert: TailracePurgeFailed
        expr: >-
          max by (namespace) (
            kube_job_status_start_time{job_name=~"tailrace-purge-.+"}
            and on (namespace, job_name) kube_job_failed{condition="true"} == 1
          ) > (
            max by (namespace) (kube_job_status_completion_time{job_name=~"tailrace-purge-.+"})
            or max by (namespace) (0 * kube_job_status_start_time{job_name=~"tailrace-purge-.+"})
          )
        labels: {severity: warning}
        annotations:
          summary: A purge in {{ $labels.namespace }} has failed, so requests may not be erased.
