# Front-seat occupants in US tow-away crashes of 2001 (NHTSA's NASS CDS, as compiled by Meyer and Finney).
# The sample over-represents severe crashes, and the model is unweighted: it describes the sample.
lake: ../out/nass-2001/lake
reports: ../out/nass-2001/reports
sources:
  occupants: {path: ../../shared/reference/nass_2001.csv}
study:
  kind: hierarchical
  query: |
    SELECT crash, belted, airbag, frontal, male, passenger,
      CASE sev WHEN 1 THEN 'unhurt' WHEN 2 THEN 'minor' WHEN 3 THEN 'severe' END AS injury,
      -- Dummies that exclude each other become one category, so that marginal effects compare possible rows.
      CASE WHEN speed40up = 1 THEN '40 and over' WHEN speed25_39 = 1 THEN '25 to 39' ELSE 'under 25' END AS impact_kmh,
      CASE WHEN age_over60 = 1 THEN 'over 60' WHEN age_under25 = 1 THEN 'under 25' ELSE '25 to 60' END AS age
    FROM occupants
  target: injury
  levels: [unhurt, minor, severe]
  group: crash
