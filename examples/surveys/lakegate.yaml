feeds:
  surveys:
    description: Street surveys, as loaded by load.py.
    key: survey_id
    columns:
      survey_id: int
      agent_id: {type: text, required: true}
      district: text
      started_at: timestamp
      submitted_at: timestamp
      rating: {type: int, min: 1, max: 5}
    derive:
      seconds: date_sub('second', started_at, submitted_at)
      is_suspicious: seconds < 15
    checks:
      - name: trusted_agent
        description: An agent who rushes over a quarter of their surveys is withheld whole.
        expect: avg(is_suspicious::int) <= 0.25
        per: agent_id
        on_fail: quarantine
