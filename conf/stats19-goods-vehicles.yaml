# Injuries of goods-vehicle drivers in Great Britain, 2017 (Department for Transport, Open Government Licence v3.0).
lake: ../out/stats19-goods-vehicles/lake
reports: ../out/stats19-goods-vehicles/reports
sources:
  crashes:
    path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Accidents_2017.zip
    missing: ["-1", "NULL"]
    text: [accident_index]
  units:
    path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Vehicles_2017.zip
    missing: ["-1"]
    text: [accident_index]
  casualties:
    path: ../../shared/data/crash/stats19-2017/dftRoadSafetyData_Casualties_2017.zip
    missing: ["-1"]
    text: [accident_index]
study:
  kind: classifiers
  name: goods_vehicle_drivers
  # An unhurt driver has no casualty row. The crash's severity, its casualties and police attendance are outcomes.
  query: |
    SELECT
      accident_index,
      CASE WHEN casualty_severity < 3 THEN 'severe' WHEN casualty_severity = 3 THEN 'slight' ELSE 'none' END AS injury,
      age_of_driver, driver_imd_decile, age_of_vehicle, engine_capacity_cc, number_of_vehicles, speed_limit,
      longitude, latitude, int(left(time, 2)) AS hour, int(substr(date, 4, 2)) AS month,
      sex_of_driver, journey_purpose_of_driver, driver_home_area_type,
      vehicle_type, towing_and_articulation, was_vehicle_left_hand_drive, propulsion_code,
      vehicle_manoeuvre, vehicle_location_restricted_lane, junction_location, skidding_and_overturning,
      hit_object_in_carriageway, vehicle_leaving_carriageway, hit_object_off_carriageway,
      `1st_point_of_impact` AS point_of_impact, `1st_road_class` AS road_class, road_type, junction_detail,
      junction_control, pedestrian_crossing_human_control, pedestrian_crossing_physical_facilities,
      light_conditions, weather_conditions, road_surface_conditions, special_conditions_at_site,
      carriageway_hazards, urban_or_rural_area, day_of_week
    FROM units
    JOIN crashes USING (accident_index)
    LEFT JOIN (SELECT * FROM casualties WHERE casualty_class = 1) USING (accident_index, vehicle_reference)
    WHERE vehicle_type IN (20, 21, 98)
  target: injury
  levels: [none, slight, severe]
  group: accident_index
  categorical: [
    sex_of_driver, journey_purpose_of_driver, driver_home_area_type,
    vehicle_type, towing_and_articulation, was_vehicle_left_hand_drive, propulsion_code,
    vehicle_manoeuvre, vehicle_location_restricted_lane, junction_location, skidding_and_overturning,
    hit_object_in_carriageway, vehicle_leaving_carriageway, hit_object_off_carriageway,
    point_of_impact, road_class, road_type, junction_detail,
    junction_control, pedestrian_crossing_human_control, pedestrian_crossing_physical_facilities,
    light_conditions, weather_conditions, road_surface_conditions, special_conditions_at_site,
    carriageway_hazards, urban_or_rural_area, day_of_week,
  ]
