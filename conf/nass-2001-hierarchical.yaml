# Front-seat occupants in US tow-away crashes of 2001 (NHTSA's NASS CDS, as compiled by Meyer and Finney).
# The sample over-represents severe crashes, and the model is unweighted: it describes the sample.
lake: ../out/nass-2001/lake
reports: ../out/nass-2001/reports
sources:
  occupants: {path: ../../shared/reference/nass_2001.csv}
study:
  kind: hierarchical
  query: |
    SELECT * EXCEPT (sev), CASE sev WHEN 1 THEN 'unhurt' WHEN 2 THEN 'minor' WHEN 3 THEN 'severe' END AS injury
    FROM occupants
  target: injury
  levels: [unhurt, minor, severe]
  group: crash
