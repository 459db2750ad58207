# The 4,624 policies with a claim among Australian vehicle policies of 2004-2005 (de Jong and Heller, in CASdatasets).
# Exposure stays out: a write-off ends the policy, so it follows from the loss.
lake: ../out/australia/lake
reports: ../out/australia/reports
sources:
  policies: {path: ../../shared/data/claims/australia-auto-0405/ausprivauto0405.csv.gz}
study:
  kind: loss_level
  query: |
    SELECT CASE WHEN claimamount / claimnb < 1000 THEN 'minor' WHEN claimamount / claimnb > 10000 THEN 'major'
        ELSE 'general' END AS loss_level,
      NULLIF(vehvalue, 0) * 10000 AS vehicle_value, vehbody AS body_type, gender,
      array_position(array('youngest cars', 'young cars', 'old cars', 'oldest cars'), vehage) AS vehicle_age_band,
      array_position(array('youngest people', 'young people', 'working people', 'older work. people', 'old people',
        'oldest people'), drivage) AS driver_age_band
    FROM policies WHERE claimnb > 0
