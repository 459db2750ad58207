# Van drivers who overturned or left the road in Great Britain, 2017 (Department for Transport, Open Government Licence).
lake: ../out/stats19-vans/lake
reports: ../out/stats19-vans/reports
sources:
  crashes: {path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Accidents_2017.zip, missing: [-1], text: [date, time]}
  units: {path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Vehicles_2017.zip, missing: [-1]}
  casualties: {path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Casualties_2017.zip, missing: [-1]}
study:
  kind: factors
  query: |
    SELECT accident_index AS crash,
      -- An unhurt driver has no casualty row.
      IF(casualty_severity IN (1, 2), 'severe', 'not severe') AS injury,
      -- A van that did both counts as a rollover.
      CASE WHEN skidding_and_overturning IN (2, 4, 5) THEN 'rollover'
        WHEN vehicle_leaving_carriageway BETWEEN 1 AND 8 THEN 'run-off-road' END AS crash_type,
      age_of_driver AS age,
      CASE sex_of_driver WHEN 1 THEN 'male' WHEN 2 THEN 'female' END AS sex,
      CASE WHEN journey_purpose_of_driver = 1 THEN 'work' WHEN journey_purpose_of_driver = 2 THEN 'commuting'
        ELSE 'other or unknown' END AS journey,
      CASE WHEN vehicle_manoeuvre = 18 THEN 'going ahead' WHEN vehicle_manoeuvre IN (16, 17) THEN 'taking a bend'
        WHEN vehicle_manoeuvre BETWEEN 11 AND 15 THEN 'passing or changing lane'
        WHEN vehicle_manoeuvre BETWEEN 6 AND 10 THEN 'turning' WHEN vehicle_manoeuvre > 0 THEN 'slow or stopped' END
        AS manoeuvre,
      age_of_vehicle AS van_age,
      engine_capacity_cc AS engine_cc,
      CASE WHEN towing_and_articulation = 0 THEN 'no' WHEN towing_and_articulation > 0 THEN 'yes' END AS towing,
      CASE `1st_point_of_impact` WHEN 0 THEN 'none' WHEN 1 THEN 'front' WHEN 2 THEN 'back' WHEN 3 THEN 'offside'
        WHEN 4 THEN 'nearside' END AS impact,
      CASE urban_or_rural_area WHEN 1 THEN 'urban' WHEN 2 THEN 'rural' END AS area,
      speed_limit AS limit_mph,
      CASE WHEN road_type = 1 THEN 'roundabout' WHEN road_type = 3 THEN 'dual carriageway'
        WHEN road_type = 6 THEN 'single carriageway' WHEN road_type <> 9 THEN 'slip or one-way' END AS road,
      CASE WHEN junction_detail = 0 THEN 'no' WHEN junction_detail > 0 THEN 'yes' END AS junction,
      CASE WHEN hit_object_off_carriageway = 0 THEN 'none' WHEN hit_object_off_carriageway = 4 THEN 'tree'
        WHEN hit_object_off_carriageway IN (1, 2, 3) THEN 'post' WHEN hit_object_off_carriageway IN (6, 7) THEN 'barrier'
        WHEN hit_object_off_carriageway = 9 THEN 'ditch' WHEN hit_object_off_carriageway > 0 THEN 'wall or other' END
        AS object_hit,
      CASE WHEN light_conditions = 1 THEN 'daylight' WHEN light_conditions = 4 THEN 'dark, lit'
        WHEN light_conditions IN (5, 6) THEN 'dark, unlit' END AS light,
      CASE WHEN weather_conditions = 1 THEN 'fine' WHEN weather_conditions < 9 THEN 'adverse' END AS weather,
      CASE WHEN road_surface_conditions = 1 THEN 'dry' WHEN road_surface_conditions IN (3, 4) THEN 'snow or ice'
        WHEN road_surface_conditions > 1 THEN 'wet' END AS surface,
      element_at(array('0-6', '6-12', '12-18', '18-24'), int(int(substr(time, 1, 2)) / 6) + 1) AS hour,
      element_at(array('winter', 'spring', 'summer', 'autumn'), int(month(to_date(date, 'dd/MM/yyyy')) % 12 / 3) + 1)
        AS season
    FROM crashes JOIN units USING (accident_index)
    LEFT JOIN (SELECT * FROM casualties WHERE casualty_class = 1) USING (accident_index, vehicle_reference)
    WHERE vehicle_type = 19
  target: injury
  levels: [not severe, severe]
  group: crash
  stratum: crash_type
  factors:
    driver: [age, sex, journey, manoeuvre]
    vehicle: [van_age, engine_cc, towing, impact]
    road: [area, limit_mph, road, junction, object_hit]
    environment: [light, weather, surface, hour, season]
