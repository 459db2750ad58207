# Front-seat occupants in US tow-away crashes, 1997-2002 (NHTSA's NASS CDS, as compiled by Meyer and Finney).
# The sample over-represents severe crashes, so its weights are needed to describe all tow-away crashes.
lake: ../out/nass/lake
reports: ../out/nass/reports
sources:
  occupants: {path: ../../shared/reference/nass.csv}
study:
  kind: factors
  query: |
    SELECT crash, IF(sev = 3, 'severe', 'not severe') AS injury,
      IF(frontal = 1, 'frontal impact', 'other impact') AS impact,
      age, IF(male = 1, 'male', 'female') AS sex, IF(belted = 1, 'worn', 'not worn') AS belt,
      IF(passenger = 1, 'passenger', 'driver') AS seat,
      vehage AS vehicle_age,
      CASE WHEN deploy = 1 THEN 'deployed' WHEN airbag = 1 THEN 'not deployed' ELSE 'none' END AS airbag,
      CASE speed WHEN 's1' THEN '1-9' WHEN 's2' THEN '10-24' WHEN 's3' THEN '25-39' WHEN 's4' THEN '40-54'
        WHEN 's5' THEN '55+' END AS impact_kmh,
      year, psu, weight
    FROM occupants
  target: injury
  levels: [not severe, severe]
  group: crash
  weights: {column: weight, type: survey, unit: psu}
  stratum: impact
  categorical: [year]
  factors:
    occupant: [age, sex, seat]
    vehicle: [belt, airbag, vehicle_age]
    crash: [impact_kmh]
    setting: [year]
