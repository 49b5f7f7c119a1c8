# Two feeds. Each is a contract: what a file must hold to be published.
feeds:
  readings:                          # one file a month from each of three districts
    files: inbox/readings/{sender}/*
    key: [subscriber, period]
    partition_by: period
    sequence: month                  # a month that never comes is a hole, not a zero
    columns:
      subscriber: text
      period: {type: text, pattern: '\d{4}-\d{2}'}
      index: {type: int, required: true, min: 0}
    derive:
      region: _sender
    senders:
      east: {publisher: east@example.org}
      north:
        publisher: north@example.org
        read: {encoding: cp1252, decimal: ","}
        columns: {subscriber: {aliases: [Kunde]}, period: {aliases: [Monat]}, index: {aliases: [Zählerstand]}}
      south: {publisher: south@example.org}    # sends workbooks, which need no setting

  surveys:                           # street surveys, from several agents
    files: inbox/surveys/*.csv
    publisher: fieldwork@example.org
    columns:
      survey_id: text
      agent_id: {type: text, required: true}
      started_at: timestamp
      submitted_at: timestamp
      score: {type: int, min: 1, max: 5}
    derive:
      seconds: date_sub('second', started_at, submitted_at)
      is_suspicious: seconds < 15
    checks:
      - name: trusted_agent          # withholds that agent's rows, publishes the rest
        expect: avg(is_suspicious::int) <= 0.25
        per: agent_id
        on_fail: quarantine

# The team's database follows every commit. For PostgreSQL: {format: postgres, to: "postgresql://host/database"}
exports:
  - duckdb                           # lake/exports/lake.duckdb
