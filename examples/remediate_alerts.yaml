# Fixes the open Dependabot alerts of the repositories in AIRLOCK_GITHUB_REPOS. It needs no graph.
stages:
  - activities:
      - type: github_alerts
        output: alerts
        parameters:
          min_severity: high
          # So that the pull request of an alert that was dismissed is closed.
          closed_within_days: 30
  - activities:
      - type: cve_dependency_remediation
        input: alerts
        output: fixes
        parameters:
          max_open_prs: 3
          max_spend_usd: 20
