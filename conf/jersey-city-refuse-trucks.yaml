# A day of polls of Jersey City's refuse trucks (Dan Goldin): no header, and each poll repeats the last known fixes.
lake: ../out/jersey-city-refuse-trucks/lake
reports: ../out/jersey-city-refuse-trucks/reports
timezone: America/New_York
sources:
  pings:
    path: ../../shared/data/telematics/jersey-city-refuse-trucks/polls.psv.gz
    header_rows: 0
    columns: {lat: 1, lon: 2, vehicle_id: 3, time: 5}
  regions:
    path: ../../shared/data/regions/us-counties/geojson-counties-fips.json.gz
    levels: {province: STATE, county: GEO_ID}
