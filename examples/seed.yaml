# For `airlock seed`. Needs only the severity_digest plugin.
workflows:
  - name: Weekday digest
    schedule: {type: cron, cron: "0 6 * * mon-fri", timezone: Europe/Paris}
    stages:
      - activities:
          - type: rows
            output: advisories
            parameters:
              rows:
                - {repo: acme/shop, severity: HIGH}
      - activities:
          - {type: severity_digest, input: advisories, output: digest}
      - activities:
          - type: log
            input: digest
            output: logged
            parameters: {message: Weekday digest, log_attrs: [total, by_severity]}
