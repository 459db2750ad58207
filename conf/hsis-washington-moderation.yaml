# Lane-departure crashes on Washington's rural highways, 2006 to 2011 (FHWA's Highway Safety Information System),
# with county figures from the US Census Bureau, the CDC and NOAA.
lake: ../out/hsis-washington/lake
reports: ../out/hsis-washington/reports
sources:
  crashes: {path: ../../shared/data/crash/hsis-washington/wa*acc.csv.gz, missing: [.]}
  # One year's inventory, from the middle of the period, is the fixed set of segments.
  road: {path: ../../shared/data/crash/hsis-washington/wa09road.csv.gz, missing: [.]}
  curves: {path: ../../shared/data/crash/hsis-washington/wa09curv.csv.gz, missing: [.]}
  grades: {path: ../../shared/data/crash/hsis-washington/wa09grad.csv.gz, missing: [.]}
  census:
    - path: ../../shared/data/census/acs-county-income/ACSST5Y2011.S1901-Data.csv.gz
      columns: {region: GEO_ID}
    - path: ../../shared/data/census/svi-2018-county/SVI2018_US_COUNTY.csv.gz
      columns: {region: FIPS}
      missing: [-999]
  weather:
    path: ../../shared/data/census/noaa-county-climate-2019/unified_climate.csv.gz
    columns: {region: FIPS}
study:
  kind: moderation
  roads:
    segments: |
      SELECT road_inv AS route, begmp AS from_milepost, endmp AS to_milepost, aadt, spd_limt AS speed_limit FROM road
    crashes: |
      SELECT caseno AS crash_id, rd_inv AS route, milepost,
        -- Fatal, disabling or evident injury. 0 is not stated, and 7 a possible injury.
        IF(severity = 0, NULL, severity BETWEEN 2 AND 6) AS severe,
        -- Counties are numbered in alphabetical order, and FIPS codes take the odd numbers.
        53000 + 2 * int(county) - 1 AS region
      FROM crashes
      -- Head-on, fixed object, overturned, or off the road; on rural arterials and collectors.
      -- No code book came with the files: check these codes against yours.
      WHERE int(acctype) IN (1, 11, 33, 34, 50, 60, 61, 62) AND int(func_cls) IN (2, 6, 7)
    curves: SELECT curv_inv AS route, begmp AS milepost, try_divide(5729.58, deg_curv) AS radius FROM curves
    grades: SELECT grad_inv AS route, begmp AS milepost, pct_grad AS grade FROM grades
  query: |
    SELECT route, from_milepost, to_milepost, region, county, crashes, severe_crashes, severity,
      ln_length, ln_aadt, tangent, moderate_curve, level_grade, steep_grade, limit_50_up, limit_40_50,
      jan_precipitation_inch + feb_precipitation_inch + mar_precipitation_inch + apr_precipitation_inch
        + may_precipitation_inch + jun_precipitation_inch + jul_precipitation_inch + aug_precipitation_inch
        + sep_precipitation_inch + oct_precipitation_inch + nov_precipitation_inch + dec_precipitation_inch
        AS precipitation,
      -- The file's Min and Max headings are swapped.
      (jan_temp_min_f + feb_temp_min_f + mar_temp_min_f + apr_temp_min_f + may_temp_min_f + jun_temp_min_f
        + jul_temp_min_f + aug_temp_min_f + sep_temp_min_f + oct_temp_min_f + nov_temp_min_f + dec_temp_min_f) / 12
        AS max_temperature,
      ep_age65 AS aged_65_up,
      100 - ep_nohsdp AS with_diploma,
      s1901_c01_007e + s1901_c01_008e + s1901_c01_009e + s1901_c01_010e + s1901_c01_011e AS income_over_50k,
      100 - ep_noveh AS with_vehicle
    FROM road_segments WHERE crashes > 0
  constructs:
    length: [ln_length]
    traffic: [ln_aadt]
    curve: [moderate_curve, tangent]
    grade: [steep_grade, level_grade]
    speed_limit: [limit_50_up, limit_40_50]
    weather: [precipitation, max_temperature]
    age: [aged_65_up]
    education: [with_diploma]
    income: [income_over_50k]
    vehicles: [with_vehicle]
  moderators: [age, education, income, vehicles]
  moderated: [traffic, curve, grade, speed_limit]
  exposure: [ln_length, ln_aadt]
  identify: [route, from_milepost, to_milepost, county, crashes, severe_crashes]
