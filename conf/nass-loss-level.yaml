# Front-seat occupants in US tow-away crashes, 1997-2002 (NHTSA's NASS CDS, as compiled by Meyer and Finney).
# It is unweighted, as a random intercept for each state needs, and so describes this sample, which is rich in severe
# crashes. The five classes of impact speed take the place of the pre-collision states.
lake: ../out/nass-loss-level/lake
reports: ../out/nass-loss-level/reports
sources:
  occupants: {path: ../../shared/reference/nass.csv}
study:
  kind: loss_level
  query: |
    SELECT crash, element_at(array('unhurt', 'injured', 'severe'), int(sev)) AS injury,
      age, vehage AS vehicle_age, male, belted, passenger, frontal,
      CASE WHEN deploy = 1 THEN 'deployed' WHEN airbag = 1 THEN 'not deployed' ELSE 'none' END AS airbag,
      CASE speed WHEN 's1' THEN '1-9' WHEN 's2' THEN '10-24' WHEN 's3' THEN '25-39' WHEN 's4' THEN '40-54'
        WHEN 's5' THEN '55+' END || ' km/h' AS impact_speed
    FROM occupants
  target: injury
  levels: [unhurt, injured, severe]
  group: crash
  state: impact_speed
