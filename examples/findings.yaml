# For `airlock seed`. Each night it scans the allowed repositories and fixes the most urgent findings.
workflows:
  - name: Nightly fixes
    schedule: {type: cron, cron: "0 2 * * *"}
    stages:
      - activities:
          - {type: scan, output: scanned, parameters: {max_rows: 0}}
      - activities:
          - {type: findings, output: due, parameters: {max_rows: 100, with_closed: true}}
      - activities:
          - type: cve_dependency_remediation
            input: due
            output: fixes
            parameters: {auto_merge: true, auto_merge_up_to: minor, max_spend_usd: 20}
  - name: Weekly digest of findings
    schedule: {type: cron, cron: "0 8 * * mon"}
    stages:
      - activities:
          # Add `slack: C0123ABCD` or `webhook: NAME` to its parameters.
          - {type: findings_digest, output: digest}
