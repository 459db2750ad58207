# Ten San Francisco cabs, 2008 (Cabspotting, CRAWDAD epfl/mobility): no header, and the cab's id in the file's name.
lake: ../out/sf-cabs/lake
reports: ../out/sf-cabs/reports
timezone: America/Los_Angeles
sources:
  pings:
    path: ../../shared/data/telematics/sf-cabs/*.txt.gz
    from_path: new_{vehicle_id}.txt.gz
    header_rows: 0
    columns: {lat: 1, lon: 2, load_state: 3, time: 4}
    load_states: {empty: [0], loaded: [1]}  # 1 is a fare
    earliest: 2008-01-01  # or such old times would one day pass for a receiver's rollover
  regions:
    path: ../../shared/data/regions/us-counties/geojson-counties-fips.json.gz
    levels: {province: STATE, county: GEO_ID}
