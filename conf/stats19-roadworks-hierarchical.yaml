# Drivers in injury crashes at roadworks in Great Britain, 2017 (Department for Transport, Open Government Licence).
# Every crash hurt someone, so drivers' injuries correlate negatively within a crash, and the report warns of it.
lake: ../out/stats19-roadworks/lake
reports: ../out/stats19-roadworks/reports
sources:
  crashes: {path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Accidents_2017.zip, missing: [-1]}
  units: {path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Vehicles_2017.zip, missing: [-1]}
  casualties: {path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Casualties_2017.zip, missing: [-1]}
study:
  kind: hierarchical
  query: |
    SELECT accident_index AS crash,
      -- An unhurt driver has no casualty row.
      CASE WHEN casualty_severity IS NULL THEN 'unhurt' WHEN casualty_severity = 3 THEN 'slight' ELSE 'serious' END
        AS injury,
      CASE WHEN vehicle_type = 1 THEN 'bicycle' WHEN vehicle_type IN (2, 3, 4, 5, 23, 97) THEN 'motorcycle'
        WHEN vehicle_type IN (8, 9) THEN 'car' WHEN vehicle_type = 19 THEN 'van' ELSE 'heavy or other' END AS vehicle,
      CASE sex_of_driver WHEN 1 THEN 0 WHEN 2 THEN 1 END AS female,
      CASE WHEN age_of_driver < 25 THEN 'under 25' WHEN age_of_driver <= 60 THEN '25 to 60'
        WHEN age_of_driver > 60 THEN 'over 60' END AS age,
      CASE WHEN speed_limit <= 30 THEN 'up to 30' WHEN speed_limit <= 50 THEN '40 to 50'
        WHEN speed_limit > 50 THEN '60 and over' END AS limit_mph,
      CASE `1st_point_of_impact` WHEN 1 THEN 'front' WHEN 2 THEN 'back' ELSE 'side or none' END AS impact,
      int(skidding_and_overturning > 0) AS skidded_or_overturned,
      int(light_conditions > 1) AS dark,
      int(road_surface_conditions > 1) AS not_dry,
      int(urban_or_rural_area = 2) AS rural
    FROM crashes JOIN units USING (accident_index)
    LEFT JOIN (SELECT * FROM casualties WHERE casualty_class = 1) USING (accident_index, vehicle_reference)
    WHERE special_conditions_at_site = 4
  target: injury
  levels: [unhurt, slight, serious]
  group: crash
  draws: 2000
