# Needs a graph (NEO4J_URI) and the severity_digest plugin.
name: Open advisories by severity
stages:
  - activities:
      - type: query
        output: advisories
        parameters:
          cypher: |
            MATCH (issue:SecurityIssue {state: $state})-[:FOUND_IN]->(repository:GitHubRepository)
            MATCH (cve:CVEMetadata {id: issue.cve_id})
            RETURN {repo: repository.fullname, severity: cve.base_severity} AS details
          parameters:
            - {name: state, value: open}
  - activities:
      - type: severity_digest
        input: advisories
        output: digest
  - activities:
      - type: log
        input: digest
        output: logged
        parameters:
          message: Open advisories
          log_attrs: [total, by_severity]
