# Needs only the severity_digest plugin.
stages:
  - activities:
      - type: rows
        output: advisories
        parameters:
          rows:
            - {repo: acme/shop, severity: HIGH}
            - {repo: acme/shop, severity: LOW}
            - {repo: acme/api, severity: HIGH}
  - activities:
      - type: severity_digest
        input: advisories
        output: digest
