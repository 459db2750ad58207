# Six days of Capital Metro's buses (Sean Cascketta's CapMetrics). The unit of speed changed between the years.
lake: ../out/austin-buses/lake
reports: ../out/austin-buses/reports
timezone: America/Chicago
sources:
  pings:
    - path: ../../shared/data/telematics/austin-buses/2015-*.csv.gz
      columns: &columns {time: timestamp, lat: latitude, lon: longitude}
      units: {speed: mph}
    - path: ../../shared/data/telematics/austin-buses/2016-*.csv.gz
      columns: *columns
      units: {speed: m/s}
  regions:
    path: ../../shared/data/regions/us-counties/geojson-counties-fips.json.gz
    levels: {province: STATE, county: GEO_ID}
