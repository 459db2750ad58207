# Five over-the-road trucks, 2014-2015 (Miao Cai's R package NDS), with US Census Bureau county outlines.
lake: ../out/us-long-haul-trucks/lake
reports: ../out/us-long-haul-trucks/reports
timezone: America/New_York  # the times carry no offset, and look like a US wall clock
sources:
  pings:
    path: ../../shared/data/telematics/us-long-haul-trucks/ping_real.csv.gz
    columns: {vehicle_id: driver, time: ping_time}
    units: {speed: mph}
  regions:
    path: ../../shared/data/regions/us-counties/geojson-counties-fips.json.gz
    levels: {province: STATE, county: GEO_ID}
rules:
  speed_limit_kmh: 112.66  # 70 mph, as the feed has no limits
