# A year of made-up meter readings in one file, and six faults aimed at July.
#   lakegate run && lakegate drill readings
feeds:
  readings:
    files: inbox/readings_*.jsonl
    mode: replace
    key: [subscriber, period]
    on_repair: hold
    max_quarantine: 0%
    learn: off
    columns:
      subscriber: text
      period:
        type: text
        values: [2026-01, 2026-02, 2026-03, 2026-04, 2026-05, 2026-06,
                 2026-07, 2026-08, 2026-09, 2026-10, 2026-11, 2026-12]
      region: {type: text, values: [east, west, north, south, central]}
      type: text
      index: {type: int, required: true}
      unit: text
    checks:
      - name: uniqueness
        unique: [subscriber, period]
      - name: partition_period
        complete: [region, period]
    drill:
      - {fault: late_arrival, where: "period = '2026-07' and subscriber <= 'A040'"}
      - {fault: duplicated, where: "period = '2026-07' and subscriber <= 'A060'"}
      - {fault: schema_changed, where: "period = '2026-07'", column: index}
      - {fault: unit_changed, where: "period = '2026-07'", column: index}
      - {fault: missing_partition, where: "period = '2026-07' and region = 'north'"}
      - {fault: type_drift, where: "period = '2026-07'", column: index}
