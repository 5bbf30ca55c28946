# promtool test rules deploy/alerts.test.yaml
# Each alert has a case in which it must fire, and the nearest ones in which it must not.
rule_files: [helm/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a crash loop is noticed, though some scrapes succeed; one restart and a removed pod are not
    interval: 1m
    input_series:
      - {series: 'up{job="tailrace", instance="looping"}', values: 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0}
      - {series: 'up{job="tailrace", instance="restarted"}', values: 1+0x8 0 0 1+0x5}
      - {series: 'up{job="tailrace", instance="removed"}', values: _x6 0 0 stale}
    alert_rule_test:
      - alertname: TailraceWorkerDown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, instance: looping}
            exp_annotations: &down
              summary: A worker of tailrace is down or keeps restarting.

  - name: having no worker at all is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="other", instance="a"}', values: 1+0x10}
    alert_rule_test:
      - alertname: TailraceWorkerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace}
            exp_annotations: *down

  - name: a long outage is noticed, and a short one is not
    interval: 1m
    input_series:
      - {series: 'tailrace_ready{job="tailrace", instance="long"}', values: 1 0+0x10}
      - {series: 'tailrace_ready{job="tailrace", instance="short"}', values: 1+0x4 0+0x3 1+0x3}
    alert_rule_test:
      - alertname: TailraceNotReady
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, instance: long}
            exp_annotations: &waiting
              summary: A worker of tailrace is waiting for a cluster, a registry, a table, a list of erasures or a key topic.

  - name: a worker that is ready for a moment between its attempts is still waiting
    interval: 1m
    input_series:
      - {series: 'tailrace_ready{job="tailrace", instance="retrying"}', values: 0 0 0 1 0 0 0 1 0 0 0}
    alert_rule_test:
      - alertname: TailraceNotReady
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, instance: retrying}
            exp_annotations: *waiting

  - name: a worker with lag is stalled if it has stopped committing or never began, but not if busy or idle
    interval: 1m
    input_series:
      - {series: 'tailrace_consumer_lag{job="tailrace", instance="stopped", partition="0"}', values: 5+0x20}
      - {series: 'tailrace_records_consumed_total{job="tailrace", instance="stopped"}', values: 1 2 3+0x18}
      - {series: 'tailrace_consumer_lag{job="tailrace", instance="new", partition="1"}', values: 5+0x20}
      - {series: 'tailrace_consumer_lag{job="tailrace", instance="busy", partition="2"}', values: 5+0x20}
      - {series: 'tailrace_records_consumed_total{job="tailrace", instance="busy", topic="in"}', values: 1+1x20}
      - {series: 'tailrace_consumer_lag{job="tailrace", instance="idle", partition="3"}', values: 0+0x20}
      - {series: 'tailrace_records_consumed_total{job="tailrace", instance="idle"}', values: 9+0x20}
    alert_rule_test:
      - alertname: TailraceStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, instance: stopped}
            exp_annotations: &stalled
              summary: A worker of tailrace has records waiting, and commits none.
          - exp_labels: {severity: critical, job: tailrace, instance: new}
            exp_annotations: *stalled

  - name: lag that grows is noticed across a rebalance; lag that shrinks, or is small, is not
    interval: 1m
    input_series:
      - series: 'tailrace_consumer_lag{job="tailrace", namespace="growing", instance="a"}'
        values: 20000+1000x9 stale
      - series: 'tailrace_consumer_lag{job="tailrace", namespace="growing", instance="b"}'
        values: _x10 30000+1000x20
      - {series: 'tailrace_consumer_lag{job="tailrace", namespace="shrinking"}', values: 900000-1000x30}
      - {series: 'tailrace_consumer_lag{job="tailrace", namespace="small"}', values: 0+10x30}
    alert_rule_test:
      - {alertname: TailraceLagGrowing, eval_time: 10m, exp_alerts: []}
      - alertname: TailraceLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, namespace: growing}
            exp_annotations:
              summary: The lag of tailrace has grown for 15 minutes, to 40k records.

  - name: one failed record is noticed, even before the first scrape, and is forgotten after a while
    interval: 1m
    input_series:
      - {series: 'tailrace_records_failed_total{job="tailrace", namespace="later", instance="a"}', values: 0+0x20 1+0x30}
      - {series: 'process_start_time_seconds{job="tailrace", namespace="later", instance="a"}', values: 0+0x50}
      - {series: 'tailrace_records_failed_total{job="tailrace", namespace="early", instance="b"}', values: 1+0x50}
      - {series: 'process_start_time_seconds{job="tailrace", namespace="early", instance="b"}', values: 0+0x50}
    alert_rule_test:
      - alertname: TailraceRecordsFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, namespace: early}
            exp_annotations: &failing
              summary: Records of tailrace have failed in the last 15 minutes, and reached no output.
      - alertname: TailraceRecordsFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, namespace: later}
            exp_annotations: *failing
      - {alertname: TailraceRecordsFailing, eval_time: 45m, exp_alerts: []}

  - name: a rule is suspect only if no worker has matched it, and enough records have passed
    interval: 1m
    input_series:
      - series: 'tailrace_rule_never_matched{job="tailrace", instance="busy", step="step 1", rule="emial"}'
        values: 1+0x40
      - series: 'tailrace_rule_never_matched{job="tailrace", instance="busy", step="step 1", rule="name"}'
        values: 0+0x40
      - series: 'tailrace_rule_never_matched{job="tailrace", instance="standby", step="step 1", rule="name"}'
        values: 1+0x40
      - {series: 'tailrace_records_consumed_total{job="tailrace", instance="busy"}', values: 10+0x19 5000+0x20}
    alert_rule_test:
      - {alertname: TailraceRuleNeverMatches, eval_time: 19m, exp_alerts: []}
      - alertname: TailraceRuleNeverMatches
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, step: step 1, rule: emial}
            exp_annotations:
              summary: In tailrace, the rule emial of step 1 has never matched a field.

  - name: a rule that stops matching in any worker is noticed, and a short break is not
    interval: 1m
    input_series:
      - {series: 'tailrace_rule_stopped_matching{job="tailrace", instance="busy", step="step 1", rule="email"}', values: 0+0x2 1+0x9}
      - {series: 'tailrace_rule_stopped_matching{job="tailrace", instance="standby", step="step 1", rule="email"}', values: 0+0x12}
      - {series: 'tailrace_rule_stopped_matching{job="tailrace", instance="busy", step="step 1", rule="name"}', values: 0+0x7 1+0x4}
    alert_rule_test:
      - {alertname: TailraceRuleStoppedMatching, eval_time: 6m, exp_alerts: []}
      - alertname: TailraceRuleStoppedMatching
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, step: step 1, rule: email}
            exp_annotations:
              summary: In tailrace, the rule email of step 1 has stopped matching.

  - name: one finding fires at once, even before the first scrape, and the alert ends when they do
    interval: 1m
    input_series:
      - {series: 'tailrace_audit_findings_total{job="tailrace", instance="a", output="late", kind="form"}', values: 0+0x19 1+0x20}
      - {series: 'tailrace_audit_findings_total{job="tailrace", instance="a", output="early", kind="name"}', values: 3+0x40}
      - {series: 'tailrace_audit_findings_total{job="tailrace", instance="a", kind="rule"}', values: 0+1x40}
      - {series: 'process_start_time_seconds{job="tailrace", instance="a"}', values: 0+0x40}
    alert_rule_test:
      - alertname: TailraceAuditFinding
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, output: early}
            exp_annotations:
              summary: What tailrace writes to early looks like personal data.
      - {alertname: TailraceAuditFinding, eval_time: 19m, exp_alerts: []}
      - alertname: TailraceAuditFinding
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, output: late}
            exp_annotations:
              summary: What tailrace writes to late looks like personal data.
      - {alertname: TailraceAuditFinding, eval_time: 38m, exp_alerts: []}

  - name: a table that stays stale in any worker is noticed, and one that recovers is not
    interval: 1m
    input_series:
      - {series: 'tailrace_lookup_table_stale{job="tailrace", instance="a", table="sites.csv"}', values: 1+0x15}
      - {series: 'tailrace_lookup_table_stale{job="tailrace", instance="b", table="sites.csv"}', values: 0+0x15}
      - {series: 'tailrace_lookup_table_stale{job="tailrace", instance="a", table="owners"}', values: 0+0x5 1+0x9}
    alert_rule_test:
      - alertname: TailraceTableStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, table: sites.csv}
            exp_annotations:
              summary: In tailrace, the table sites.csv is out of date or out of reach.

  - name: an erasure request that may be forgotten is noticed at once, and until it is put right
    interval: 1m
    input_series:
      - series: 'tailrace_erasure_requests_faulty{job="tailrace", table="erasures", fault="null_value"}'
        values: 0 1 1 0
      - series: 'tailrace_erasure_requests_faulty{job="tailrace", table="erasures", fault="no_key"}'
        values: 0+0x3
    alert_rule_test:
      - alertname: TailraceErasureRequestFaulty
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, table: erasures, fault: null_value}
            exp_annotations:
              summary: In tailrace, an erasure request in erasures may be forgotten (null_value).
      - {alertname: TailraceErasureRequestFaulty, eval_time: 3m, exp_alerts: []}

  - name: a transaction that hangs upstream is noticed until it ends, and a slow one is not
    interval: 1m
    input_series:
      - series: 'tailrace_input_blocked_seconds{job="tailrace", instance="a", topic="orders", partition="0"}'
        values: 0+60x5 0+0x3
      - series: 'tailrace_input_blocked_seconds{job="tailrace", instance="a", topic="orders", partition="1"}'
        values: 0 60 0 60 0 60 0 60 0
    alert_rule_test:
      - {alertname: TailraceInputBlocked, eval_time: 2m, exp_alerts: []}
      - alertname: TailraceInputBlocked
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: tailrace, topic: orders, partition: "0"}
            exp_annotations:
              summary: An open transaction keeps tailrace from reading orders, partition 0.
      - {alertname: TailraceInputBlocked, eval_time: 7m, exp_alerts: []}

  - name: a jump in misses is noticed, and so are misses alone; a sparse table, a few misses and a blip are not
    interval: 1m
    input_series:
      - {series: 'tailrace_lookup_hits_total{job="tailrace", table="emptied"}', values: 0+900x60 54000+0x40}
      - {series: 'tailrace_lookup_misses_total{job="tailrace", table="emptied"}', values: 0+100x60 7000+1000x40}
      - {series: 'tailrace_lookup_hits_total{job="tailrace", table="halved"}', values: 0+900x60 54500+500x40}
      - {series: 'tailrace_lookup_misses_total{job="tailrace", table="halved"}', values: 0+100x60 6500+500x40}
      - {series: 'tailrace_lookup_hits_total{job="tailrace", table="misspelt"}', values: 0+0x100}
      - {series: 'tailrace_lookup_misses_total{job="tailrace", table="misspelt"}', values: 0+1000x100}
      - {series: 'tailrace_lookup_hits_total{job="tailrace", table="sparse"}', values: 0+10x100}
      - {series: 'tailrace_lookup_misses_total{job="tailrace", table="sparse"}', values: 0+990x100}
      - {series: 'tailrace_lookup_hits_total{job="tailrace", table="quiet"}', values: 0+1x60 60+0x40}
      - {series: 'tailrace_lookup_misses_total{job="tailrace", table="quiet"}', values: 0+0x60 1+1x40}
      - {series: 'tailrace_lookup_hits_total{job="tailrace", table="blip"}', values: 0+900x60 54000 54900+900x39}
      - {series: 'tailrace_lookup_misses_total{job="tailrace", table="blip"}', values: 0+100x60 7000+100x40}
    alert_rule_test:
      - alertname: TailraceLookupMissing
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, table: misspelt}
            exp_annotations:
              summary: In tailrace, lookups in misspelt find no rows, or far fewer than they did.
      - alertname: TailraceLookupMissing
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, table: emptied}
            exp_annotations:
              summary: In tailrace, lookups in emptied find no rows, or far fewer than they did.
          - exp_labels: {severity: warning, job: tailrace, table: halved}
            exp_annotations:
              summary: In tailrace, lookups in halved find no rows, or far fewer than they did.
          - exp_labels: {severity: warning, job: tailrace, table: misspelt}
            exp_annotations:
              summary: In tailrace, lookups in misspelt find no rows, or far fewer than they did.

  - name: a slow server is noticed, and one that is quick or never asked is not
    interval: 1m
    input_series:
      - {series: 'tailrace_lookup_fetch_duration_seconds_sum{job="tailrace", table="slow"}', values: 0+40x20}
      - {series: 'tailrace_lookup_fetch_duration_seconds_count{job="tailrace", table="slow"}', values: 0+20x20}
      - {series: 'tailrace_lookup_fetch_duration_seconds_sum{job="tailrace", table="quick"}', values: 0+40x20}
      - {series: 'tailrace_lookup_fetch_duration_seconds_count{job="tailrace", table="quick"}', values: 0+900x20}
      - {series: 'tailrace_lookup_fetch_duration_seconds_sum{job="tailrace", table="idle"}', values: 9+0x20}
      - {series: 'tailrace_lookup_fetch_duration_seconds_count{job="tailrace", table="idle"}', values: 1+0x20}
    alert_rule_test:
      - {alertname: TailraceLookupSlow, eval_time: 8m, exp_alerts: []}
      - alertname: TailraceLookupSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, table: slow}
            exp_annotations:
              summary: In tailrace, the server of slow takes more than a second for a batch.

  - name: many late records are noticed, and a few are not
    interval: 1m
    input_series:
      - {series: 'tailrace_records_consumed_total{job="tailrace", namespace="many"}', values: 0+1000x30}
      - {series: 'tailrace_records_late_total{job="tailrace", namespace="many"}', values: 0+20x30}
      - {series: 'tailrace_records_consumed_total{job="tailrace", namespace="few"}', values: 0+1000x30}
      - {series: 'tailrace_records_late_total{job="tailrace", namespace="few"}', values: 0+5x30}
    alert_rule_test:
      - alertname: TailraceRecordsLate
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, namespace: many}
            exp_annotations:
              summary: In tailrace, over 1% of the records come after their windows have closed.

  - name: a time that stands still under traffic is noticed, but not one quiet partition or a quiet stream
    interval: 1m
    input_series:
      - {series: 'tailrace_records_consumed_total{job="tailrace", namespace="busy"}', values: 0+1000x40}
      - {series: 'tailrace_event_time_seconds{job="tailrace", namespace="busy", step="stuck", partition="0"}', values: 9+0x40}
      - {series: 'tailrace_event_time_seconds{job="tailrace", namespace="busy", step="moving", partition="0"}', values: 9+0x40}
      - {series: 'tailrace_event_time_seconds{job="tailrace", namespace="busy", step="moving", partition="1"}', values: 9+60x40}
      - {series: 'tailrace_records_consumed_total{job="tailrace", namespace="quiet"}', values: 5+0x40}
      - {series: 'tailrace_event_time_seconds{job="tailrace", namespace="quiet", step="still", partition="0"}', values: 9+0x40}
    alert_rule_test:
      - alertname: TailraceEventTimeStalled
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: tailrace, namespace: busy, step: stuck}
            exp_annotations:
              summary: In tailrace, the time of stuck stands still, so its state only grows.

  - name: a failed purge is noticed, also the very first, until a later one succeeds
    interval: 1m
    input_series:
      - {series: 'kube_job_status_start_time{namespace="data", job_name="tailrace-purge-1"}', values: 10+0x20}
      - {series: 'kube_job_failed{namespace="data", job_name="tailrace-purge-1", condition="true"}', values: _x2 1+0x18}
      - {series: 'kube_job_status_start_time{namespace="data", job_name="tailrace-purge-2"}', values: _x5 300+0x15}
      - {series: 'kube_job_status_completion_time{namespace="data", job_name="tailrace-purge-2"}', values: _x10 600+0x10}
      - {series: 'kube_job_status_start_time{namespace="data", job_name="tailrace-purge-3"}', values: _x15 900+0x5}
      - {series: 'kube_job_failed{namespace="data", job_name="tailrace-purge-3", condition="true"}', values: _x17 1+0x3}
      - {series: 'kube_job_status_start_time{namespace="data", job_name="backup"}', values: 700+0x20}
      - {series: 'kube_job_failed{namespace="data", job_name="backup", condition="true"}', values: 1+0x20}
    alert_rule_test:
      - {alertname: TailracePurgeFailed, eval_time: 1m, exp_alerts: []}
      - alertname: TailracePurgeFailed
        eval_time: 7m
        exp_alerts: &purge-failed
          - exp_labels: {severity: warning, namespace: data}
            exp_annotations:
              summary: A purge in data has failed, so requests may not be erased.
      - {alertname: TailracePurgeFailed, eval_time: 16m, exp_alerts: []}
      - {alertname: TailracePurgeFailed, eval_time: 18m, exp_alerts: *purge-failed}
